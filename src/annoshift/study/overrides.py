"""`-P` overrides, and the folder of their own that such a run gets."""

import copy
import io
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from configobj import ConfigObj
from ruamel.yaml import YAMLError

from annoshift.study import layout
from annoshift.study.params import FILE, Params, yaml
from annoshift.util.errors import InputError
from annoshift.util.files import write_text

RUNS = Path("runs")
# What the launcher tells the stages: the run that `mlflow run` made, its -P values in words, and what they
# add to the models' names.
RUN, LABEL, SUFFIX = "ANNOSHIFT_RUN", "ANNOSHIFT_LABEL", "ANNOSHIFT_MODEL_SUFFIX"
_MARK = ".annoshift-run"  # lies in every folder that we made, and may therefore write to
PATHS = ("source.images", "source.labels", "weights")
_TEXT = (*PATHS, "source.grade_column", "source.visit", "source.project")


def study_name(params: Params) -> str:
    label = os.environ.get(LABEL) or os.environ.get("DVC_EXP_NAME")
    return f"study: {params.title}" + (f" ({label})" if label else "")


def applied(values: Mapping[str, Any], overrides: Mapping[str, str]) -> dict[str, Any]:
    """params.yaml's values with dotted keys set. `only` keeps just the conditions that it lists."""
    result = copy.deepcopy(dict(values))
    for key, text in overrides.items():
        if key != "only":
            section, name = _section(result, key)
            section[name] = _parsed(key, text)
    if "only" in overrides and isinstance(conditions := result.get("conditions"), dict):
        names = [name.strip() for name in overrides["only"].split(",")]
        if unknown := [name for name in names if name not in conditions]:
            choices = ", ".join(conditions)
            raise InputError(f"-P only: there is no condition {unknown[0]!r}. Choose from {choices}.")
        result["conditions"] = {name: conditions[name] for name in names}
    return result


def with_absolute_paths(values: Mapping[str, Any]) -> dict[str, Any]:
    """The same checked values, for use from another folder."""
    result = copy.deepcopy(dict(values))
    for key in PATHS:
        section, name = _section(result, key)
        if section[name]:
            path = Path(section[name]).expanduser().resolve()
            section[name] = (layout.PHANTOMS if path == layout.PHANTOMS.resolve() else path).as_posix()
    return result


def _section(values: dict[str, Any], key: str) -> tuple[dict[str, Any], str]:
    *parents, name = key.split(".")
    for parent in parents:
        values = values.setdefault(parent, {})
        if not isinstance(values, dict):
            raise InputError(f"-P {key}: {parent} is a single value, with no keys under it. See {FILE}.")
    return values, name


def _parsed(key: str, text: str) -> Any:
    if text in ("null", "None"):
        return None
    try:
        return text if key in _TEXT else yaml().load(text)
    except YAMLError:
        raise InputError(f"-P {key}: can't read {text!r}. Write the value as in {FILE}.") from None


def claim(folder: Path) -> None:
    """Mark `folder` as a run's own, unless it holds something else."""
    others = folder.is_file() or any(not held.name.startswith(".partial-") for held in folder.glob("*"))
    if others and not (folder / _MARK).exists():
        raise InputError(f"{folder} is in use for something else. Give a new or empty folder as the output.")
    try:
        write_text(folder / _MARK, "1\n")
    except OSError as error:
        raise InputError(f"Can't write to {folder}: {error.strerror}. Give another output folder.") from None


def prepare(folder: Path, values: Mapping[str, Any], *, cache: Path) -> None:
    """Make `folder` a DVC project of its own, with a copy of the code, so that no tracked file changes."""
    write_text(folder / ".gitignore", "*\n")  # it may hold patient data
    for own in (folder, RUNS):  # so only the user may read it, or the cache among the runs
        with suppress(OSError):
            own.mkdir(exist_ok=True)
            own.chmod(0o700)
    code, skipped = Path("src/annoshift"), shutil.ignore_patterns("__pycache__")
    for stale in (folder / code).rglob("*.py"):
        if not stale.relative_to(folder).exists():
            stale.unlink()
    for part in (code, layout.PHANTOMS):
        shutil.copytree(part, folder / part, ignore=skipped, dirs_exist_ok=True)
    for name in ("dvc.yaml", ".dvcignore"):
        shutil.copyfile(name, folder / name)
    text = io.StringIO()
    yaml().dump(dict(values), text)
    write_text(folder / FILE, text.getvalue())
    core = {"no_scm": "true", "analytics": "false", "check_update": "false"}
    config = ConfigObj({"core": core, "cache": {"dir": os.fspath(cache.resolve())}})
    write_text(folder / ".dvc" / "config", "\n".join(config.write()) + "\n")
