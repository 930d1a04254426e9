"""MLflow runs as files that DVC tracks.

A stage that DVC skips logs nothing, so a teammate who pulls would have an empty store. Each stage therefore
also writes its runs to a file, without run ids, from which the missing ones are replayed.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from annoshift.study import layout
from annoshift.study.params import Params
from annoshift.study.storage import fingerprint, read_json, write_json
from annoshift.tracking import Run, Store
from annoshift.tracking.store import Live

Logged = dict[str, dict[str, str]]  # the ids of a stage's runs: for each domain, by their roles


def opened_store() -> Store:
    """The store, once the runs that a kill left open are marked. It takes seconds to import MLflow."""
    store = Store()
    store.end_abandoned()
    return store


@contextmanager
def recorded(store: Store, run: Run, path: Path) -> Iterator[Live]:
    """A run that is open during the block. If that ends well, the run is sealed and written to `path`."""
    with store.live(run) as live:
        yield live
        live.update(fingerprint=sealed(live.run).fingerprint)
    write_runs(path, {run.tags["kind"]: live.run})


def replay(store: Store, stage: str, params: Params) -> Logged:
    """Add to the store those of a stage's runs that it lacks, as after `dvc pull`."""
    if stage == "train":
        replay(store, "tune", params)
    files = {
        "validate": {"": layout.VALIDATION},
        "tune": {name: layout.tuning(name) for name in params.variants},
        "train": {name: layout.training(name) for name in params.variants},
        "diagnose": {name: layout.diagnostics(name) for name in params.conditions},
        "pool": {name: layout.pooling(name) for name in params.conditions},
        "synthetic": {"": layout.SYNTHETIC / "runs.json"},
        "sweeps": {"": layout.SWEEPS / "runs.json"},
    }
    with store.alone:
        return {
            name: {role: store.log(run) for role, run in read_runs(file).items()}
            for name, file in files.get(stage, {}).items()
        }


def sealed(run: Run) -> Run:
    """The run, fingerprinted by all that it holds."""
    children = [child.fingerprint for child in run.children]
    return replace(run, fingerprint=fingerprint(run.name, run.params, run.metrics, run.tags, children))


def rounded(metrics: Mapping[str, float], decimals: int) -> dict[str, float]:
    """The UI prints every digit, and cuts -1.85e-11 down to what looks like -1.85."""
    return {name: round(value, decimals) + 0.0 for name, value in metrics.items()}


def as_fields(run: Run) -> dict[str, Any]:
    files = [Path(file).as_posix() for file in run.artifacts]
    return asdict(run) | {"artifacts": files, "children": list(map(as_fields, run.children))}


def from_fields(fields: Mapping[str, Any]) -> Run:
    return Run(**{**fields, "children": list(map(from_fields, fields["children"]))})


def write_runs(path: Path, runs: Mapping[str, Run]) -> None:
    write_json(path, {role: as_fields(run) for role, run in runs.items()})


def read_runs(path: Path) -> dict[str, Run]:
    return {role: from_fields(fields) for role, fields in read_json(path).items()}
