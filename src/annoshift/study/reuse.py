"""Work that is done once, however many conditions need it and however often its stage runs.

DVC reruns a whole stage when anything in it changes. The costly stages therefore keep their outputs
(`persist` in dvc.yaml) with an index of what each was made from: its data, its parameters, the stage's code
and the libraries. The index is an output too, so that `dvc pull` brings it.

The index also names all the data that dvc.yaml lists for its stage. So it changes with anything upstream, and
the next stage need list only this one's outputs.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annoshift.study import layout
from annoshift.study.params import read_values
from annoshift.study.storage import dvc_hash, fingerprint, read_json, write_json
from annoshift.tracking.runs import PROJECT
from annoshift.util.errors import InputError
from annoshift.util.files import atomic

_CHECKOUT = Path(__file__).resolve().parents[3]
_LIBRARIES = ("numpy", "optuna", "scipy", "torch")


def _dependencies(stage: str) -> list[str]:
    return list(read_values(_CHECKOUT / "dvc.yaml")["stages"][stage]["deps"])


def _data_of(stage: str) -> str:
    roots = [Path(dep) for dep in _dependencies(stage) if "${" not in dep]
    files = [file for root in roots for file in (root, *sorted(root.rglob("[!.]*"))) if file.is_file()]
    return fingerprint({file.as_posix(): dvc_hash(file) for file in files})


@cache
def code_of(stage: str) -> str:
    """A name for the code that dvc.yaml lists for a stage, and for the libraries' versions."""
    listed = _dependencies(stage)
    roots = [_CHECKOUT / "src/annoshift" / dep.removeprefix("${code}/") for dep in listed if "${code}" in dep]
    files = [file for root in roots for file in (sorted(root.rglob("*.py")) if root.is_dir() else [root])]
    return fingerprint(list(map(dvc_hash, files)), list(map(version, _LIBRARIES)))


def content(*arrays: NDArray[Any]) -> str:
    """A name for the arrays' shapes and values."""
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(str((array.shape, array.dtype)).encode())
        hashed.update(np.ascontiguousarray(array).reshape(-1).data)
    return hashed.hexdigest()


class Made:
    """One stage's index. A run in a folder of its own also draws on the project's."""

    def __init__(self, stage: str) -> None:
        self.stage, self._turn = stage, threading.Lock()
        self._earlier, self._now = _entries(Path(), stage), list[dict[str, Any]]()
        self._project = Path(os.environ.get(PROJECT, "."))
        self._of_project = _entries(self._project, stage)

    def key(self, *inputs: Any) -> str:
        return fingerprint(code_of(self.stage), *inputs)

    def reuse(self, key: str, paths: Sequence[Path]) -> dict[str, Any] | None:
        """Copy what was made under that key to `paths`, and return its notes. None if nothing was."""
        for root, entry in self._candidates(key):
            sources = [root / name for name in entry["files"]]
            if [dvc_hash(file) for file in sources if file.is_file()] == [*entry["files"].values()]:
                for source, path in zip(sources, paths, strict=True):
                    if source.resolve() != path.resolve():
                        with atomic(path) as scratch:
                            shutil.copyfile(source, scratch)
                self._add(
                    key,
                    dict(zip(map(Path.as_posix, paths), entry["files"].values(), strict=True)),
                    entry["notes"],
                )
                return dict(entry["notes"])
        return None

    def _candidates(self, key: str) -> Iterator[tuple[Path, dict[str, Any]]]:
        for root, entries in ((Path(), self._now + self._earlier), (self._project, self._of_project)):
            yield from ((root, entry) for entry in entries if entry["key"] == key)

    def keep(self, key: str, paths: Sequence[Path], **notes: Any) -> None:
        """Record what was just made, at once, so that a kill loses none of it."""
        self._add(key, {path.as_posix(): dvc_hash(path) for path in paths}, notes)
        with self._turn:
            write_json(layout.index(self.stage), {"made": self._now + self._earlier})

    def _add(self, key: str, files: dict[str, str], notes: dict[str, Any]) -> None:
        with self._turn:
            self._now = [entry for entry in self._now if entry["files"].keys() != files.keys() or not files]
            self._now.append({"key": key, "files": files, "notes": notes})

    def finish(self, *folders: Path, besides: Iterable[Path] = ()) -> None:
        """Leave in the index, and in the stage's folders, only what this run asked for."""
        made = sorted(self._now, key=lambda entry: [*entry["files"], entry["key"]])
        write_json(layout.index(self.stage), {"from": _data_of(self.stage), "made": made})
        keep_only([*(Path(name) for entry in made for name in entry["files"]), *besides], *folders)


def _entries(root: Path, stage: str) -> list[dict[str, Any]]:
    with suppress(OSError, InputError, KeyError):  # without the index, the work is only done again
        return list(read_json(root / layout.index(stage))["made"])
    return []


def keep_only(wanted: Iterable[Path], *folders: Path) -> None:
    """Remove what earlier runs left in a stage's folders, such as the files of a condition that is gone."""
    kept = set(wanted)
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        for file in [file for file in folder.rglob("*") if file.is_file() and file not in kept]:
            file.unlink()
