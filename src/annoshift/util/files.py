"""Atomic writes: a reader sees the old file or the whole new one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: Path, *, overwrite: bool = True, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path with `path`'s suffix, which replaces `path` if the block succeeds.

    Without `overwrite`, only one of several writers gets the name, and the rest get `FileExistsError`. A
    `private` file is for its owner alone from the start. Any other is no more open than the one it replaces.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        if private:
            scratch.touch(0o600)
        elif path.is_file():
            scratch.touch(path.stat().st_mode & 0o777 | 0o600)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if not overwrite:
            path.touch(exist_ok=False)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically, with the same bytes on every platform."""
    with atomic(path) as scratch:
        scratch.write_bytes(text.encode())
