"""The light install, outside the checkout. It needs the package index, or uv's cache."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = (sys.executable, "-m", "uv", "--quiet")
HEAVY = "import importlib.util as u; print([n for n in ('torch', 'mlflow', 'dvc') if u.find_spec(n)])"

pytestmark = pytest.mark.xdist_group("install")


def call(*command, cwd, code=0):
    hidden = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV")
    environment = {k: v for k, v in os.environ.items() if k not in hidden and not k.startswith("GIT_")}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of what is to be committed, so that a file which git ignores is missed here too."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    call("git", *author, "commit", "-m", "Copy the package", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    call(*UV, "venv", "--python", sys.executable, folder, cwd=folder)
    return folder / ("Scripts" if os.name == "nt" else "bin")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_without_torch_or_mlflow(source, repository, scripts, tmp_path):
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    pins = ROOT / "requirements" / "dev.txt"
    install = ("pip", "install", "--python", scripts / "python", "--reinstall-package", "annoshift")
    call(*UV, *install, "--constraint", pins, package, cwd=tmp_path)

    assert call(scripts / "python", "-c", HEAVY, cwd=tmp_path).stdout.strip() == "[]"
    demo = call(scripts / "annoshift", "demo", "--json", "-", cwd=tmp_path)
    assert json.loads(demo.stdout)["verdict"] == "annotation"
    assert "How the verdict was reached" in (tmp_path / "annoshift-demo/report.html").read_text(
        encoding="utf-8"
    )
    assert "$defs" in json.loads(call(scripts / "annoshift", "schema", cwd=tmp_path).stdout)
    assert "pip install" in call(scripts / "annoshift", "demo", "--mlflow", cwd=tmp_path, code=2).stderr


def test_the_lowest_versions_that_we_allow_will_do(repository, tmp_path):
    """Of the light install, Dask and pydicom. The rest of the extras would take gigabytes."""
    call(*UV, "venv", "--python", sys.executable, tmp_path, cwd=tmp_path)
    python = tmp_path / ("Scripts" if os.name == "nt" else "bin") / "python"
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["dask"], *(r for r in extras["outlines"] if "pydicom" in r)]
    call(
        *UV,
        "pip",
        "install",
        "--python",
        python,
        "--resolution",
        "lowest-direct",
        *wanted,
        repository,
        cwd=tmp_path,
    )
    uses = "from distributed.client import ClosedClientError; from pydicom.pixels import apply_windowing"
    call(python, "-c", uses, cwd=tmp_path)
    demo = call(python, "-m", "annoshift", "demo", "--json", "-", cwd=tmp_path)
    assert json.loads(demo.stdout)["verdict"] == "annotation"
