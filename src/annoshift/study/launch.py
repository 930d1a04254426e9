"""MLproject's entry points: have DVC bring a step up to date, and see that MLflow has it."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from annoshift import tracking
from annoshift.study import committed, layout, overrides, records, recovery, stages
from annoshift.study.params import FILE, Params, checked, read_values
from annoshift.study.stages.ingest import source_fingerprint
from annoshift.study.storage import fingerprint
from annoshift.tracking.address import sqlite_file, tracking_uri, uri_of
from annoshift.tracking.runs import PROCESS, PROJECT, process_tag
from annoshift.tracking.store import Live
from annoshift.util.errors import InputError

_SAME_MODELS = ("source.images", "weights", "only", "synthetic.", "sweeps.")  # -P values that change no model
_SAID_BY_TITLE = (*overrides.PATHS, "model", "split.disjoint", "split.positive_share")
_QUOTED = re.compile(r'(?<=\0)"([^"]*)"(?![^\0])')  # whole arguments, where NUL stands between them
_ALIASES = {"images": "source.images"}


def main(arguments: list[str]) -> int:
    step, *rest = arguments or [""]
    options = _options(rest)
    os.environ["MLFLOW_TRACKING_URI"] = _uri_of_mlflow_run()
    if step == "diagnose":
        return _diagnose(options)
    if step not in stages.NAMES:
        raise InputError(f"There is no step {step!r}. Choose one of: {', '.join(stages.NAMES)}.")
    output = options.pop("output", None)
    changes = {_ALIASES.get(key, key): value for key, value in options.items()}
    tracked = read_values()
    values = overrides.applied(tracked, changes)
    params = checked(values, f"{FILE} with your -P values" if changes else str(FILE))
    source = source_fingerprint(params.source)  # a bad source leaves no folder behind
    tracking.check_store()
    _tell_stages(tracked, changes)
    with _in_own_folder(tracked, values, output) if changes or output else _in_project(params) as params:
        return _run(step, params, source)


def prepare_store() -> int:
    """Make or check the tracking store, and print where a local one is."""
    tracking.check_store()
    records.opened_store()
    print(tracking_uri() if sqlite_file(tracking_uri()) else "")
    return 0


def _uri_of_mlflow_run() -> str:
    """`mlflow run` took a relative path from its own folder, which may not be the project's."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    file = sqlite_file(uri)
    if file and not file.is_absolute() and "MLFLOW_RUN_ID" in os.environ:
        with suppress(psutil.Error, StopIteration):
            caller = next(one for one in psutil.Process().parents() if "run" in one.cmdline())
            return uri_of(Path(caller.cwd(), file), like=uri)
    return tracking_uri()


def _tell_stages(tracked: Mapping[str, Any], changes: Mapping[str, str]) -> None:
    """Through the environment. MLFLOW_RUN_ID goes by another name, or each stage would resume that run."""
    said = ", ".join(f"{key}={value}" for key, value in changes.items() if key not in _SAID_BY_TITLE)
    of_models = {key: value for key, value in changes.items() if not key.startswith(_SAME_MODELS)}
    bearing = overrides.applied(tracked, of_models)
    os.environ[overrides.SUFFIX] = "" if bearing == tracked else f"-{fingerprint(bearing)[:8]}"
    os.environ[overrides.LABEL], os.environ[PROJECT] = said, os.fspath(Path.cwd())
    os.environ[overrides.RUN] = os.environ.pop("MLFLOW_RUN_ID", "")


def _run(step: str, params: Params, source: str) -> int:
    """Open the run, have DVC bring the step up to date, and log what DVC skipped."""
    store = records.opened_store()
    run = tracking.Run(f"{step}: {params.title}", params.model_dump(), tags={"kind": "step"})
    if step == "aggregate":
        run = tracking.Run(overrides.study_name(params), run.params, tags={"kind": "study"})
    if run_id := os.environ[overrides.RUN]:
        Live(store, run_id, run).update({PROCESS: str(process_tag())})
    recovery.tidy()
    recovery.verify_cache()
    code = 0
    if step not in ("synthetic", "sweeps") and not params.source.phantoms:
        code = _dvc("repro", "ingest")  # which DVC may restore from its cache, blind to the same changes
        if not code and layout.SOURCE.read_text().strip() != source:
            code = _dvc("repro", "--force", "--single-item", "ingest")
    logged = layout.LOGGED.exists() and layout.LOGGED.stat().st_mtime_ns
    # Each entry point is the DVC stage of its name, but `correct` also embeds the corrected images.
    if code := code or _dvc("repro", "embed" if step == "correct" else step):
        store.end_abandoned()
    elif step != "aggregate" or logged == layout.LOGGED.stat().st_mtime_ns:
        _log_skipped(step, params, store, run)
    return code


