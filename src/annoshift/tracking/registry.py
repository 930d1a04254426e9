"""Models in MLflow's registry."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from annoshift.tracking.runs import FINGERPRINT
from annoshift.tracking.store import Store

ALIAS = "current"
_TO_RUN = ("mlflow", "numpy", "pandas", "pyarrow", "safetensors", "scipy", "torch", "torchvision")
_TO_READ_IMAGES = ("imagecodecs", "pillow", "pydicom")


@dataclass(frozen=True)
class Model:
    """A version of a registered model. `save` writes its file, and is called only if the store lacks it."""

    name: str
    description: str
    fingerprint: str
    run_id: str
    tags: Mapping[str, str]
    loader: str  # the module whose `_load_pyfunc` opens the file
    save: Callable[[Path], object]
    example: Callable[[], Any]


def register(store: Store, model: Model) -> None:
    """Add the model to the registry unless it is there, and bring its tags and its alias up to date."""
    client = store.client
    with store.alone, store.reaching():
        if not client.search_registered_models(f"name = '{model.name}'"):
            client.create_registered_model(model.name, dict(model.tags), model.description)
        query = f"name = '{model.name}' and tags.{FINGERPRINT} = '{model.fingerprint}'"
        held = _whole_version(client, query) or _new_version(client, model)
        client.set_registered_model_alias(model.name, ALIAS, held.version)
        for key, value in model.tags.items():
            if held.tags.get(key) != value:
                client.set_model_version_tag(model.name, held.version, key, value)
                client.set_registered_model_tag(model.name, key, value)


def _whole_version(client: Any, query: str) -> Any:
    """One that still has its run and its files, or None. `mlflow gc` removes those, but no version."""
    from mlflow.exceptions import MlflowException

    for held in client.search_model_versions(query):
        with suppress(MlflowException):
            files = client.list_logged_model_artifacts(held.source.removeprefix("models:/"))
            if files and client.get_run(held.run_id).info.lifecycle_stage == "active":
                return held
    return None


def _new_version(client: Any, model: Model) -> Any:
    """Models that are one and the same under several names share their files."""
    twin = _whole_version(client, f"run_id = '{model.run_id}' and tags.{FINGERPRINT} = '{model.fingerprint}'")
    model_id = twin.source.removeprefix("models:/") if twin else _upload(client, model)
    return client.create_model_version(
        model.name,
        f"models:/{model_id}",
        model.run_id,
        tags={FINGERPRINT: model.fingerprint, **model.tags},
        description=model.description,
        model_id=model_id,
    )


def _upload(client: Any, model: Model) -> str:
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import Schema, TensorSpec

    experiment = client.get_run(model.run_id).info.experiment_id
    with tempfile.TemporaryDirectory() as scratch:
        file, folder = Path(scratch, "model.safetensors"), str(Path(scratch, "model"))
        model.save(file)
        mlflow.pyfunc.save_model(
            folder,
            loader_module=model.loader,
            data_path=str(file),
            code_paths=[str(Path(__file__).parents[1])],
            input_example=model.example(),
            # MLflow enforces a schema of inputs, and none admits files as well as arrays.
            signature=ModelSignature(outputs=Schema([TensorSpec(np.dtype(float), (-1,))])),
            pip_requirements=[f"{name}=={version(name).split('+')[0]}" for name in _TO_RUN + _TO_READ_IMAGES],
        )
        logged = client.create_logged_model(experiment, model.name, source_run_id=model.run_id)
        client.log_model_artifacts(logged.model_id, folder)
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(model.run_id, [mlflow.entities.LoggedModelOutput(logged.model_id, 0)])
    return str(logged.model_id)
