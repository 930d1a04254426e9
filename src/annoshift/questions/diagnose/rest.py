"""Each of many domains against the reference, or where there is none, against the rest pooled."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from annoshift.core.arrays import Ints
from annoshift.core.domain import Sample
from annoshift.engine.fitter import Task
from annoshift.engine.models.stack import pooled, shuffled, take
from annoshift.util.parallel import imap
from annoshift.util.progress import Counted

Found = TypeVar("Found")

# Past these, more of the rest would narrow an interval by under 5%, and the work would grow with the square
# of the number of domains.
_TIMES, _LEAST_ROWS = 10, 5000
NOTE = (
    f"Where the rest is large, a domain is set against a random sample of it: {_TIMES} times the domain's "
    f"rows, and at least {_LEAST_ROWS:,}."
)


class Rest:
    def __init__(self, samples: Sequence[Sample], seed: int) -> None:
        self.everyone, self.seed = pooled(list(samples), "the rest"), seed
        self.sizes = np.array([len(sample.y) for sample in samples])
        self.domain = np.repeat(np.arange(len(samples)), self.sizes)
        self.wanted = np.maximum(_TIMES * self.sizes, _LEAST_ROWS)
        self.sampled = self.sizes.sum() - self.sizes > self.wanted

    @cached_property
    def _order(self) -> Ints:
        return shuffled(self.everyone, self.seed)

    def without(self, k: int) -> Sample:
        if not self.sampled[k]:
            return take(self.everyone, np.flatnonzero(self.domain != k))
        # Each domain starts elsewhere in the shuffled rows, so that they don't all share one sample's error.
        start = int(np.argmax(self.domain[self._order] == k) * len(self.sizes))
        rows = self._order.take(range(start, start + self.wanted[k] + self.sizes[k]), mode="wrap")
        return take(self.everyone, np.sort(rows[self.domain[rows] != k][: self.wanted[k]]))


def compare_each(
    compare: Callable[[Task, tuple[Sample, Sample]], Found],
    samples: Sequence[Sample],
    rest: Rest | None,
    task: Task,
    doing: str,
) -> list[Found]:
    """Each sample against the rest; without a `rest`, each later sample against the first."""
    settings, found = task.settings, list[Found]()
    asked = samples if rest else samples[1:]
    pairs = ((rest.without(k) if rest else samples[0], one) for k, one in enumerate(asked))
    # What a worker gets: no callback, and none of the user's tables.
    sent = replace(task, settings=replace(settings, progress=None, reread=None, standard=None))
    # For images the embedding is spread out instead, and its cache is here.
    scheduler = settings.scheduler if samples[0].pictures is None else None
    with closing(imap(partial(compare, sent), pairs, scheduler)) as results:
        for sample in asked:
            settings.progress(Counted(doing, len(found), len(asked), f"Comparing {sample.name}"))
            found.append(next(results))
    return found
