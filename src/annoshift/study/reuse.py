"""Work that is done once, however many conditions need it and however often its stage runs.

DVC reruns a whole stage when anything in it changes. The costly stages therefore keep their outputs
(`persist` in dvc.yaml) with an index of what each was made from: its data, its parameters, the stage's code
and the libraries. The index is an output too, so that `dvc pull` brings it.

The index also names all the data that dvc.yaml lists for its stage. So it changes with anything upstream, and
the next stage need list only this one's outputs.
"""

import hashlib
import os
import shutil
import threading
from collections.abc import Iterable, Sequence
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


@cache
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
        self._stage, self._turn = stage, threading.Lock()
        self._indexes = {root: _entries(root, stage) for root in (Path(), Path(os.environ.get(PROJECT, ".")))}
        self.keys: dict[tuple[Path, ...], str] = {}  # of the files that this run asked for

    def lacks(self, paths: Sequence[Path], *inputs: Any) -> bool:
        """Whether the caller has to make these files, and `keep` them.

        Not if others were made from the same inputs, or are about to be: then these become copies.
        """
        key = fingerprint(code_of(self._stage), *inputs)
        first = key not in self.keys.values()
        self.keys[tuple(paths)] = key
        return not self.restored(paths) and first

    def keep(self, paths: Sequence[Path], **notes: Any) -> None:
        """Record what was just made, at once, so that a kill loses none of it."""
        with self._turn:
            self._add(paths, notes)
            write_json(layout.index(self._stage), {"made": self._indexes[Path()]})

    def restored(self, paths: Sequence[Path]) -> dict[str, Any]:
        """Copy to `paths` whatever was made from their inputs and is whole. Returns their entry, if any."""
        key = self.keys[tuple(paths)]
        for root, entries in self._indexes.items():
            for entry in (entry for entry in entries if entry["key"] == key):
                sources = [root / name for name in entry["files"]]
                if [dvc_hash(file) for file in sources if file.is_file()] == [*entry["files"].values()]:
                    for source, path in zip(sources, paths, strict=True):
                        if not path.is_file() or dvc_hash(path) != dvc_hash(source):
                            with atomic(path) as scratch:
                                shutil.copyfile(source, scratch)
                    return self._add(paths, entry["notes"])
        return {}

    def _add(self, paths: Sequence[Path], notes: dict[str, Any]) -> dict[str, Any]:
        files = {path.as_posix(): dvc_hash(path) for path in paths}
        self._indexes[Path()].insert(0, {"key": self.keys[tuple(paths)], "files": files, "notes": notes})
        return self._indexes[Path()][0]

    def finish(self, *folders: Path, besides: Iterable[Path] = ()) -> None:
        """Leave in the index, and in the stage's folders, only what this run asked for."""
        made = [self.restored(paths) for paths in sorted(self.keys)]
        write_json(layout.index(self._stage), {"from": _data_of(self._stage), "made": made})
        keep_only([*(path for paths in self.keys for path in paths), *besides], *folders)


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
