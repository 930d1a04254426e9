"""MLflow runs, and corrections, as files that DVC tracks.

A stage that DVC skips logs nothing, so a teammate who pulls would have an empty store. Each stage therefore
writes its runs to a file, without run ids, and the log stage adds those that the store lacks.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from annoshift.core.scanner import Match
from annoshift.study.storage import fingerprint, read_json, write_json
from annoshift.tracking import Run, Store

TRAINING = "-training"  # the suffix of the experiment that holds tuning and training runs


def sealed(run: Run) -> Run:
    """The run, fingerprinted by all that it holds."""
    children = [child.fingerprint for child in run.children]
    return replace(run, fingerprint=fingerprint(run.name, run.params, run.metrics, run.tags, children))


def write_runs(path: Path, runs: Mapping[str, Run]) -> None:
    write_json(path, {role: asdict(run) for role, run in runs.items()})


def read_runs(path: Path) -> dict[str, Run]:
    def restored(fields: dict[str, Any]) -> Run:
        return Run(**{**fields, "children": [restored(child) for child in fields["children"]]})

    return {role: restored(fields) for role, fields in read_json(path).items()}


def write_match(path: Path, match: Match | None, tried: bool) -> None:
    write_json(path, {"tried": tried, "match": match and asdict(match)})


def read_match(path: Path) -> tuple[Match | None, bool]:
    """The estimate, and whether it was close enough to train on."""
    stored = read_json(path)
    return stored["match"] and Match.from_dict(stored["match"]), stored["tried"]


class Live:
    """Shows a slow run in MLflow while it goes on. A quick one waits for the log stage."""

    def __init__(self, run: Run, *, slow: bool) -> None:
        self._store = Store() if slow else None
        if self._store:
            self._experiment = self._store.experiment(TRAINING)
            self._id = self._store.start(sealed(run), self._experiment)
            self.update(run)

    def update(self, run: Run) -> None:
        if self._store:
            self._store.update(self._id, run)

    def add_child(self, child: Run) -> None:
        if self._store:
            self._store.log(child, self._experiment, parent=self._id)

    def finish(self, run: Run) -> Run:
        run = sealed(run)
        if self._store:
            self._store.log(run, self._experiment, into=self._id)
        return run
