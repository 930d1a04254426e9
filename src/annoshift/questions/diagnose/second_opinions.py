"""Second opinions and a reference standard: read before the models are fitted, and applied after."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.domain import Dataset, Notes, Sample
from annoshift.core.result import FindingResults, ManyResults, Origin, Result
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.models.stack import pooled as pooled_samples
from annoshift.engine.models.stack import stack
from annoshift.questions.diagnose.standard import against_standard
from annoshift.questions.reread.batches import read_ledger
from annoshift.questions.reread.ledger import Ledger
from annoshift.questions.reread.settle import settle
from annoshift.questions.reread.sheets import read_standard
from annoshift.questions.reread.source_table import SourceTable, reopen
from annoshift.util.errors import InputError
from annoshift.util.words import listing


@dataclass(frozen=True, eq=False)
class SecondOpinions:
    """The filled worksheets, and each case's label by the reference standard."""

    samples: Sequence[Sample]
    ledger: Ledger
    truth: Mapping[str, Floats]
    notes: tuple[str, ...]

    @classmethod
    def read(cls, origin: Origin, dataset: Dataset) -> "SecondOpinions":
        reread, standard = origin.settings.reread, origin.settings.standard
        if reread:
            check_rereadable(origin, "--reread")
        notes: Notes = []
        domains = reopen(origin, dataset.samples) if reread or standard else []
        ledger = read_ledger(origin, reread, domains, dataset.scale, notes) if reread else Ledger()
        truth = read_standard(standard, domains, dataset.scale) if standard else {}
        return cls(
            dataset.samples, ledger, truth, tuple(n for n in dict.fromkeys(notes) if isinstance(n, str))
        )

    def applied(self, result: Result) -> Result:
        notes: list[str] = []
        if result.origin and self.ledger.of(result.a.name, result.b.name).batches:
            result, notes = settle(result, self.ledger, same_reader=result.origin.settings.same_reader)
        if self.truth:
            result = replace(result, standard=against_standard(*self._stacked(result)))
        return replace(result, warnings=(*result.warnings, *notes))

    def _stacked(self, result: Result) -> tuple[Rows, Floats]:
        others = [sample for sample in self.samples if sample.name != result.b.name]
        pooled_rest = result.origin and result.origin.pooled
        of_a, (b,) = others if pooled_rest else others[:1], (s for s in self.samples if s not in others)
        # The diagnosis's own units, in which a patient's rows and copies of a row count once.
        both = stack(pooled_samples(of_a, result.a.name), b, paired=False, ordered=True)
        place = np.argsort(both.order)
        rows = Rows(result.scale, both.y[place], both.in_b[place], both.groups[place], result.rules)
        return rows, np.concatenate([self.truth[sample.name] for sample in (*of_a, b)])


def check_rereadable(origin: Origin, what: str) -> None:
    """There must be one team whose scale counts, and cases that it hasn't labelled."""
    if origin.settings.paired:
        raise InputError(
            f"With --paired, both have labelled the same cases, so {what} has nothing to add. If one file is "
            "a regraded sample of the other, compare the two domains' whole tables, and give it as --reread."
        )
    if origin.pooled:
        raise InputError(
            f"Of more than two domains, {what} needs the one whose graders set the scale. Name it with "
            "--reference."
        )


def tables_behind(result: Result, command: str) -> tuple[Origin, SourceTable, SourceTable]:
    """For a command that acts on a diagnosis of two domains: what that was given, and both tables."""
    if isinstance(result, ManyResults):
        raise InputError(
            f"There are several domains to choose from: {listing(result.comparisons, 20)}. Name one with "
            "--for (in Python, pass result.comparisons[NAME])."
        )
    if isinstance(result, FindingResults):
        raise InputError(f"annoshift.{command} takes one label at a time. Pass result.findings[NAME].")
    if not isinstance(result, Result) or result.origin is None:
        raise InputError(f"annoshift.{command} takes the whole result of annoshift.diagnose. Pass that.")
    check_rereadable(result.origin, f"`annoshift {command}`")
    assert result.fitted is not None
    a, b = reopen(result.origin, [result.fitted.a, result.fitted.b])
    return result.origin, a, b
