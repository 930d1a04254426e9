"""MLproject's entry points: have DVC bring a step up to date, then log it."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from annoshift import tracking
from annoshift.study import check, layout, overrides, recovery, summary
from annoshift.study.params import FILE, Params, checked, read_values
from annoshift.study.storage import fingerprint
from annoshift.tracking.address import tracking_uri
from annoshift.util.errors import InputError

_STEPS = {  # an entry point, and the DVC stages that it asks for
    "ingest": ["ingest"],
    "validate": ["validate_variants"],
    "split": ["split"],
    "variants": ["variant_a", "variant"],
    "embed": ["embed_a", "embed"],
    "correct": ["correct"],
    "tune": ["tune_a", "tune"],
    "train": ["train_a", "train"],
    "synthetic": ["synthetic"],
    "sweeps": ["sweeps"],
    "aggregate": ["aggregate", "sweeps"],
}
_ALIASES = {"images": "source.images"}
_SAID_BY_TITLE = (
    "source.images",
    "source.labels",
    "weights",
    "model",
    "split.disjoint",
    "split.positive_share",
)


def main(arguments: list[str]) -> int:
    step, *rest = arguments or [""]
    options = _options(rest)
    if step == "diagnose":
        return _diagnose(options)
    if step not in _STEPS:
        raise InputError(f"There is no step {step!r}. Choose one of: {', '.join(_STEPS)}.")
    output = options.pop("output", None)
    changes = {_ALIASES.get(key, key): value for key, value in options.items()}
    tracked = read_values()
    values = overrides.applied(tracked, changes)
    params = checked(values, f"{FILE} with your -P values" if changes else str(FILE))
    run_id = os.environ.pop("MLFLOW_RUN_ID", None)  # or every stage would take this run for its own
    os.environ["MLFLOW_TRACKING_URI"] = tracking_uri()
    label = ", ".join(f"{key}={value}" for key, value in changes.items() if key not in _SAID_BY_TITLE)
    with _in_own_folder(tracked, values, output) if changes or output else _in_project(params) as params:
        recovery.tidy()
        if code := _dvc("repro", *_STEPS[step]):
            return code
        _log(step, params, run_id, label)
    return 0


def _options(arguments: list[str]) -> dict[str, str]:
    """`--key value` pairs, as MLflow passes them. An empty value is a parameter that wasn't given."""
    keys, values = arguments[::2], arguments[1::2]
    if len(keys) != len(values) or not all(key.startswith("--") for key in keys):
        raise InputError(f"Can't read {' '.join(arguments)!r}. Give each parameter as -P key=value.")
    return {key[2:]: value for key, value in zip(keys, values, strict=True) if value}


def _diagnose(options: dict[str, str]) -> int:
    """Any other -P is the flag of that name."""
    from annoshift.cli import main

    files = [options.pop(side) for side in ("a", "b") if side in options]
    return main(
        [
            "diagnose",
            *files,
            *(f"--{key.replace('_', '-')}={value}" for key, value in options.items()),
            "--mlflow",
        ]
    )


@contextmanager
def _in_project(params: Params) -> Iterator[Params]:
    with _alone(Path.cwd()):
        if not any((folder / ".git").exists() for folder in (Path.cwd(), *Path.cwd().parents)):
            _dvc("config", "--local", "core.no_scm", "true")  # a downloaded zip
        yield params


@contextmanager
def _in_own_folder(
    tracked: Mapping[str, Any], values: Mapping[str, Any], output: str | None
) -> Iterator[Params]:
    """The same overrides lead to the same folder, where a run resumes."""
    same_source = all(
        values["source"][key] == tracked.get("source", {}).get(key) for key in ("images", "labels")
    )
    values = overrides.with_absolute_paths(values)
    params = checked(values, str(FILE))
    check.source_fingerprint(params.source)  # a bad source leaves no folder behind
    folder = Path(
        output or overrides.RUNS / f"{summary.source_name(params)}-{fingerprint(values)[:8]}"
    ).expanduser()
    # The project's cache spares what is already trained. Other images stay out of its remote's reach.
    cache = layout.CACHE if same_source else overrides.RUNS / ".cache"
    overrides.claim(folder)
    with _alone(folder):
        overrides.prepare(folder, values, cache=cache)
        recovery.verify_cache(cache)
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


def _log(step: str, params: Params, run_id: str | None, label: str) -> None:
    from annoshift.study import log

    store = tracking.Store()
    if step == "aggregate":
        log.everything(params, store, into=run_id, label=label)
        return
    with store.alone():
        if step == "train":
            log.register(params, store, log.training(params, store), {})
        elif logger := {"tune": log.tuning, "synthetic": log.synthetic, "sweeps": log.sweeps}.get(step):
            logger(params, store)
    run = tracking.Run(f"{step}: {summary.title(params)}", params.model_dump(), tags={"kind": "step"})
    store.log(run, store.experiment(), into=run_id)
    print(f"The {step} step is up to date in {Path.cwd()}\n{log.how_to_browse()}")
