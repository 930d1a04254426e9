"""Clear away what a kill, a full disk or a damaged file leaves, which DVC would trust or stop at."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from annoshift.study import layout
from annoshift.tracking.runs import process_tag

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    """DVC's, wherever `dvc cache dir` has put it."""
    from dvc.config import Config

    return Path(Config(".dvc")["cache"].get("dir") or ".dvc/cache").resolve()


def verify_cache() -> None:
    """Have DVC check the files in its cache. It removes a damaged one, whose stage then runs again.

    Left alone, DVC restores a read-only file without looking at it.
    """
    from dvc.repo import Repo
    from dvc_data.hashfile.db import HashFileDB
    from dvc_objects.errors import ObjectFormatError

    with Repo(".") as repo:
        for name in list(repo.cache.local.all()):
            try:
                HashFileDB.check(repo.cache.local, name)
            except (ObjectFormatError, FileNotFoundError):
                log.warning("%s in DVC's cache was damaged. Its stage or `dvc pull` restores it.", name)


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

    busy, lock = layout.SCRATCH / "rwlock", layout.LOCK
    with suppress(FileNotFoundError):  # DVC takes a killed process that nobody has reaped for a live one
        if not any(process_tag(int(pid)) for pid in re.findall(rb'"pid": (\d+)', busy.read_bytes())):
            busy.unlink()
    try:
        if lock.exists():
            strictyaml.load(str(lock), COMPILED_LOCKFILE_SCHEMA)
    except DvcException:
        aside = lock.replace(layout.SCRATCH / "dvc.lock.damaged")
        log.warning("%s was damaged, so it is moved to %s. Finished stages come from the cache.", lock, aside)
