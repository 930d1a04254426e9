"""A peer's answers on several of our tables, from a worker that runs in the peer's own environment."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

_QUIET = {"NML_DISABLE_USAGE_LOGGING": "1", "HF_HUB_OFFLINE": "1", "DO_NOT_TRACK": "1"}


def answers(python: Path, worker: Path, tables: Iterable[pd.DataFrame]) -> list[dict]:
    """The worker is given the tables' files, and writes a list with an answer for each to answers.json."""
    with tempfile.TemporaryDirectory() as folder:
        names = []
        for number, table in enumerate(tables):
            names.append(f"{number}.csv")
            table.to_csv(Path(folder, names[-1]), index=False)
        subprocess.run([python, "-I", worker, *names], cwd=folder, check=True, env=os.environ | _QUIET)
        return list(json.loads(Path(folder, "answers.json").read_bytes()))
