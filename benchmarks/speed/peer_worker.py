"""Runs inside a peer's environment: times it on each pair of tables in draws.npz, and prints the seconds."""

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd


def detectshift() -> Callable[[pd.DataFrame, pd.DataFrame], object]:
    """Its five tests, with logistic models, which are quicker than its default, and its 500 permutations."""
    from detectshift import cdist, tests, tools

    def run(a: pd.DataFrame, b: pd.DataFrame) -> object:
        sides = [part for side in (a, b) for part in (side.drop(columns="label"), side["label"])]
        parts = tools.prep_data(*(part.to_numpy() for part in sides), task="class")
        x_a, x_a_test, y_a, y_a_test, z_a, _, x_b, x_b_test, y_b, y_b_test, z_b, _ = parts
        total, inputs, labels = tools.KL(boost=False), tools.KL(boost=False), cdist.cde_class(boost=False)
        total.fit(z_a, z_b)
        inputs.fit(x_a, x_b)
        labels.fit(pd.concat([x_a, x_b]), pd.concat([y_a, y_b]))
        held_out = x_a_test, y_a_test, x_b_test, y_b_test
        return tests.ShiftDiagnostics(*held_out, total, inputs, None, labels, "class", verbose=False)

    return run


def evidently() -> Callable[[pd.DataFrame, pd.DataFrame], object]:
    from evidently import Report
    from evidently.presets import DataDriftPreset

    return lambda a, b: Report([DataDriftPreset()]).run(b, a).dict()


def annoshift() -> Callable[[pd.DataFrame, pd.DataFrame], object]:
    from annoshift import diagnose

    return lambda a, b: diagnose(a, b, label="label").to_dict()


def main(tool: str) -> None:
    """Imports are left out, and a first run on a few rows takes the late ones."""
    warnings.simplefilter("ignore")
    run = {"detectshift": detectshift, "evidently": evidently, "annoshift": annoshift}[tool]()
    with np.load("draws.npz") as stored:
        draws = [
            [pd.DataFrame(side, columns=stored["columns"]).astype({"label": int}) for side in pair]
            for pair in stored["pairs"]
        ]
    run(*(side[:500] for side in draws[0]))
    for a, b in draws:
        start = time.perf_counter()
        run(a, b)
        print(time.perf_counter() - start)


if __name__ == "__main__":
    main(sys.argv[1])
