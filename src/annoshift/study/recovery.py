"""Clear away what a kill, a full disk or a damaged file leaves, which DVC would trust or stop at."""

from __future__ import annotations

import json
import logging
import os
import time
from contextlib import suppress
from pathlib import Path

from annoshift.study import layout
from annoshift.study.storage import dvc_hash

log = logging.getLogger(__name__)
_CLOCK_SLACK = 2  # seconds: some file systems keep coarser times than the clock


def verify_cache(cache: Path) -> None:
    """Remove each damaged file from DVC's cache, so that its stage runs again.

    DVC restores a cached file without looking at it. Only files written since the last call are read.
    """
    stamp, start = cache / "verified", time.time() - _CLOCK_SLACK
    since = stamp.stat().st_mtime if stamp.exists() else 0
    for file in cache.glob("files/md5/??/*"):
        with suppress(FileNotFoundError):  # another run shares this cache
            times, name = file.stat(), file.parent.name + file.name.removesuffix(".dir")
            if "." not in name and max(times.st_mtime, times.st_ctime) >= since and dvc_hash(file) != name:
                log.warning("%s was damaged, so it is removed. Its stage or `dvc pull` restores it.", file)
                file.chmod(0o644)
                file.unlink()
    if cache.is_dir():
        stamp.touch()
        os.utime(stamp, (start, start))


def tidy() -> None:
    """Remove half-written files from the current folder, where no other run may be at work."""
    for folder in layout.WRITTEN:
        for partial in folder.rglob(".partial-*"):
            partial.unlink()
    _mend_dvc_files()


def _mend_dvc_files() -> None:
    """DVC writes these two in place. Without the lock, it finds finished stages in its cache."""
    from dvc.exceptions import DvcException
    from dvc.schema import COMPILED_LOCKFILE_SCHEMA
    from dvc.utils import strictyaml

    busy, lock = layout.SCRATCH / "rwlock", Path("dvc.lock")
    try:
        json.loads(busy.read_bytes())
    except (FileNotFoundError, ValueError):
        busy.unlink(missing_ok=True)
    try:
        if lock.exists():
            strictyaml.load(str(lock), COMPILED_LOCKFILE_SCHEMA)
    except DvcException:
        aside = lock.replace(layout.SCRATCH / "dvc.lock.damaged")
        log.warning("%s was damaged, so it is moved to %s. Finished stages come from the cache.", lock, aside)
