"""The store that runs are logged to, and the open runs to which work logs as it goes."""

from __future__ import annotations

import json
import logging
import os
import re
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from annoshift.tracking.address import sqlite_file, tracking_uri, uri_of, without_passwords
from annoshift.tracking.runs import (
    FINGERPRINT,
    PROCESS,
    Run,
    has_ended,
    is_generated,
    origin_tags,
    process_tag,
)
from annoshift.util.errors import InputError, require_extra
from annoshift.util.files import atomic

QUIET = {  # no telemetry, and half a minute, not several, before a dead server is given up
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # it would print the address with its password
    "GIT_PYTHON_REFRESH": "quiet",
}
_EXPERIMENT = "annoshift"
_TRAINING = "-training"  # the suffix of its sibling, which holds the runs of these kinds:
_STEP_KINDS = ("validation", "tuning", "trial", "training", "diagnostics")
_LONGEST_PARAM = 6000


def log_run(run: Run, texts: Mapping[str, str] | None = None) -> str:
    """Log a run and its children to the current store, as the active `mlflow run` if there is one.

    Each of the `texts` becomes an artifact of that name.
    """
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (texts or {}).items():
            Path(folder, name).write_bytes(text.encode())
        run = replace(run, artifacts=[*run.artifacts, *sorted(Path(folder).iterdir())])
        return Store().log(run, into=os.environ.get("MLFLOW_RUN_ID"))


def check_store() -> None:
    """Stop now, before any long work, if the tracking store can't be used."""
    require_extra("study", "mlflow")
    file = sqlite_file(tracking_uri())
    # A local file needs no slow import to check.
    if file is None or not os.access(file.parent, os.W_OK):
        Store().experiment()
    elif file.exists():
        try:
            with closing(sqlite3.connect(file, timeout=60)) as database:
                (state,) = database.execute("pragma quick_check(1)").fetchone()
        except sqlite3.Error as error:
            raise _unusable(str(error)) from None
        if state != "ok":
            raise _unusable("it is malformed")


def _unusable(error: str) -> InputError:
    uri, cause = tracking_uri(), without_passwords(error).strip().partition("\n")[0]
    fix = "Start the server or correct MLFLOW_TRACKING_URI, or unset it to use a local mlflow.db."
    if "Max retries exceeded" in cause:
        cause = "nothing answers there"
    elif re.search("disk is full|disk I/O error|No space left|quota exceeded|File too large", error):
        fix = "Free some space, then run the same command."
    elif sqlite_file(uri) and re.search("malformed|not a database", cause):
        fix = "Move that file aside: the study logs its runs again in a new one."
    return InputError(
        f"Can't use the MLflow tracking store at {without_passwords(uri)}: {cause[:300]}. {fix}"
    )


def _in_use(experiment: Any) -> str:
    """A deleted experiment keeps its name taken, and restoring it would bring back all its runs."""
    if experiment.lifecycle_stage == "deleted":
        raise InputError(
            f"The MLflow experiment {experiment.name!r} was deleted. Name another in MLFLOW_EXPERIMENT_NAME, "
            f"or bring it back with: mlflow experiments restore -x {experiment.experiment_id}"
        )
    return str(experiment.experiment_id)


