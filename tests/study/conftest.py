"""Copies of the project, run with the real MLflow and DVC. One tiny study is run once and shared."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest

from annoshift.study import overrides, params
from annoshift.tracking.store import QUIET

ROOT = Path(__file__).resolve().parents[2]
PARTS = ["src/annoshift", "data/phantoms", ".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore"]
PARTS += ["MLproject", "conda.yaml", "dvc.yaml"]
TINY = {
    "source.phantom_subjects": "140",
    "split.validation": "0.1",
    "split.test": "0.55",
    "only": "annotation,acquisition,acquisition_and_annotation",
    "tune.trials": "2",
    "synthetic.rows": "300",
    "sweeps.rows": "100",
    "sweeps.repeats": "2",
}
os.environ.update(QUIET)


def run_stages(*names):
    """In this process, which has the libraries loaded, and in the current folder."""
    for name in names:
        import_module(f"annoshift.study.stages.{name}").run(params.load())


@dataclass
class Project:
    root: Path

    def environment(self, **variables):
        """None of the developer's own MLflow, DVC or git settings, so a test can't write to their server."""
        env = {
            key: value for key, value in os.environ.items() if not key.startswith(("MLFLOW_", "DVC_", "GIT_"))
        }
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # it would hide a __pycache__ that upsets DVC
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env["PATH"]])
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.org"}
        return env | QUIET | {"DVC_SITE_CACHE_DIR": str(self.root.parent / "site")} | variables

    def start(self, *command, **variables):
        """In a process group of its own, which a test may signal."""
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.root,
            env=self.environment(**variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
        )

    def run(self, *command, fails=False, **variables):
        process = self.start(*command, **variables)
        output = process.communicate()[0]
        assert (process.returncode != 0) == fails, output
        assert "Traceback" not in output, output
        return output

    def dvc(self, *arguments):
        return self.run("dvc", *map(str, arguments))

    def mlflow_run(self, *arguments, **options):
        return self.run("mlflow", "run", ".", "--env-manager", "local", *arguments, **options)

    def stages_run(self, *command, **variables):
        return set(re.findall(r"Running stage '(.+?)'", self.run(*command, **variables)))

    def set(self, changes):
        file = self.root / "params.yaml"
        params.yaml().dump(overrides.applied(params.read_values(file), changes), file)

    def enter(self, monkeypatch):
        """For stages that run in this process."""
        monkeypatch.chdir(self.root)
        for name in list(os.environ):
            if name.startswith(("MLFLOW_EXPERIMENT", "MLFLOW_RUN", "DVC_")):
                monkeypatch.delenv(name)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", self.uri)
        return self

    def commit(self):
        self.run("git", "add", "-A")
        self.run("git", "commit", "-m", "Record the study")

    def status(self):
        return self.run("git", "status", "--porcelain")

    def json(self, path):
        return json.loads((self.root / path).read_text())

    @property
    def uri(self):
        return f"sqlite:///{self.root / 'mlflow.db'}"

    def clone(self, folder):
        """What a teammate gets from git: no data, no cache and no MLflow store."""
        self.run("git", "clone", ".", folder)
        return Project(folder)


@pytest.fixture
def values():
    return params.read_values(ROOT / "params.yaml")


@pytest.fixture
def make_params(values):
    return lambda changes=None: params.checked(overrides.applied(values, changes or {}), "params.yaml")


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The tiny study, after `mlflow run .` and a commit. Tests leave it as it is."""
    project = Project(tmp_path_factory.mktemp("study") / "project")
    for part in [*PARTS, "params.yaml"]:
        (project.root / part).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / part).is_dir():  # other tests may be writing bytecode
            shutil.copytree(ROOT / part, project.root / part, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / part, project.root / part)
    project.set(TINY)
    project.run("git", "init")
    project.commit()
    project.output = project.mlflow_run()
    project.commit()
    return project


@pytest.fixture
def study_copy(study, tmp_path):
    """The finished study with its cache and its store, for a test to change."""
    shutil.copytree(study.root, tmp_path / "copy", ignore=shutil.ignore_patterns("mlruns"))
    return Project(tmp_path / "copy")


@pytest.fixture
def launch(monkeypatch, capfd):
    """Runs an entry point from this process, which has MLflow loaded, and returns its output.

    The test is then in the folder and the environment that the stages had, and can run more of them.
    """
    from annoshift.study.launch import main

    def run(project, step, changes=None, **variables):
        monkeypatch.chdir(project.root)
        environment = project.environment(**variables)
        os.environ.clear()
        os.environ.update(environment)
        code = main([step, *(part for key, value in (changes or {}).items() for part in (f"--{key}", value))])
        output = "".join(capfd.readouterr())
        assert code == 0 and "Traceback" not in output, output
        return output

    with patch.dict(os.environ):
        yield run


@pytest.fixture
def folder(tmp_path, monkeypatch, _empty_store):
    """An empty working folder with a store of its own, for stages that run in this process."""
    shutil.copyfile(_empty_store, tmp_path / "mlflow.db")
    return Project(tmp_path).enter(monkeypatch)


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    from mlflow import MlflowClient

    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{file}").search_experiments()
    return file


@pytest.fixture
def runs_of():
    """A store's runs of one kind."""
    from mlflow import MlflowClient

    def search(uri, kind):
        client = MlflowClient(uri)
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        return client.search_runs(experiments, f"tags.kind = '{kind}'")

    return search


@pytest.fixture
def dead_server():
    """The address of a port that this test holds, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def write_folder():
    """Write synthetic phantoms as a user's folder of radiographs: <grade>/<subject><side>.png."""
    from PIL import Image

    from annoshift.study.phantoms import draw_phantoms

    def write(folder, subjects=40):
        images, table = draw_phantoms(subjects, seed=7)
        numbers = table["subject"].factorize()[0] + 9_000_000
        for image, number, side, grade in zip(images, numbers, table["side"], table["grade"], strict=True):
            (folder / str(grade)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / str(grade) / f"{number}{side}.png")
        return folder

    return write
