"""Models in MLflow's registry."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from annoshift.tracking.store import FINGERPRINT, Store

_MODEL_NEEDS = ("mlflow", "numpy", "pandas", "pillow", "safetensors", "scikit-learn", "torch", "torchvision")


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
    """Add the model to the registry unless it is there, and bring its tags up to date."""
    client = store.client
    with store.reaching():
        if not client.search_registered_models(f"name = '{model.name}'"):
            client.create_registered_model(model.name, description=model.description)
        query = f"name = '{model.name}' and tags.{FINGERPRINT} = '{model.fingerprint}'"
        held = next(iter(client.search_model_versions(query)), None) or _upload(client, model)
        for key, value in model.tags.items():
            if held.tags.get(key) != value:
                client.set_model_version_tag(model.name, held.version, key, value)
                client.set_registered_model_tag(model.name, key, value)


def _upload(client: Any, model: Model) -> Any:
    import mlflow.pyfunc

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
            signature=False,  # one would admit either files or arrays, not both
            pip_requirements=[f"{name}=={version(name).split('+')[0]}" for name in _MODEL_NEEDS],
        )
        logged = client.create_logged_model(experiment, model.name, source_run_id=model.run_id)
        client.log_model_artifacts(logged.model_id, folder)
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(model.run_id, [mlflow.entities.LoggedModelOutput(logged.model_id, 0)])
    return client.create_model_version(
        model.name,
        logged.model_uri,
        model.run_id,
        tags={FINGERPRINT: model.fingerprint},
        description=model.description,
        model_id=logged.model_id,
    )
