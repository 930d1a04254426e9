"""Stage: estimate how B's scanner differs from A's, in each condition that asks for it.

The estimate sees the training split's pixels and nothing else: no label, and no setting of the condition.
"""

import numpy as np
from joblib import Parallel, delayed

from annoshift.core.scanner import Grey, Match
from annoshift.engine.models.folds import spread_over
from annoshift.inputs.image.scanner.correction import worth_trying
from annoshift.inputs.image.scanner.estimate import estimate, sample_size
from annoshift.questions.diagnose.prose.scanner_words import describe
from annoshift.study import layout
from annoshift.study.params import REFERENCE, Params
from annoshift.study.problems import Problem, read_match, write_match
from annoshift.study.reuse import Made, content
from annoshift.util.parallel import one_thread


def run(params: Params) -> None:
    made, waiting = Made("correct"), []
    for name, condition in params.conditions.items():
        if not condition.harmonise:
            write_match(layout.correction(name), None, tried=False)
        elif made.lacks([layout.correction(name)], content(_sample(REFERENCE), _sample(name))):
            waiting.append(name)
    estimates = Parallel(min(len(waiting), 4) or 1, return_as="generator", max_nbytes=None)(
        delayed(_estimated)(_sample(REFERENCE), _sample(name)) for name in waiting
    )
    for name, match in zip(waiting, estimates, strict=True):
        write_match(layout.correction(name), match, tried=worth_trying(match))
        made.keep([layout.correction(name)])
    made.finish(layout.CORRECTIONS, besides=map(layout.correction, params.conditions))
    for name in params.conditions:
        if found := read_match(layout.correction(name))[0]:
            print(f"{name}: {describe(found.difference)}")


def _estimated(a: Grey, b: Grey) -> Match:
    with one_thread():
        return estimate(a, b)


def _sample(side: str) -> Grey:
    """Drawn as `diagnose` draws it. Sides that share their images then give the same ones, and no noise."""
    images = Problem(side, "task").inputs("train", pixels=True)
    return images[spread_over(np.arange(len(images)), sample_size(images.shape[1]))]
