"""The one module that talks to MLflow. It imports MLflow only when a store is opened."""

from __future__ import annotations

import json
import logging
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annoshift.errors import InputError, require_extra
from annoshift.metrics import diagnosis_metrics, diagnosis_tags

if TYPE_CHECKING:
    from annoshift.result import Comparisons, Diagnosis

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
    return store.log(run, store.experiment(), into=active_run_id())


def log_diagnosis(
    result: Diagnosis | Comparisons,
    *,
    params: Mapping[str, Any] | None = None,
    artifacts: Mapping[str, str] | None = None,
) -> str:
    """Log a result, with `artifacts` given as {file name: text}. Several domains get a child run each."""
    from annoshift.result import Comparisons

    def one(name: str, diagnosis: Diagnosis) -> Run:
        tags = {"kind": "diagnosis", **diagnosis_tags(diagnosis)}
        sides = {"domain_a": diagnosis.a.name, "domain_b": diagnosis.b.name}
        return Run(name, sides, diagnosis_metrics(diagnosis), tags)

    if isinstance(result, Comparisons):
        children = [one(name, diagnosis) for name, diagnosis in result.comparisons.items()]
        name = f"domains against {result.reference or 'the rest'}"
        run = Run(name, tags={"kind": "comparisons"}, children=children)
    else:
        run = one(f"{result.b.name} against {result.a.name}", result)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (artifacts or {}).items():
            Path(folder, name).write_bytes(text.encode())
        settings = {key: value for key, value in {**result.settings, **(params or {})}.items()}
        files = sorted(Path(folder).iterdir())
        return log_run(replace(run, params={**settings, **run.params}, artifacts=files))


def active_run_id() -> str | None:
    """The run that `mlflow run` made for this process."""
    return os.environ.get("MLFLOW_RUN_ID") or None


def tracking_uri() -> str:
    """MLFLOW_TRACKING_URI, or else mlflow.db in the project's folder, even from a queued DVC experiment."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
    if file := _sqlite_file(uri):
        return f"sqlite:///{Path(os.environ.get('DVC_ROOT', '.'), file).resolve().as_posix()}"
    return uri


def check_store() -> None:
    """Stop now, before any long work, if the tracking store can't be used."""
    file = _sqlite_file(tracking_uri())
    if file is None or not os.access(file.parent, os.W_OK):  # a local file needs no slow import to check
        Store().experiment()


def shown_uri() -> str:
    """The tracking URI without its password."""
    return re.sub(r"//[^/]*@", "//", tracking_uri())


def _sqlite_file(uri: str) -> Path | None:
    return Path(uri.removeprefix("sqlite:///")) if uri.startswith("sqlite:///") else None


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

        logging.getLogger("mlflow").setLevel(logging.WARNING)
        self._uri = tracking_uri()
        with self._reaching():
            self._client = mlflow.MlflowClient(self._uri)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield
        except (MlflowException, SQLAlchemyError, OSError) as error:
            cause = re.sub(r"//[^/\s]*@", "//", str(error).strip().splitlines()[0])
            if "Max retries exceeded" in cause:
                cause = "nothing answers there"
            raise InputError(
                f"Can't use the MLflow tracking store at {shown_uri()}: {cause[:300]}. Start the server or "
                "correct MLFLOW_TRACKING_URI, or unset it to use a local mlflow.db."
            ) from None

    def experiment(self, suffix: str = "") -> str:
        """The id of the user's experiment, or of its sibling with this suffix. It is made if need be."""
        with self._reaching():
            name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or _EXPERIMENT
            if chosen := os.environ.get("MLFLOW_EXPERIMENT_ID"):
                if not suffix:
                    return self._client.get_experiment(chosen).experiment_id
                name = _EXPERIMENT if chosen == "0" else self._client.get_experiment(chosen).name
            name += suffix
            if found := self._client.get_experiment_by_name(name):
                if found.lifecycle_stage == "deleted":  # MLflow keeps the name taken
                    self._client.restore_experiment(found.experiment_id)
                return found.experiment_id
            file = _sqlite_file(self._uri)  # artifacts go beside it, whichever folder we run in
            location = (file.parent / "mlruns" / re.sub(r"\W", "-", name)).as_uri() if file else None
            return self._client.create_experiment(name, location)

    def find(self, fingerprint: str, experiment: str, *, finished: bool = True) -> str | None:
        """The newest run with this fingerprint."""
        query = f"tags.{FINGERPRINT} = '{fingerprint}' and status {'=' if finished else '!='} 'FINISHED'"
        with self._reaching():
            runs = self._client.search_runs([experiment], query, max_results=1)
        return runs[0].info.run_id if runs else None

    def start(self, run: Run, experiment: str, parent: str | None = None) -> str:
        """Open a run, or reopen the one with its fingerprint that an interruption left unfinished."""
        tags = {"mlflow.parentRunId": parent} if parent else {}
        if run.fingerprint:
            tags[FINGERPRINT] = run.fingerprint
            if unfinished := self.find(run.fingerprint, experiment, finished=False):
                return unfinished
        with self._reaching():
            return self._client.create_run(experiment, tags=tags, run_name=run.name).info.run_id

    def update(self, run_id: str, run: Run) -> None:
        """Add what the run doesn't hold yet. MLflow lets no parameter change, so the first value stays."""
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        with self._reaching():
            held = self._client.get_run(run_id).data
            metrics = [Metric(name, float(value), now, 0) for name, value in run.metrics.items()]
            metrics = [metric for metric in metrics if held.metrics.get(metric.key) != metric.value]
            for name, curve in run.curves.items():
                history = self._client.get_metric_history(run_id, name) if name in held.metrics else []
                steps = {metric.step for metric in history}
                metrics += [Metric(name, y, now, x) for x, y in enumerate(curve, 1) if x not in steps]
            params = [Param(key, value) for key, value in _flatten(run.params) if key not in held.params]
            tags = {"mlflow.runName": run.name, **run.tags}
            self._client.log_batch(run_id, metrics, params, [RunTag(*tag) for tag in tags.items()])
            for path in run.artifacts:
                self._client.log_artifact(run_id, str(path))

    def log(self, run: Run, experiment: str, *, into: str | None = None, parent: str | None = None) -> str:
        """Log a finished run and its children, `into` an open run if one is given. Returns its id."""
        if not into and run.fingerprint and (found := self.find(run.fingerprint, experiment)):
            return found
        run_id = into or self.start(run, experiment, parent)
        self.update(run_id, run)
        for child in run.children:
            self.log(child, experiment, parent=run_id)
        with self._reaching():
            if into and run.fingerprint:
                self._client.set_tag(run_id, FINGERPRINT, run.fingerprint)
            self._client.set_terminated(run_id)
        return run_id
