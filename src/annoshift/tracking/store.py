"""Runs, and the store that they are logged to."""

from __future__ import annotations

import json
import logging
import os
import re
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from annoshift.tracking.address import sqlite_file, tracking_uri, without_passwords
from annoshift.util.errors import InputError, require_extra
from annoshift.util.files import atomic

QUIET = {  # no telemetry, and half a minute, not several, before a dead server is given up
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",
}
FINGERPRINT = "fingerprint"
_EXPERIMENT = "annoshift"
_LONGEST_PARAM = 6000


@dataclass(frozen=True)
class Run:
    """What to log as one MLflow run.

    A run with a fingerprint is logged once: a store that holds it already is left as it is.
    A curve is a metric's values at steps 1, 2, ...
    """

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    artifacts: Sequence[Path] = ()
    children: Sequence[Run] = ()
    fingerprint: str | None = None


def log_run(run: Run) -> str:
    """Log a run and its children to the current store, as the active `mlflow run` if there is one."""
    store = Store()
    return store.log(run, store.experiment(), into=os.environ.get("MLFLOW_RUN_ID"))


def check_store(*, create: bool = False) -> None:
    """Stop now, before any long work, if the tracking store can't be used."""
    file = sqlite_file(tracking_uri())
    # A local file needs no slow import to check.
    if file is None or not os.access(file.parent, os.W_OK) or (create and not file.exists()):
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
    uri, cause = tracking_uri(), without_passwords(error.strip().partition("\n")[0])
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


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
            yield re.sub(r"[^\w\-. ]", "_", f"{prefix}{key}"), text[:_LONGEST_PARAM]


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
        self._file = sqlite_file(uri)
        with self.reaching():
            self._lock = FileLock(f"{self._file}.lock") if self._file else nullcontext()
            if self._file and not self._file.exists():
                self._create(self._file)
            self.client = mlflow.MlflowClient(uri)

    def alone(self) -> AbstractContextManager[Any]:
        """Keeps our other processes from adding the same runs to a local store meanwhile."""
        return self._lock

    def _create(self, file: Path) -> None:
        """All at once. MLflow makes its tables one by one, and can't open a file that has only some."""
        from mlflow import MlflowClient

        with self.alone(), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            if not file.exists():
                new = Path(folder, "new.db")
                MlflowClient(f"sqlite:///{new.as_posix()}").search_experiments()
                with atomic(file) as scratch:
                    shutil.copyfile(new, scratch)

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Turns a failure to use the store into an error for the user."""
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield
        except (MlflowException, SQLAlchemyError, OSError) as error:
            raise _unusable(str(error)) from None

    def experiment(self, suffix: str = "") -> str:
        """The id of the user's experiment, or of its sibling with this suffix. It is made if need be."""
        with self.reaching(), self.alone():
            name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or _EXPERIMENT
            if chosen := os.environ.get("MLFLOW_EXPERIMENT_ID"):
                if not suffix:
                    return self.client.get_experiment(chosen).experiment_id
                name = _EXPERIMENT if chosen == "0" else self.client.get_experiment(chosen).name
            name += suffix
            if found := self.client.get_experiment_by_name(name):
                if found.lifecycle_stage == "deleted":  # MLflow keeps the name taken
                    self.client.restore_experiment(found.experiment_id)
                return found.experiment_id
            file = self._file  # artifacts go beside it, whichever folder we run in
            location = (file.parent / "mlruns" / re.sub(r"\W", "-", name)).as_uri() if file else None
            return self.client.create_experiment(name, location)

    def _find(self, run: Run, experiment: str, parent: str | None, *, finished: bool) -> str | None:
        """The newest run with the same fingerprint and parent."""
        if not run.fingerprint:
            return None
        query = f"tags.{FINGERPRINT} = '{run.fingerprint}' and status {'=' if finished else '!='} 'FINISHED'"
        query += f" and tags.mlflow.parentRunId = '{parent}'" if parent else ""
        with self.reaching():
            runs = self.client.search_runs([experiment], query, max_results=1)
        return runs[0].info.run_id if runs else None

    def start(self, run: Run, experiment: str, parent: str | None = None) -> str:
        """Open a run, or reopen the one with its fingerprint that an interruption left unfinished."""
        if unfinished := self._find(run, experiment, parent, finished=False):
            return unfinished
        tags = {"mlflow.parentRunId": parent, FINGERPRINT: run.fingerprint}
        tags = {key: value for key, value in tags.items() if value}
        with self.reaching():
            return self.client.create_run(experiment, tags=tags, run_name=run.name).info.run_id

    def update(self, run_id: str, run: Run) -> None:
        """Add what the run doesn't hold yet. MLflow lets no parameter change, so the first value stays."""
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        with self.reaching():
            held = self.client.get_run(run_id).data
            metrics = [Metric(name, float(value), now, 0) for name, value in run.metrics.items()]
            metrics = [metric for metric in metrics if held.metrics.get(metric.key) != metric.value]
            for name, curve in run.curves.items():
                history = self.client.get_metric_history(run_id, name) if name in held.metrics else []
                steps = {metric.step for metric in history}
                metrics += [Metric(name, y, now, x) for x, y in enumerate(curve, 1) if x not in steps]
            params = [Param(key, value) for key, value in _flatten(run.params) if key not in held.params]
            tags = {"mlflow.runName": run.name, **run.tags}
            self.client.log_batch(run_id, metrics, params, [RunTag(*tag) for tag in tags.items()])
            for path in run.artifacts:
                self.client.log_artifact(run_id, str(path))

    def log(self, run: Run, experiment: str, *, into: str | None = None, parent: str | None = None) -> str:
        """Log a finished run and its children, `into` an open run if one is given. Returns its id."""
        if not into and (found := self._find(run, experiment, parent, finished=True)):
            return found
        run_id = into or self.start(run, experiment, parent)
        self.update(run_id, run)
        for child in run.children:
            self.log(child, experiment, parent=run_id)
        with self.reaching():
            if into and run.fingerprint:
                self.client.set_tag(run_id, FINGERPRINT, run.fingerprint)
            self.client.set_terminated(run_id)
        return run_id
