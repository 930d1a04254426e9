"""Runs in ppi_py's environment. A site's labels are the predictions, and the reader's the gold standard."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
from ppi_py import ppi_mean_ci


def labels_minus_reader(counts):
    """Its estimate, and half the width of its 95% interval."""
    own, read = np.repeat([0.0, 0, 1, 1], counts[:4]), np.repeat([0.0, 1, 0, 1], counts[:4])
    rest = np.repeat([0.0, 1], counts[4:]) if sum(counts[4:]) else own
    low, high = (float(np.ravel(end)[0]) for end in ppi_mean_ci(read, own, rest, alpha=0.05))
    return (own.sum() + counts[5]) / sum(counts) - (low + high) / 2, (high - low) / 2


answers = []
with Path(sys.argv[1]).open() as file:
    for row in list(csv.reader(file))[1:]:
        (a, of_a), (b, of_b) = (labels_minus_reader(list(map(int, half))) for half in (row[:6], row[6:]))
        answers.append({"low": b - a - np.hypot(of_a, of_b), "high": b - a + np.hypot(of_a, of_b)})
Path("answers.json").write_text(json.dumps(answers))
