"""Results as users get them: the records of `core.result`, which can also show themselves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from annoshift.core.result import FindingResults, ManyResults, Result
from annoshift.questions.diagnose.report import ManyDomains, SeveralFindings, TwoDomains
from annoshift.report.views import Views


@dataclass(frozen=True)
class Diagnosis(Views, Result):
    """Why two domains differ, with the evidence. `diagnose` returns it, and printing it gives the answer.

    Attributes
    ----------
    verdict : str
        Such as "annotation", "prevalence" or "inconclusive"; docs/verdicts.md explains each.
    bounds : (low, high) or None
        The interval for the labelling gap, B minus A, whatever the verdict.
    annotation
        The last word on grading, with its `status`, `kind`, `low`, `high` and `unit`.
    undecided : bool
        No difference in grading is shown, and one above `tolerance` isn't ruled out.
    subgroups : mapping
        With `by`, a `Diagnosis` under each subgroup's name.
    harmonised : Diagnosis or None
        The diagnosis repeated after a correction of the inputs.
    warnings, guesses : tuple
        What to check in the data, and what reading it assumed.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> north, south = tables().values()
    >>> result = annoshift.diagnose(north, south, label="grade", group="patient")
    >>> result.annotation.status, result.annotation.unit
    ('detected', 'grades')
    >>> result.to_dict()["bounds"]["low"] == result.bounds.low
    True
    """

    harmonised: Diagnosis | None = field(default=None, repr=False)

    def _report(self) -> TwoDomains:
        return TwoDomains(self)

    @classmethod
    def _of(cls, result: Result) -> Diagnosis:
        by = result.by and replace(
            result.by, each={name: cls._of(one) for name, one in result.by.each.items()}
        )
        return cls(
            **vars(replace(result, harmonised=result.harmonised and cls._of(result.harmonised), by=by))
        )


@dataclass(frozen=True)
class Comparisons(Views, ManyResults):
    """More than two domains. Each comparison's confidence level is raised for their number.

    Attributes
    ----------
    reference : str or None
        The domain that the others are set against. If None, each is set against the rest, pooled.
    comparisons : mapping
        A `Diagnosis` under each domain's name.
    warnings, guesses : tuple
        What to check in the data, and what reading it assumed.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> sites = tables() | {"East": tables(seed=1)["North"]}
    >>> result = annoshift.diagnose(sites, label="grade", ignore="patient", reference="North")
    >>> {name: one.annotation.status for name, one in result.comparisons.items()}
    {'South': 'detected', 'East': 'not_detected'}
    """

    comparisons: Mapping[str, Diagnosis]

    def _report(self) -> ManyDomains:
        return ManyDomains(self)

    @classmethod
    def _of(cls, result: ManyResults) -> Comparisons:
        each = {name: Diagnosis._of(one) for name, one in result.comparisons.items()}
        return cls(**vars(replace(result, comparisons=each)))


@dataclass(frozen=True)
class Findings(Views, FindingResults):
    """Two domains, compared on several labels. Each one's confidence level is raised for their number.

    Attributes
    ----------
    findings : mapping
        A `Diagnosis` under each finding's name, which `reread` and `align` can take.
    warnings, guesses : tuple
        What to check in the data, and what reading it assumed. A finding's own warnings are with it.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> sites = {name: t.assign(mild=t["grade"] >= 2, severe=t["grade"] >= 3) for name, t in tables().items()}
    >>> result = annoshift.diagnose(sites, findings="mild,severe", ignore="grade", group="patient")
    >>> {name: one.annotation.status for name, one in result.findings.items()}
    {'mild': 'detected', 'severe': 'not_detected'}
    """

    findings: Mapping[str, Diagnosis]

    def _report(self) -> SeveralFindings:
        return SeveralFindings(self)

    @classmethod
    def _of(cls, result: FindingResults) -> Findings:
        each = {name: Diagnosis._of(one) for name, one in result.findings.items()}
        return cls(**vars(replace(result, findings=each)))