def _log_skipped(step: str, params: Params, store: tracking.Store, run: tracking.Run) -> None:
    from annoshift.study import publish
    from annoshift.study.stages import aggregate

    if step == "aggregate":
        aggregate.run(params)
        return
    logged = records.replay(store, step, params)
    if step == "train":
        publish.register(params, store, logged, {})
    store.log(run, into=os.environ[overrides.RUN])
    pages = {"the recipes": publish.recipes_view(store)} if step == "pool" else None
    print(f"The {step} step is up to date in {Path.cwd()}\n{publish.how_to_browse(pages)}")


def _options(arguments: list[str]) -> dict[str, str]:
    """`--key value` pairs, as MLflow passes them. An empty value is a parameter that wasn't given.

    On Windows, MLflow's quotation marks reach us as text, with what they enclose split at its spaces.
    """
    joined = _QUOTED.sub(lambda found: found[1].replace("\0", " "), "\0".join(arguments))
    arguments = joined.split("\0") if arguments else []
    keys, values = arguments[::2], arguments[1::2]
    if len(keys) != len(values) or not all(key.startswith("--") for key in keys):
        raise InputError(f"Can't read {' '.join(arguments)!r}. Give each parameter as -P key=value.")
    return {key[2:]: value for key, value in zip(keys, values, strict=True) if value}


def _diagnose(options: dict[str, str]) -> int:
    """Any other -P is the flag of that name."""
    from annoshift.cli import main

    files = [options.pop(side) for side in ("a", "b") if side in options]
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    return main(["diagnose", *files, *flags, "--mlflow"])


@contextmanager
def _in_project(params: Params) -> Iterator[Params]:
    with _alone(Path.cwd()):
        if not any((folder / ".git").exists() for folder in (Path.cwd(), *Path.cwd().parents)):
            _dvc("config", "--local", "core.no_scm", "true")  # a downloaded zip
        # Other images can change in ways that only the hash of their archive shows.
        with committed.kept_if_repeated() if params.source.phantoms else nullcontext():
            yield params


@contextmanager
def _in_own_folder(
    tracked: Mapping[str, Any], values: Mapping[str, Any], output: str | None
) -> Iterator[Params]:
    """The same overrides lead to the same folder, where a run resumes."""
    source = tracked.get("source", {})
    same_source = all(values["source"][key] == source.get(key) for key in ("images", "labels"))
    values = overrides.with_absolute_paths(values)
    params = checked(values, str(FILE))
    folder = Path(output or overrides.RUNS / f"{params.source.name}-{fingerprint(values)[:8]}").expanduser()
    # The project's cache spares what is already trained. Other images stay out of its remote's reach.
    cache = recovery.cache_folder() if same_source else overrides.RUNS / ".cache"
    overrides.claim(folder)
    with _alone(folder):
        overrides.prepare(folder, values, cache=cache)
        print(f"Working in {folder}, so that no tracked file changes", flush=True)
        os.chdir(folder)
        yield params


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    """One run at a time in a folder: DVC's own locks would let two start, and then fail either."""
    (folder / layout.SCRATCH).mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.resolve() / layout.SCRATCH / "annoshift.lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print(f"Another run is at work in {folder}. Waiting for it to end.", flush=True)
        held = lock.acquire()
    with held:
        yield


def _dvc(*arguments: str) -> int:
    """The stages say `python`, which must be this one."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    command = [sys.executable, "-m", "dvc", *arguments]
    # Ctrl-C reaches DVC too, and it must be left to finish writing, although MLflow then terminates us.
    usual = signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGTERM, signal.SIG_IGN))
    try:
        return subprocess.call(command, env={**os.environ, "PATH": path})
    finally:
        signal.signal(signal.SIGINT, usual)
