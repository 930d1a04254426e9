"""The answer for several findings."""

from __future__ import annotations

from annoshift.core.result import FindingResults
from annoshift.questions.diagnose.prose import side_by_side
from annoshift.questions.diagnose.prose.advice import ask_for_findings
from annoshift.questions.diagnose.prose.certainty import SUGGESTED
from annoshift.questions.diagnose.prose.tables import ranges
from annoshift.questions.diagnose.prose.terms import Terms
from annoshift.report.model import Brief, Table
from annoshift.report.terms import joined, raised
from annoshift.util.version import VERSION
from annoshift.util.words import count, listing

_MOST_IN_METHODS = 20


def brief(result: FindingResults) -> Brief:
    each, order = result.findings, side_by_side.ranked(result.findings)
    first, total = Terms(each[order[0]]), count(len(each), "finding")
    found = [name for name in order if each[name].annotation.status == "detected"]
    unknown = [name for name in order if each[name].undecided]
    alike = [name for name in order if name not in (*found, *unknown)]
    modelled = not all(each[name].measured for name in found or order)
    if found:
        what = f"{'The model suggests that ' * modelled}{first.b} grades differently from {first.a} on "
        what += f"{len(found)} of {total}: {listing(found, 4)}."
        action = f"Agree on the borderline cases of {listing(found, 3)} before pooling."
    elif unknown:
        which = listing(unknown, 3) if alike else f"any of {total}"
        what = f"These data can't tell whether {first.b} grades {which} differently from {first.a}."
        action = f"Don't pool {listing(unknown, 3)} yet." if alike else "Don't pool yet."
    else:
        what = f"{'The model suggests that ' * modelled}{first.b} and {first.a} grade each finding alike."
        action = "The labels can be pooled, if gaps within their bounds are acceptable."
    if ask := ask_for_findings(result):
        action = f"{raised(ask)}." if modelled and found else f"{action} {raised(ask)}."
    known = [name for name in found or order if each[name].bounds]
    certainty = [
        SUGGESTED * bool(found and modelled),
        f"Any gap is {first.small} for {listing(alike, 3)}." * bool(alike),
        f"These data can't tell for {listing(unknown, 3)}." * bool(found and unknown),
        f"The ranges are {ranges(each.values())}, widened to allow for {total}.",
    ]
    kind = "suggested" if found and modelled else "labelling"
    size = f"The {kind} gap is {side_by_side.gaps(each, known, 3)}." if known else "No size can be given."
    return Brief(what, size, joined(*certainty), action)


def overview(result: FindingResults) -> Table:
    terms = Terms(next(iter(result.findings.values())))
    return side_by_side.table(f"Each finding: {terms.b} against {terms.a}", "finding", result.findings)


def methods(result: FindingResults) -> str:
    each, terms = result.findings, Terms(next(iter(result.findings.values())))
    known = [name for name in side_by_side.ranked(each) if each[name].bounds]
    sizes = f" The gap was {side_by_side.gaps(each, known, _MOST_IN_METHODS)}." * bool(known)
    return (
        f"Labels were compared with annoshift {VERSION}, which builds on Ianatchkova (TU Delft, 2026). For "
        f"each of {count(len(each), 'finding')}, the labelling gap is the labels of {terms.b} minus those "
        f"that {terms.a} would give to the same cases. No finding was an input for another, and the ranges "
        f"are {ranges(each.values())}, widened by Bonferroni's correction. "
        f"{brief(result).what}{sizes} The random seed was {result.settings.get('seed', 0)}."
    )
