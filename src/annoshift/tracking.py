"""The one module that talks to MLflow. It imports MLflow only when a store is opened."""

from __future__ import annotations

import base64
import json
import logging
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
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
_MODEL_NEEDS = ("mlflow", "numpy", "pandas", "pillow", "safetensors", "scikit-learn", "torch", "torchvision")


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


@dataclass(frozen=True)
class Model:
    """A version of a registered model. `save` writes its file, and is called only if the store lacks it."""

    name: str
    description: str
    fingerprint: str
    run_id: str
    tags: Mapping[str, str]
    save: Callable[[Path], object]
    example: Callable[[], Any]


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
        settings = {**result.settings, **(params or {})}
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

    def _find(self, run: Run, experiment: str, parent: str | None, *, finished: bool) -> str | None:
        """The newest run with the same fingerprint and parent."""
        if not run.fingerprint:
            return None
        query = f"tags.{FINGERPRINT} = '{run.fingerprint}' and status {'=' if finished else '!='} 'FINISHED'"
        query += f" and tags.mlflow.parentRunId = '{parent}'" if parent else ""
        with self._reaching():
            runs = self._client.search_runs([experiment], query, max_results=1)
        return runs[0].info.run_id if runs else None

    def start(self, run: Run, experiment: str, parent: str | None = None) -> str:
        """Open a run, or reopen the one with its fingerprint that an interruption left unfinished."""
        if unfinished := self._find(run, experiment, parent, finished=False):
            return unfinished
        tags = {"mlflow.parentRunId": parent, FINGERPRINT: run.fingerprint}
        tags = {key: value for key, value in tags.items() if value}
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
        if not into and (found := self._find(run, experiment, parent, finished=True)):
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

    def register(self, model: Model) -> None:
        """Add the model to the registry unless it is there, and bring its tags up to date."""
        with self._reaching():
            if not self._client.search_registered_models(f"name = '{model.name}'"):
                self._client.create_registered_model(model.name, description=model.description)
            query = f"name = '{model.name}' and tags.{FINGERPRINT} = '{model.fingerprint}'"
            held = next(iter(self._client.search_model_versions(query)), None) or self._upload(model)
            for key, value in model.tags.items():
                if held.tags.get(key) != value:
                    self._client.set_model_version_tag(model.name, held.version, key, value)
                    self._client.set_registered_model_tag(model.name, key, value)

    def _upload(self, model: Model) -> Any:
        import mlflow.pyfunc

        experiment = self._client.get_run(model.run_id).info.experiment_id
        with tempfile.TemporaryDirectory() as scratch:
            file, folder = Path(scratch, "model.safetensors"), str(Path(scratch, "model"))
            model.save(file)
            mlflow.pyfunc.save_model(
                folder,
                loader_module=__name__,
                data_path=str(file),
                code_paths=[str(Path(__file__).parent)],
                input_example=model.example(),
                signature=False,  # one would admit either files or arrays, not both
                pip_requirements=[f"{name}=={version(name).split('+')[0]}" for name in _MODEL_NEEDS],
            )
            logged = self._client.create_logged_model(experiment, model.name, source_run_id=model.run_id)
            self._client.log_model_artifacts(logged.model_id, folder)
        self._client.finalize_logged_model(logged.model_id, "READY")
        self._client.log_outputs(model.run_id, [mlflow.entities.LoggedModelOutput(logged.model_id, 0)])
        return self._client.create_model_version(
            model.name,
            logged.model_uri,
            model.run_id,
            tags={FINGERPRINT: model.fingerprint},
            description=model.description,
            model_id=logged.model_id,
        )


class _ImageModel:
    """What `mlflow.pyfunc.load_model` wraps."""

    def __init__(self, path: str) -> None:
        from annoshift.study.serving import load_predictor

        self._predictor = load_predictor(path)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """P(positive) for each image: a path, a file's bytes or an array of pixels.

        Text in an array or a table, which is how MLflow's REST server passes it, is a file in base64 and
        never a path, so a client can't make the server open its files.
        """
        import numpy as np

        images = model_input.iloc[:, 0].to_numpy() if hasattr(model_input, "iloc") else model_input
        if isinstance(images, np.ndarray) and images.dtype.kind in "OU":
            images = [_decoded(item) if isinstance(item, str) else item for item in images.ravel()]
        elif isinstance(images, np.ndarray) and images.dtype.kind == "i":  # JSON has no 8-bit numbers
            images = images.astype(np.uint8) if 0 <= images.min() <= images.max() <= 255 else images
        return self._predictor.predict(images)


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise InputError(
            "Text in a table or array must be an image file in base64. Give paths as a list."
        ) from None


def _load_pyfunc(path: str) -> _ImageModel:
    """MLflow calls this, by name, to load a registered model."""
    return _ImageModel(path)
