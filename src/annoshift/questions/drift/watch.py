"""The steps that are clear enough for an archive that is looked at again every month.

A run can't know of earlier runs, so the archive's length alone decides its share of the error rate.
"""

from dataclasses import replace

from annoshift.core.rules import bonferroni
from annoshift.questions.drift.series import Series
from annoshift.questions.drift.steps import stretches

_RUNS = 24  # any so many monthly runs in a row share one error rate
_LOOKS = 3  # looks at one date reuse most of their cases, so all of them count as this many tests
_USUAL_SCATTER = 0.1  # how far unrecorded causes move a month's mean, in SDs of single labels


def lasting_steps(series: Series, months: float) -> tuple[int, ...]:
    """For a series whose `rules` allow for its own dates, and whose periods last so many `months`.

    The test also allows for the dates that further runs will add, and for the looks at each. A short series
    can seem calm by luck, and some run would then take its next ordinary wobble for a step. So it counts as
    having had one more month, of the usual scatter.
    """
    dates = len(series.labels) - 1
    rules = bonferroni(series.rules, _LOOKS * (1 + _RUNS / max(months, 1) / dates))
    weight = 1 / max(len(series.labels) * min(months, 1) - 1, 1)
    unseen = weight * (_USUAL_SCATTER * series.spread) ** 2 / max(months, 1)
    return stretches(replace(series, rules=rules), unseen, max(1 / months, 1)).steps
