"""Systems that the tests don't run on, simulated from what MLflow and Python do there."""

import platform
import runpy
import sys

import pytest
from mlflow.utils.string_utils import mslex_quote

from annoshift.study.launch import _options
from tests.study.conftest import ROOT


@pytest.mark.parametrize("folder", [r"C:\knees", r"C:\My Data\left knees", r"C:\Program Files (x86)\knees"])
def test_parameters_arrive_whole_from_mlflow_on_windows(folder):
    """Python escapes the marks that MLflow quoted with, so they stay, and no longer hold words together."""
    given = {"images": folder, "only": "", "source.grade_column": "KL grade", "output": ""}
    arguments = " ".join(f"--{key} {mslex_quote(value)}" for key, value in given.items()).split()
    assert _options(arguments) == {"images": folder, "source.grade_column": "KL grade"}
    assert _options(["--images", folder, "--only", ""]) == {"images": folder}


def test_an_intel_mac_is_told_before_anything_is_installed(monkeypatch):
    script = runpy.run_path(ROOT / "run.py")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setitem(script["install"].__globals__, "VENV", None)
    with pytest.raises(SystemExit, match="Intel Macs"), monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        script["install"]("study")
