"""A run that only repeats the study that git records leaves git's files as they are.

Another processor gives other last digits, and so other hashes in dvc.lock. Between runs this machine's own
lock and metrics lie in DVC's scratch folder. Each run starts from them, and so finds its work done.
"""

import json
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAMLError

from annoshift.study import layout
from annoshift.study.params import yaml
from annoshift.study.storage import fingerprint
from annoshift.util.files import write_text

_TOLERANCE = 0.005  # one test image on the other side of the threshold moves a rate by 0.002 or 0.003
_FILES = (layout.LOCK, layout.METRICS)
_OWN = layout.SCRATCH / "own"


@contextmanager
def kept_if_repeated() -> Iterator[None]:
    """Around a run in the project's folder, where no other may be at work."""
    _take_up_own()
    try:
        yield
    finally:
        with suppress(FileNotFoundError, subprocess.CalledProcessError):  # no git, or nothing to compare
            _put_back()


def _held(folder: Path = Path()) -> list[str]:
    return [(folder / file).read_bytes().decode(errors="replace") for file in _FILES]


def _write(texts: Iterable[str], folder: Path = Path()) -> None:
    for file, text in zip(_FILES, texts, strict=True):
        write_text(folder / file, text)


def _take_up_own() -> None:
    """Only in place of the very files that they made way for."""
    with suppress(FileNotFoundError):
        _write(_held(_OWN / fingerprint(_held())))
    shutil.rmtree(_OWN, ignore_errors=True)


def _put_back() -> None:
    own, recorded = _held(), list(map(_in_git, _FILES))
    if own != recorded and not _has_remote() and _repeats(own, recorded):
        _write(own, _OWN / fingerprint(recorded))
        _write(recorded)
        print(
            f"Nothing differs from the study in git by more than {_TOLERANCE}, so {layout.LOCK} and "
            f"{layout.METRICS} stay as they were.\n"
            "Before `dvc plots`, `dvc exp` or `dvc push`, run `dvc repro`, which writes this machine's own."
        )


def _in_git(file: Path) -> str:
    command = ["git", "cat-file", "blob", f":./{file.as_posix()}"]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")


def _has_remote() -> bool:
    """There, the hashes say which files to push and pull, so any other hash is a real change."""
    from dvc.config import Config

    return bool(Config(".dvc")["remote"])


def _repeats(own: list[str], recorded: list[str]) -> bool:
    (lock, metrics), (old_lock, old_metrics) = own, recorded
    try:
        return _close(json.loads(metrics), json.loads(old_metrics)) and _recipe(lock) == _recipe(old_lock)
    except (ValueError, KeyError, TypeError, YAMLError):  # a damaged file repeats nothing
        return False


def _close(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_close(one[key], other[key]) for key in one)
    if isinstance(one, float) and isinstance(other, float):
        return round(abs(one - other), 9) <= _TOLERANCE
    return bool(one == other)


def _recipe(lock: str) -> Any:
    """The stages' commands, parameters and code: all but the hashes of the files that they make."""
    stages = yaml().load(lock)["stages"]
    made = {out["path"] for stage in stages.values() for out in stage["outs"]}
    for stage in stages.values():
        for kind in ("deps", "outs"):
            stage[kind] = [file["path"] if file["path"] in made else file for file in stage[kind]]
    return stages
