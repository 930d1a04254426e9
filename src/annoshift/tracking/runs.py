"""What is logged as one MLflow run, and who logs it."""

from __future__ import annotations

import getpass
import os
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

FINGERPRINT, PROCESS = "fingerprint", "process"  # tags
PROJECT = "ANNOSHIFT_PROJECT"  # names the project's folder, to stages that work in another


@dataclass(frozen=True)
class Run:
    """A run with a fingerprint is logged once: a store that holds it already is left as it is.

    A curve is a metric's values at steps 1, 2, ... A dataset has a `name`, a `digest`, the `path` of its
    file, its number of `rows`, and the `context` that it was used in, such as training.
    """

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    artifacts: Sequence[Path | str] = ()
    children: Sequence[Run] = ()
    fingerprint: str | None = None
    datasets: Sequence[Mapping[str, Any]] = ()


@cache
def origin_tags() -> dict[str, str]:
    """MLflow's own tags for the user, the program and its git commit."""
    from mlflow.utils.git_utils import get_git_commit

    project = os.environ.get(PROJECT) or os.environ.get("DVC_ROOT") or "."
    tags = {"mlflow.source.name": sys.argv[0], "mlflow.source.git.commit": get_git_commit(project)}
    with suppress(OSError, KeyError):  # a container's user may have no name
        tags["mlflow.user"] = getpass.getuser()
    return {name: value for name, value in tags.items() if value}


def process_tag(pid: int | None = None) -> str | None:
    """Names a process on this machine, by default this one. None if it has ended."""
    import psutil

    with suppress(psutil.Error):
        if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
            return f"{socket.gethostname()} {process.pid} {process.create_time() - psutil.boot_time():.0f}"
    return None


def has_ended(tag: str) -> bool:
    """False for a process on another machine, of which nothing is known."""
    host, pid, _ = tag.rsplit(" ", 2)
    return host == socket.gethostname() and process_tag(int(pid)) != tag


def is_generated(name: str) -> bool:
    """Whether MLflow made the name up, as it does unless --run-name is given."""
    from mlflow.utils.name_utils import _GENERATOR_NOUNS, _GENERATOR_PREDICATES

    words = name.split("-")
    return len(words) == 3 and words[0] in _GENERATOR_PREDICATES and words[1] in _GENERATOR_NOUNS


def known(**metrics: float | None) -> dict[str, float]:
    """Those metrics that the data could give."""
    return {name: float(value) for name, value in metrics.items() if value is not None}
