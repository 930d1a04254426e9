"""Runs inside crowd-kit's environment: Dawid and Skene's model of each table of yes-or-no ratings."""

import json
import sys
from pathlib import Path

import pandas as pd
from crowdkit.aggregation import DawidSkene


def answer(file: str) -> dict:
    table = pd.read_csv(file).rename(columns={"case": "task", "rater": "worker"})
    model = DawidSkene(n_iter=100).fit(table)
    # Each rater's share of positives, had they read every case.
    rates = (model.errors_.xs(1, level="label") * model.priors_).sum(axis=1)
    return {"gaps": (rates - rates.mean()).to_dict(), "labels": model.labels_.sort_index().tolist()}


if __name__ == "__main__":
    Path("answers.json").write_text(json.dumps([answer(file) for file in sys.argv[1:]]))