class Store:
    """The current tracking store."""

    def __init__(self) -> None:
        require_extra("study", "mlflow")
        for name, value in QUIET.items():
            os.environ.setdefault(name, value)
        import mlflow
        from filelock import FileLock

        logging.getLogger("mlflow").setLevel(logging.WARNING)
        logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)  # or each retry prints its error
        uri = tracking_uri()
        self._file, self._turn = sqlite_file(uri), threading.RLock()
        self._experiment_once = cache(self.experiment)
        with self.reaching():
            # Keeps our other processes from adding the same runs to a local store meanwhile.
            self.alone = FileLock(f"{self._file}.lock") if self._file else nullcontext()
            if self._file and not self._file.exists():
                self._create(self._file)
            self.client = mlflow.MlflowClient(uri)

    def _create(self, file: Path) -> None:
        """All at once. MLflow makes its tables one by one, and can't open a file that has only some."""
        from mlflow import MlflowClient

        with self.alone, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            if not file.exists():
                new = Path(folder, "new.db")
                MlflowClient(uri_of(new)).search_experiments()
                with atomic(file) as scratch:
                    shutil.copyfile(new, scratch)

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """One thread at a time, and a failure to use the store becomes an error for the user."""
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        try:
            with self._turn:
                yield
        except (MlflowException, SQLAlchemyError, OSError, ImportError) as error:
            raise _unusable(str(error)) from None

    def experiment(self, suffix: str = "") -> str:
        """The id of the user's experiment, or of its sibling with this suffix. It is made if need be."""
        with self.reaching(), self.alone:
            name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or _EXPERIMENT
            if chosen := os.environ.get("MLFLOW_EXPERIMENT_ID"):
                if not suffix:
                    return _in_use(self.client.get_experiment(chosen))
                name = _EXPERIMENT if chosen == "0" else self.client.get_experiment(chosen).name
            name += suffix
            if found := self.client.get_experiment_by_name(name):
                return _in_use(found)
            file = self._file  # artifacts go beside it, whichever folder we run in
            location = (file.parent / "mlruns" / re.sub(r"\W", "-", name)).as_uri() if file else None
            return self.client.create_experiment(name, location)

    def _home(self, run: Run) -> str:
        return self._experiment_once(_TRAINING if run.tags.get("kind") in _STEP_KINDS else "")

    def _find(self, run: Run, parent: str | None, status: str) -> str | None:
        """The newest run with the same fingerprint and parent."""
        if not run.fingerprint:
            return None
        query = f"tags.{FINGERPRINT} = '{run.fingerprint}' and status = '{status}'"
        query += f" and tags.mlflow.parentRunId = '{parent}'" if parent else ""
        with self.reaching():
            runs = self.client.search_runs([self._home(run)], query, max_results=1)
        return runs[0].info.run_id if runs else None

    def _open(self, run: Run, parent: str | None, process: str | None = None) -> Live:
        own = {"mlflow.parentRunId": parent, FINGERPRINT: run.fingerprint, PROCESS: process}
        tags = {key: value for key, value in {**origin_tags(), **run.tags, **own}.items() if value}
        with self.reaching():
            run_id = self.client.create_run(self._home(run), tags=tags, run_name=run.name).info.run_id
        return Live(self, run_id, run, new=True)

    @contextmanager
    def live(self, run: Run, parent: str | None = None) -> Iterator[Live]:
        """Open a run for the work within the block. It ends as the work does: finished, failed or killed."""
        live = self._open(run, parent, process_tag())
        try:
            live.update()
            yield live
        except BaseException as error:
            with suppress(InputError):  # the store may be what failed
                self._end(live.id, "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        self._end(live.id)

    def _end(self, run_id: str, status: str = "FINISHED") -> None:
        with self.reaching():
            self.client.set_terminated(run_id, status)

    def end_abandoned(self) -> None:
        """Mark as killed the open runs whose process on this machine is gone, and couldn't say so itself."""
        experiments = [self.experiment(_TRAINING), self.experiment()]
        with self.reaching():
            for run in self.client.search_runs(experiments, "status = 'RUNNING'"):
                if PROCESS in run.data.tags and has_ended(run.data.tags[PROCESS]):
                    self._end(run.info.run_id, "KILLED")

    def log(self, run: Run, *, into: str | None = None, parent: str | None = None) -> str:
        """Log a finished run and its children unless they are there, or `into` an open run. Returns its id.

        A run that an interruption left half logged is completed.
        """
        if not into and (found := self._find(run, parent, "FINISHED")):
            return found
        begun = into or self._find(run, parent, "RUNNING")
        live = Live(self, begun, run) if begun else self._open(run, parent)
        live.update()
        for child in run.children:
            self.log(child, parent=live.id)
        self._end(live.id)
        return live.id

    def read(self, run_id: str) -> Run:
        """A run's latest metrics and its tags, as the store has them."""
        with self.reaching():
            held = self.client.get_run(run_id)
        return Run(held.info.run_name, held.data.params, held.data.metrics, held.data.tags)

    def page_of(self, run_id: str) -> str:
        """A link to a run, for use within the UI."""
        with self.reaching():
            return f"#/experiments/{self.client.get_run(run_id).info.experiment_id}/runs/{run_id}"

    def save_view(self, kind: str, name: str, columns: Sequence[str]) -> str:
        """Save a table of the runs of one kind, in the order of their names, and return its path in the UI.

        Left alone, the UI opens on its page for traces, and its table shows no metric, no tag and no child
        run. A column is `tags.NAME` or `metrics.NAME`.
        """
        first, keys = "attributes.`Run Name`", ["{}.`{}`".format(*column.split(".", 1)) for column in columns]
        widths = {key: 190 if "verdict" in key else 7 * len(key.split("`")[1]) + 50 for key in keys}
        view = {
            "searchFilter": f"tags.kind = '{kind}'",
            "orderByKey": "tags.`mlflow.runName`",  # in any order but by date, child runs aren't folded away
            "orderByAsc": True,
            "selectedColumns": keys,
            "columnOrder": [first, *keys],
            "columnWidths": {first: 420, **widths},
        }
        listed = {
            "name": name,
            "createdAt": int(time.time() * 1000),
            "state": json.dumps(view),
        }  # under Views
        experiment = self.experiment()
        with self.reaching():
            self.client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{name}", json.dumps(listed))
        return f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={name}"


class Live:
    """An open run. It remembers what it has sent, so that each `update` adds only what is new."""

    def __init__(self, store: Store, run_id: str, run: Run, *, new: bool = False) -> None:
        self._store, self.id, self.run = store, run_id, run
        self._params: set[str] = set()
        self._sent: set[tuple[Any, ...]] = set()
        self._own_name = False
        if not new:
            with store.reaching():
                held = store.client.get_run(run_id)
                curves = (store.client.get_metric_history(run_id, name) for name in held.data.metrics)
                self._sent = {(point.key, point.step, point.value) for curve in curves for point in curve}
            self._params = set(held.data.params)
            self._own_name = "kind" not in held.data.tags and not is_generated(held.info.run_name)
            self._own_name |= held.data.tags.get("named_by") == "user"

    def update(self, tags: Mapping[str, str] | None = None, **fields: Any) -> Run:
        """Add these tags, set these other fields of the run, and send it.

        MLflow lets no parameter change, so the first value stays. So does a name that the user gave.
        """
        from mlflow.entities import Metric, Param, RunTag

        run = self.run = replace(self.run, tags={**self.run.tags, **(tags or {})}, **fields)
        now, client = int(time.time() * 1000), self._store.client
        points = [(name, 0, float(value)) for name, value in run.metrics.items()]
        points += [(name, x, y) for name, curve in run.curves.items() for x, y in enumerate(curve, 1)]
        metrics = [Metric(name, y, now, x) for name, x, y in self._new(points)]
        params = [Param(key, value) for key, value in _flattened(run.params) if key not in self._params]
        self._params |= {param.key for param in params}
        tags = {**run.tags, **({"named_by": "user"} if self._own_name else {"mlflow.runName": run.name})}
        tags |= {FINGERPRINT: run.fingerprint} if run.fingerprint else {}
        datasets = [_dataset(**dict(items)) for items in self._new([tuple(d.items()) for d in run.datasets])]
        with self._store.reaching():
            client.log_batch(self.id, metrics, params, [RunTag(*tag) for tag in self._new([*tags.items()])])
            if datasets:
                client.log_inputs(self.id, datasets)
            for (path,) in self._new([(str(path),) for path in run.artifacts]):
                client.log_artifact(self.id, path)
        return run

    def _new(self, items: list[Any]) -> list[Any]:
        new = [item for item in items if item not in self._sent]
        self._sent.update(new)
        return new


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
            yield re.sub(r"[^\w\-. ]", "_", f"{prefix}{key}"), text[:_LONGEST_PARAM]


def _dataset(name: str, digest: str, path: str, rows: int, context: str) -> Any:
    """What `mlflow.log_input` logs: a description of the data, and none of its rows."""
    from mlflow.entities import Dataset, DatasetInput, InputTag

    source, profile = json.dumps({"uri": path}), json.dumps({"num_rows": rows})
    dataset = Dataset(name, digest, "local", source, profile=profile)
    return DatasetInput(dataset, [InputTag("mlflow.data.context", context)])
