"""A registered version outlives its run and its files."""

from pathlib import Path

import pytest
from click.testing import CliRunner
from mlflow.cli import gc

from annoshift.tracking import Run, Store, registry
from tests.study.conftest import _empty_store, folder

__all__ = ["_empty_store", "folder"]


@pytest.mark.parametrize("deleted", ["run", "experiment", "logged_model"])
def test_the_current_model_has_its_files_after_mlflow_gc(deleted, folder):
    client = Store().client

    def current():
        store = Store()  # as each study opens its own
        run_id = store.log(Run("fit", fingerprint="abc"))
        save, example = lambda file: file.write_text("weights"), lambda: None
        registry.register(store, registry.Model("m", "", "abc", run_id, {}, "unused", save, example))
        return client.get_model_version_by_alias("m", registry.ALIAS)

    first = current()
    assert current().version == first.version
    ids = {"run": first.run_id, "experiment": Store().experiment(), "logged_model": first.source[8:]}
    getattr(client, f"delete_{deleted}")(ids[deleted])
    done = CliRunner().invoke(gc, ["--backend-store-uri", folder.uri, "--tracking-uri", ""])
    assert "permanently deleted" in done.output, done.exception
    again = current()
    files = Path(client.get_logged_model(again.source[8:]).artifact_location.removeprefix("file://"))
    assert (files / "data/model.safetensors").read_text() == "weights" and client.get_run(again.run_id)
