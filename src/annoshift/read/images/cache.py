"""What was computed from images, kept on disk by content. Any of it may be deleted at any time."""

from __future__ import annotations

import hashlib
import logging
import os
import re
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from annoshift.util.errors import InputError, require_extra

FORMAT = 1  # each format has its own folder, so that releases can share a cache
_OWN = f"format-{FORMAT}"
_OFF = ("off", "none", "false")
_OURS = re.compile(r"[0-9a-f]{30}|\.partial-[0-9a-f]{12}")
_DAY = 86_400
_FOR_A_RUN: ContextVar[Path | None] = ContextVar("cache for a run", default=None)
log = logging.getLogger(__name__)


def digest(*parts: object) -> str:
    """A key for bytes, or for the text of anything else."""
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else str(part).encode(errors="backslashreplace")
        hashed.update(len(data).to_bytes(8) + data)
    return hashed.hexdigest()[:32]


class Entry(NamedTuple):
    """One file of the cache."""

    used: float  # when it was last written or read, as a timestamp
    size: int  # bytes
    kind: str
    path: str


@dataclass(frozen=True)
class Cache:
    """Bytes by kind and key, a file each. Without a folder, nothing is kept.

    A file appears whole or not at all, so runs need no lock. It starts with a checksum of its key and bytes,
    so one that is damaged counts as absent. That also covers a power cut, and spares waiting for the disk.
    Only the user may read it, since it holds small copies of patients' images.
    """

    folder: Path | None

    @classmethod
    def at(cls, chosen: str | None) -> Cache:
        """In the folder chosen, or that of `ANNOSHIFT_CACHE`, or else the user's own."""
        chosen = chosen or os.environ.get("ANNOSHIFT_CACHE")
        if not chosen or chosen == "True":
            require_extra("images", "platformdirs")
            from platformdirs import user_cache_path

            folder = user_cache_path("annoshift")
            with suppress(OSError):
                folder.mkdir(0o700, parents=True)
            return cls(folder)
        if chosen.lower() in _OFF:
            return cls(_FOR_A_RUN.get())
        if os.path.isfile(folder := Path(chosen).expanduser().absolute()):  # noqa: PTH113 (never raises)
            raise InputError(f"The cache {folder} is a file. Give --cache a folder, or 'off'.")
        with suppress(OSError):
            (folder / _OWN).chmod(0o700)  # earlier releases left their files open to all
        return cls(folder)

    def get(self, kind: str, key: str) -> bytes | None:
        if self.folder is None:
            return None
        try:
            stored = (path := _path(self.folder, kind, key)).read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)  # pruning goes by this
        return stored[4:] if stored[:4] == _checksum(key, stored[4:]) else None

    def has(self, kind: str, key: str) -> bool:
        return self.folder is not None and os.path.exists(_path(self.folder, kind, key))  # noqa: PTH110

    def put(self, kind: str, key: str, data: bytes) -> None:
        """A cache that can't be written costs only time, so it gives a warning and no error."""
        if self.folder is None:
            return
        path = _path(self.folder, kind, key)
        scratch = path.with_name(f".partial-{uuid.uuid4().hex[:12]}")
        try:
            if not path.parent.is_dir():
                (self.folder / _OWN).mkdir(0o700, parents=True, exist_ok=True)
                path.parent.mkdir(parents=True, exist_ok=True)
            scratch.touch(0o600)
            scratch.write_bytes(_checksum(key, data) + data)
            scratch.replace(path)
        except OSError as error:
            _warn_once(self.folder, error.strerror)
        finally:
            with suppress(OSError):
                scratch.unlink()

    def entries(self) -> Iterator[Entry]:
        """Only the files that a cache writes, since the user may keep others in the same folder."""
        for kind in self.folder.glob("format-[0-9]*/*") if self.folder else ():
            for parent, _, names in os.walk(kind):
                for path in (Path(parent, name) for name in names if _OURS.fullmatch(name)):
                    with suppress(FileNotFoundError):  # another run removed it
                        status = path.lstat()
                        yield Entry(status.st_mtime, status.st_size, kind.name, str(path))

    def prune(self, days: float, most_bytes: float) -> list[Entry]:
        """Keep the entries used within so many days, latest first, while they fit. Returns the others."""
        removed, size, since = [], 0, time.time() - days * _DAY
        for entry in sorted(self.entries(), reverse=True):
            size += entry.size
            if entry.used < since or size > most_bytes:
                try:
                    Path(entry.path).unlink(missing_ok=True)
                except OSError as error:
                    raise InputError(
                        f"{entry.path} can't be removed: {error.strerror}. Check the cache's rights."
                    ) from None
                removed.append(entry)
        return removed


@contextmanager
def kept_for_a_run() -> Iterator[None]:
    """Within this, a cache that is off is a temporary folder, for work that reads the same images often."""
    with tempfile.TemporaryDirectory(prefix="annoshift-") as folder:
        token = _FOR_A_RUN.set(Path(folder))
        try:
            yield
        finally:
            _FOR_A_RUN.reset(token)


def _path(folder: Path, kind: str, key: str) -> Path:
    return folder / f"{_OWN}/{kind}/{key[:2]}/{key[2:]}"


def _checksum(key: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(key.encode())).to_bytes(4)


@cache
def _warn_once(folder: Path, cause: str) -> None:
    log.warning(
        "Warning: The cache %s can't be written (%s), so the next run will repeat this one's work. Give "
        "--cache another folder.",
        folder,
        cause,
    )
