"""Finished work, kept on disk so that an interrupted benchmark resumes."""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

import annoshift
from annoshift.util.files import write_text
from annoshift.util.parallel import imap

Record = dict[str, Any]

_BATCH = 25
_NOT_DECIDING = {"cli", "report", "study", "tracking", "summary", "remedy"}


@dataclass(frozen=True)
class Series:
    """Numbered runs of one experiment. `run` is given the number."""

    name: str
    runs: int
    run: Callable[[int], Record]


def code_digest(also: Sequence[Path] = ()) -> str:
    """Changes with any source that a verdict can depend on, and with the files and folders of `also`."""
    paths = [
        path
        for root in (Path(annoshift.__file__).parent, Path(__file__).parent)
        for path in sorted(root.rglob("*.py"))
        if path.relative_to(root).parts[0].removesuffix(".py") not in _NOT_DECIDING
    ]
    paths += [path for root in also for path in (sorted(root.rglob("*.py")) if root.is_dir() else [root])]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


class Store:
    """Runs what isn't stored yet. A folder holds the results of one seed on one version of the code."""

    def __init__(
        self, out: Path, seed: int, jobs: int, scheduler: str | None = None, code: Sequence[Path] = ()
    ) -> None:
        self.folder = out / f"seed-{seed}-code-{code_digest(code)}"
        self.jobs, self.scheduler = jobs, scheduler
        self.seconds: dict[Path, float] = {}  # CPU time behind each batch that was asked for

    def complete(self, series: Iterable[Series]) -> dict[str, list[Record]]:
        batches = [
            (one, numbers, self._path(one.name, numbers))
            for one in series
            for numbers in (range(k, min(k + _BATCH, one.runs)) for k in range(0, one.runs, _BATCH))
        ]
        waiting = [batch for batch in batches if not batch[2].exists()]
        if self.scheduler is None:
            pool = Parallel(self.jobs, return_as="generator_unordered", batch_size=1)
            finished = pool(delayed(_run)(batch) for batch in waiting)
        else:
            finished = imap(_run, waiting, self.scheduler)
        for done, (path, stored) in enumerate(finished, 1):
            write_text(path, json.dumps(stored))
            print(f"{done}/{len(waiting)} {stored['name']}", file=sys.stderr, flush=True)
        records: dict[str, list[Record]] = {}
        for one, _, path in batches:
            stored = json.loads(path.read_bytes())
            records.setdefault(one.name, []).extend(stored["records"])
            self.seconds[path] = stored["seconds"]
        return records

    def _path(self, name: str, numbers: range) -> Path:
        key = hashlib.sha256(name.encode()).hexdigest()[:12]
        return self.folder / "runs" / f"{key}-{numbers.start}-{numbers.stop}.json"


def _run(batch: tuple[Series, range, Path]) -> tuple[Path, Record]:
    series, numbers, path = batch
    start = _cpu_seconds()
    records = [series.run(number) for number in numbers]
    return path, {"name": series.name, "seconds": _cpu_seconds() - start, "records": records}


def _cpu_seconds() -> float:
    """Of this process and of those that it has waited for."""
    return sum(os.times()[:4])
