"""Stage: estimate how B's scanner differs from A's, and embed the images that are changed to match.

The estimate sees the training split's pixels and nothing else: no label, and no setting of the condition.
"""

from __future__ import annotations

import numpy as np

from annoshift.core.scanner import Grey
from annoshift.harmonise.scanner.correction import worth_trying
from annoshift.harmonise.scanner.estimate import estimate, sample_size
from annoshift.harmonise.scanner.transforms import apply
from annoshift.models.folds import spread_over
from annoshift.report.prose.scanner_words import describe
from annoshift.study import layout
from annoshift.study.embed import embedded
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import Problem, looks, stored
from annoshift.study.records import write_match
from annoshift.study.storage import read_table, write_array


def run(params: Params, name: str) -> None:
    sides, match = (REFERENCE, name), None
    if params.condition(name).harmonise:
        match = estimate(*map(_sample, sides))
    write_match(layout.correction(name), match, tried=match is not None and worth_trying(match))
    changed = looks(name)
    for side in sides:
        own = np.empty((0, 0, 0), np.uint8)
        if side in changed:
            own = apply(changed[side], stored(side, read_table(layout.cases(side)), pixels=True))
        write_array(layout.corrected(name, side != REFERENCE), embedded(own, params))
    print(f"{name}: {describe(match.difference) if match else 'no correction is asked for'}")


def _sample(side: str) -> Grey:
    """Drawn as `diagnose` draws it. Sides that share their images then give the same ones, and no noise."""
    images = Problem(side, "task").inputs("train", pixels=True)
    return images[spread_over(np.arange(len(images)), sample_size(images.shape[1]))]
