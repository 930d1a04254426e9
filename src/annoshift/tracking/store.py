"""The store that runs are logged to."""

from __future__ import annotations

import logging
import os
import re
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from annoshift.tracking.address import sqlite_file, tracking_uri, uri_of, without_passwords
from annoshift.tracking.live import Live
from annoshift.tracking.runs import FINGERPRINT, PROCESS, Run, has_ended, origin_tags, process_tag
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


def log_run(run: Run, texts: Mapping[str, str] | None = None) -> str:
    """Log a run and its children to the current store, as the active `mlflow run` if there is one.

    Each of the `texts` becomes an artifact of that name.
    """
    store = Store()
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (texts or {}).items():
            Path(folder, name).write_bytes(text.encode())
        run = replace(run, artifacts=[*run.artifacts, *sorted(Path(folder).iterdir())])
        return store.log(run, store.experiment(), into=os.environ.get("MLFLOW_RUN_ID"))


def check_store(*, create: bool = False) -> None:
    """Stop now, before any long work, if the tracking store can't be used."""
    require_extra("study", "mlflow")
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
        with self.reaching(), self.alone():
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

    def _find(self, run: Run, experiment: str, parent: str | None, status: str) -> str | None:
        """The newest run with the same fingerprint and parent."""
        if not run.fingerprint:
            return None
        query = f"tags.{FINGERPRINT} = '{run.fingerprint}' and status = '{status}'"
        query += f" and tags.mlflow.parentRunId = '{parent}'" if parent else ""
        with self.reaching():
            runs = self.client.search_runs([experiment], query, max_results=1)
        return runs[0].info.run_id if runs else None

    def _create_run(
        self, run: Run, experiment: str, parent: str | None, more: Mapping[str, str | None]
    ) -> Live:
        tags = {
            **origin_tags(),
            **run.tags,
            "mlflow.parentRunId": parent,
            FINGERPRINT: run.fingerprint,
            **more,
        }
        tags = {key: value for key, value in tags.items() if value}
        with self.reaching():
            run_id = self.client.create_run(experiment, tags=tags, run_name=run.name).info.run_id
        return Live(self.client, self.reaching, run_id, new=True)

    def reopen(self, run_id: str) -> Live:
        return Live(self.client, self.reaching, run_id, new=False)

    @contextmanager
    def live(self, run: Run, experiment: str, parent: str | None = None) -> Iterator[Live]:
        """Open a run for the work within the block. It ends as the work does: finished, failed or killed."""
        live = self._create_run(run, experiment, parent, {PROCESS: process_tag()})
        try:
            live.update(run)
            yield live
        except BaseException as error:
            with suppress(InputError):  # the store may be what failed
                self.end(live.id, "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        self.end(live.id)

    def end(self, run_id: str, status: str = "FINISHED") -> None:
        with self.reaching():
            self.client.set_terminated(run_id, status)

    def end_abandoned(self, experiments: Sequence[str]) -> None:
        """Mark as killed the open runs whose process on this machine is gone, and couldn't say so itself."""
        with self.reaching():
            for run in self.client.search_runs(list(experiments), "status = 'RUNNING'"):
                if PROCESS in run.data.tags and has_ended(run.data.tags[PROCESS]):
                    self.end(run.info.run_id, "KILLED")

    def log(self, run: Run, experiment: str, *, into: str | None = None, parent: str | None = None) -> str:
        """Log a finished run and its children unless they are there, or `into` an open run. Returns its id.

        A run that an interruption left half logged is completed.
        """
        if not into and (found := self._find(run, experiment, parent, "FINISHED")):
            return found
        begun = into or self._find(run, experiment, parent, "RUNNING")
        live = self.reopen(begun) if begun else self._create_run(run, experiment, parent, {})
        live.update(run)
        for child in run.children:
            self.log(child, experiment, parent=live.id)
        self.end(live.id)
        return live.id

    def read(self, run_id: str) -> Run:
        """A run's latest metrics and its tags, as the store has them."""
        with self.reaching():
            held = self.client.get_run(run_id)
        return Run(held.info.run_name, held.data.params, held.data.metrics, held.data.tags)
