"""The search for a valid correction of a table: even out its gaps, then drop the fewest columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from annoshift.core.arrays import Bools
from annoshift.core.result import Column, Correction
from annoshift.engine.evidence.gather import Gathered
from annoshift.engine.models.encoding import Columns, Encoded
from annoshift.engine.verdict.conclude import worse_transfer
from annoshift.inputs.table.differences import ColumnTest, examine, unevenly_missing

_MOST_ROUNDS = 12
_MOST_REPORTED = 20
_MOST_LEAKS = 3  # columns that predict one domain's label alone may always go, up to this many


@dataclass(frozen=True, eq=False)
class Attempt:
    """Some inputs, with the evidence and the columns' tests from fitting every model on them."""

    encoded: Encoded
    gathered: Gathered
    tests: list[ColumnTest]

    @classmethod
    def of(cls, encoded: Encoded, gathered: Gathered, case_mix: tuple[str, ...]) -> "Attempt":
        inputs = gathered.evidence.inputs
        explained = gathered.explained if inputs and inputs.unexplained else None
        return cls(encoded, gathered, examine(encoded, gathered.rows, explained, case_mix))

    @property
    def unexplained(self) -> bool:
        inputs = self.gathered.evidence.inputs
        return inputs is not None and inputs.unexplained

    @property
    def differing(self) -> tuple[Column, ...]:
        """The columns to report, the most different first."""
        columns = [test.column for test in self.tests if test.differs or test.column.unexplained]
        return tuple(sorted(columns, key=lambda column: -column.distance)[:_MOST_REPORTED])


def differing_case_mix(encoded: Encoded, gathered: Gathered, case_mix: tuple[str, ...]) -> tuple[Column, ...]:
    """The only columns to report beside an embedding, whose dimensions mean nothing alone."""
    declared = encoded.without(set(encoded.names) - set(case_mix))
    return Attempt.of(declared, gathered, case_mix).differing if declared.names else ()


def search(
    table: Columns, original: Attempt, refit: Callable[[Encoded, Encoded], Attempt], rng: np.random.Generator
) -> tuple[Correction, Attempt] | None:
    """A correction that removes the unexplained signal and keeps the task signal that transfers.

    `refit` takes the inputs that are left, and those that were dropped. A column that differs stands for
    whatever else does, so dropping it from the models must not take it out of the allowance.
    """
    rows, names = original.gathered.rows, set(original.encoded.names)
    blanked = unevenly_missing(original.encoded, rows)
    start = original
    if blanked:
        start = refit(_share_gaps(table, blanked, rows.in_b, rng).encode(), original.encoded.without(names))
    attempt, dropped = start, set[str]()
    for _ in range(_MOST_ROUNDS):
        if not attempt.unexplained:
            break
        culprits = _culprits(attempt.tests)
        dropped |= culprits
        if not culprits or not _leaves_enough(dropped, original.tests):
            return None
        del attempt  # its arrays would be held through the refit
        attempt = refit(start.encoded.without(dropped), start.encoded.without(names - dropped))
    after = attempt.gathered.evidence
    lost = worse_transfer(start.gathered.evidence) - worse_transfer(after)
    removed = not attempt.unexplained and after.inputs is not None and after.inputs.equivalent
    if not removed or after.lacking or lost >= rows.rules.max_auroc_loss:
        return None
    return Correction(tuple(sorted(dropped)), tuple(name for name in blanked if name not in dropped)), attempt


def _share_gaps(table: Columns, names: list[str], in_b: Bools, rng: np.random.Generator) -> Columns:
    """Give each row the gaps of a random row of the other domain too, so that both sides have the same."""
    chosen = [k for k, name in enumerate(table.names) if name in names]
    draws, donors = rng.random(len(in_b)), np.empty(len(in_b), dtype=np.intp)
    for side in (in_b, ~in_b):
        others = np.flatnonzero(~side)
        donors[side] = others[(draws[side] * len(others)).astype(int)]
    return replace(table, blanks={k: np.isnan(table.column(k))[donors] for k in chosen})


def _culprits(tests: list[ColumnTest]) -> set[str]:
    """The worst column, and with it any that is nearly as bad on its own account."""
    worst = max(tests, key=lambda test: test.blame)
    if worst.blame == 0:
        return set()
    return {worst.column.name} | {s.column.name for s in tests if s.differs and s.blame > worst.blame / 2}


def _leaves_enough(dropped: set[str], tests: list[ColumnTest]) -> bool:
    """Most columns that show severity must be measured alike, or nothing says that the kept ones are.

    Dropping until the rest agree would otherwise always succeed: a last column's offset passes for case mix.
    """
    in_both = {s.column.name for s in tests if s.column.predicts_label}
    in_either = {s.column.name for s in tests if s.informative}
    return (
        len(dropped) <= min(max(10, len(tests) // 10), len(tests) - 1)
        and len(dropped & in_both) <= len(in_both) / 2
        and len(dropped & in_either) <= max(len(in_either) / 2, _MOST_LEAKS)
    )
