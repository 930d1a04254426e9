"""Runs inside DetectShift's environment: draw.npz in the working folder to answer.json.

It gets the settings that suit these draws best: logistic models, and half the rows for testing.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from detectshift import cdist, tests, tools

ALPHA = 0.05
PERMUTATIONS = 99


def main(seed: int) -> None:
    warnings.simplefilter("ignore")
    np.random.seed(seed)  # noqa: NPY002 (DetectShift draws from the global generator)
    draw = np.load("draw.npz")
    parts = tools.prep_data(draw["x_a"], draw["y_a"], draw["x_b"], draw["y_b"], test=0.5, task="class")
    x_a, x_a_test, y_a, y_a_test, z_a, _, x_b, x_b_test, y_b, y_b_test, z_b, _ = parts
    total, inputs, labels = tools.KL(boost=False), tools.KL(boost=False), cdist.cde_class(boost=False)
    total.fit(z_a, z_b)
    inputs.fit(x_a, x_b)
    # Fitted on A alone, this model would raise false alarms.
    labels.fit(pd.concat([x_a, x_b]), pd.concat([y_a, y_b]), random_seed=seed)
    held_out = x_a_test, y_a_test, x_b_test, y_b_test
    y_given_x = tests.CondRand(*held_out, labels, total, inputs, B=PERMUTATIONS, verbose=False)
    x_given_y = tests.LocalPermut(*held_out, total, None, "class", B=PERMUTATIONS, verbose=False)
    answer = {
        "y_given_x": bool(y_given_x["pval"] <= ALPHA),
        "both_conditionals": bool(max(y_given_x["pval"], x_given_y["pval"]) <= ALPHA),
    }
    Path("answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main(int(sys.argv[1]))
