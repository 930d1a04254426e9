"""What to do next: in a line of the answer, and as commands that run as printed."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from annoshift.core.result import ManyResults, Result
from annoshift.core.rules import critical
from annoshift.report.prose import repeat
from annoshift.report.prose.certainty import tolerated
from annoshift.report.prose.rereads import held_up
from annoshift.report.prose.shortage import shortages
from annoshift.report.prose.terms import (
    Terms,
    comparisons,
    correction,
    fixed,
    in_places,
    names,
    opposed,
    raised,
)
from annoshift.util.words import count, listing

Step = tuple[str, str]  # what to do, and its command if it has one

_FEWEST, _MOST, _ROUND = 100, 1000, 50  # re-reads to suggest
_CHANCE_DISAGREEMENT = 0.2  # like graders differ on this share of the cases without the commonest label
_GRADER_NOISE = 0.4  # or, for a continuous label, the SD of their difference, in SDs of the label
_POWER = (1.96 + 0.84) ** 2  # finds a gap four times in five
_MOST_DOMAINS = 3
_NAME_A_REFERENCE = (
    "name a domain that you trust with --reference, whose graders can then re-read the others' cases"
)


@dataclass(frozen=True)
class _Advice:
    action: str = ""  # short of re-reading
    aligning: bool = False  # `annoshift align` does it
    why_reread: str = ""
    detail: str = ""  # follows the action, where there is room


def next_step(result: Result, *, detailed: bool = True) -> str:
    advice, sentences, runs = _advise(result), [], not _pooled(result)
    if advice.action:
        align = " (`annoshift align`)" * (advice.aligning and runs)
        sentences.append(advice.action + advice.detail * detailed + align)
    if advice.why_reread:
        sentences.append(f"{advice.why_reread}, {_ask(result)}" + " (`annoshift reread`)" * runs)
    return ". ".join([sentences[0], *map(raised, sentences[1:])])


def steps(result: Result) -> list[Step]:
    advice, found = _advise(result), []
    if result.harmonised:
        found.append((f"Use the inputs together only after {correction(result.harmonised, 20)}.", ""))
    if advice.action:
        found.append(
            (
                f"{raised(advice.action)}{advice.detail}.",
                _remedy_command(result, "align") if advice.aligning else "",
            )
        )
    if advice.why_reread:
        text = f"{raised(advice.why_reread)}, {_ask(result)}."
        text += " This draws them, and writes a blind worksheet." * (not _pooled(result))
        found.append((text, reread_command(result)))
    return found


def _pooled(result: Result) -> bool:
    """The other domains together have no graders to ask, and no one scale."""
    return result.origin is not None and result.origin.pooled


def can_align(result: Result) -> bool:
    """Noise can't be undone, and labels that run the other way round are a fault of coding."""
    return (
        result.annotation.kind != "noisier"
        and not result.varies
        and not _miscoded(result.harmonised or result)
    )


def _miscoded(result: Result) -> bool:
    exchanged = result.annotation.exchanged
    return opposed(result) or (
        result.annotation.kind == "different" and any(p[::-1] in exchanged for p in exchanged)
    )


def _advise(result: Result) -> _Advice:
    final = result.harmonised or result
    terms, reread = Terms(replace(final, origin=result.origin)), result.reread
    advice = _for_gap(terms) if final.annotation.status == "detected" else _for_no_gap(terms)
    if result.harmonised and final.verdict == "no_shift":
        advice = _Advice(f"pool only after {correction(final)}, and if {tolerated(terms)}")
    if final.verdict == "no_shift" and result.standard and result.standard.differs:
        advice = _Advice("find out why one is closer to the reference standard, before pooling")
    settled = reread is not None and (reread.outcome != "open" or not _rereads_needed(result))
    settled = settled or held_up(reread)
    if final.evidence.paired or settled or (advice.action and result.b.groups < result.rules.min_class_rows):
        return replace(advice, action=advice.action or _failing_that(final), why_reread="")
    return replace(advice, why_reread="to settle it") if reread else advice


def _failing_that(result: Result) -> str:
    """Where more re-reads would add nothing."""
    if held_up(result.reread):
        return "have the cases that got no grade looked at again, with better images or more information"
    return "compare how the two measure, before pooling" if "acquisition" in result.verdict else "add cases"


def _for_gap(terms: Terms) -> _Advice:
    result = terms.result
    if _miscoded(result):
        return _Advice("check that both code their labels the same way round")
    if result.by and result.varies:
        action = f"agree on {terms.scale.to_agree_on} within {listing(result.by.detected, 3)} before pooling"
        return _Advice(action, detail=", since one correction would not fit every subgroup")
    if result.annotation.kind == "noisier":
        return _Advice("have some cases graded twice within each domain, and compare the readings (--paired)")
    if _tolerable(result):
        return _Advice(f"the labels can be pooled even so, if {tolerated(terms)}")
    action = f"agree on {terms.scale.to_agree_on} before pooling"
    if result.evidence.paired:
        return _Advice(action)
    if _pooled(result):
        return _Advice(action, why_reread="to confirm")
    both = result.verdict == "prevalence_and_annotation"
    action += f", or put the labels on the scale of {terms.a}" + " and reweight for case mix" * both
    return _Advice(action, True, "to confirm the gap and its size" if both else "to confirm")


def _tolerable(result: Result) -> bool:
    """A gap that is shown, but smaller than the user cares about. Boundaries that cancel out never are."""
    bounds, tolerance = result.bounds, result.declared.tolerance
    plain = result.annotation.kind in ("higher", "lower") and not in_places(result)
    return (
        plain and bounds is not None and tolerance is not None and max(-bounds.low, bounds.high) <= tolerance
    )


def _for_no_gap(terms: Terms) -> _Advice:
    result = terms.result
    if result.by and result.by.detected:
        return _Advice(f"before pooling, look into the gap within {listing(result.by.detected, 3)}")
    if result.verdict == "no_shift":
        return _Advice(f"nothing here speaks against pooling, if {tolerated(terms)}")
    if result.verdict == "prevalence":
        reweight = f"reweight {terms.b} to the case mix of {terms.a}"
        if result.undecided:
            return _Advice(
                f"don't pool yet. For one case mix, {reweight}", True, "to settle it", _weights(terms)
            )
        return _Advice(f"pool if {tolerated(terms)}, and {reweight}", True, detail=_weights(terms))
    if result.evidence.paired and result.verdict == "acquisition":
        return _Advice("find out why the same cases have other measurements, before you pool the inputs")
    if result.evidence.paired:
        return _Advice("have both grade more cases")
    if not result.undecided:
        return _Advice(
            f"the labels can be pooled if {tolerated(terms)}, but first compare how the two measure"
        )
    return _Advice(_for_doubt(terms), why_reread="to settle it")


def _for_doubt(terms: Terms) -> str:
    result = terms.result
    if result.reread and result.annotation.basis == "reread":
        return ""
    if result.reason == "few_rows" and terms.scale.unit == "grades":
        return "add cases, or merge grades with --cut"
    if result.reason == "few_rows" and (lacking := shortages(terms)):
        return f"add cases to {names(one.domain for one in lacking)}"
    if result.reason == "weak_model":
        return "add inputs that show severity, or a better model's output (--score)"
    return "add cases" * _more_cases_help(result)


def _more_cases_help(result: Result) -> bool:
    """They shrink the sampling error, but not the allowance for sites that differ."""
    allowance = result.evidence.allowance
    allowed = allowance is not None and allowance.needed
    return result.reason == "few_rows" or (
        result.reason in ("too_wide", "shares_unexplained") and not allowed
    )


def _weights(terms: Terms) -> str:
    """The mean weight of each label."""
    labels = terms.result.evidence.labels
    ratios = [labels.a[level].value / share.value for level, share in labels.b.items() if share.value]
    if len(ratios) < 2 or not labels.differ:
        return ""
    if terms.scale.yes_no:
        return (
            f": cases called {terms.positive} by {fixed(ratios[1], 2)}, and the rest by {fixed(ratios[0], 2)}"
        )
    return f": by {fixed(min(ratios), 2)} to {fixed(max(ratios), 2)}, depending on the label"


def _ask(result: Result) -> str:
    if _pooled(result):
        return _NAME_A_REFERENCE
    terms, cases = Terms(result), count(_rereads_needed(result), "more case" if result.reread else "case")
    ask = f"have {terms.a} re-read {cases} of {terms.b}"
    if (needed := rereads_to_settle(result)) is None:
        return ask
    if needed <= _rereads_needed(result):
        return f"{ask}, which will probably do"
    return f"{ask}, though it may take about {needed:,}"


def rereads_to_settle(result: Result) -> int | None:
    """How many more re-reads would probably settle an undecided result; unknown if some got no grade."""
    if not result.undecided or result.evidence.paired or (result.reread and result.reread.ungradable):
        return None
    return _rereads_wanted(result)


def _rereads_needed(result: Result) -> int:
    """How many to suggest for one batch."""
    return min(_rereads_wanted(result), _MOST)


def _rereads_done(result: Result) -> int:
    return len(set(result.reread.rows.tolist())) if result.reread else 0


def _rereads_wanted(result: Result) -> int:
    """Enough to find, four times in five, the gap that the data suggests or else the least that matters.

    As many also rule that gap out, if the graders differ by chance alone.
    """
    final = result.harmonised or result
    gap, labels, wanted = final.evidence.gap, final.evidence.labels, 0.0
    if gap is not None:
        size = abs(gap.forward + gap.reverse) / 2 if gap.found or gap.withheld else 0.0
        size = max(size, gap.tolerance) if result.undecided or not size else size
        if labels.b:
            variance = size + _CHANCE_DISAGREEMENT * (1 - max(share.value for share in labels.b.values()))
        else:
            variance = (_GRADER_NOISE * _label_sd(final)) ** 2
        wanted = _POWER * variance / size**2 if size else _MOST
    rounded = max(_ROUND * math.ceil((wanted - _rereads_done(result)) / _ROUND), _FEWEST)
    return min(rounded, max(result.b.rows - _rereads_done(result), 0))


def _label_sd(result: Result) -> float:
    mean = result.evidence.labels.mean_b
    assert mean is not None
    return (mean.high - mean.value) / critical(result.confidence_level) * math.sqrt(result.b.groups)


def reread_command(result: Result) -> str:
    return _remedy_command(result, "reread", cases=_rereads_needed(result))


def _remedy_command(result: Result, verb: str, **more: Any) -> str:
    """For the shell where the data came from files, and else for Python."""
    origin = result.origin
    if origin is None or origin.pooled or origin.settings.weights:
        return ""
    if origin.files:
        chosen = {"for": result.b.name} if origin.many else {}
        return repeat.command({**origin.settings.recorded, **chosen, **more}, origin.files, verb)
    subject = f"result.comparisons[{result.b.name!r}]" if origin.many else "result"
    return f"annoshift.{verb}({', '.join([subject, *(f'{name}={value}' for name, value in more.items())])})"


def diagnose_command(result: Result, **changes: Any) -> str:
    origin = result.origin
    assert origin is not None
    settings = {**origin.settings.recorded, **changes}
    return repeat.command(settings, origin.files) if origin.files else repeat.call(settings, many=origin.many)


def next_step_of_many(result: ManyResults) -> str:
    ones = comparisons(result).values()
    found = [one for one in ones if one.annotation.status == "detected"]
    if len(found) > 1 and result.reference is None:
        return (
            "one odd domain makes the others look odd too, so name a domain that you trust with --reference"
        )
    if found := [one for one in found if not _tolerable(one.harmonised or one)]:
        odd = names(Terms(one).b for one in found)
        return f"agree with {odd} on {found[0].scale.to_agree_on} before pooling"
    if not any(one.undecided for one in ones):
        widest = max(ones, key=lambda one: max(map(abs, one.bounds or (0,))))
        if all(one.verdict == "no_shift" for one in ones):
            return f"nothing here speaks against pooling, if {tolerated(Terms(widest))}"
        return f"the labels can be pooled if {tolerated(Terms(widest))}, but allow for the other differences"
    if any(one.evidence.paired for one in ones):
        return "have more cases graded by all"
    if all(one.verdict == "no_shift" or _more_cases_help(one) for one in ones):
        return "add cases, or merge small domains"
    if result.reference is None:
        return _NAME_A_REFERENCE
    if unsettled := [Terms(one).b for one in ones if _advise(one).why_reread]:
        return (
            f"to settle it, have {Terms(next(iter(ones))).a} re-read cases of {names(unsettled)} "
            "(`annoshift reread`)"
        )
    return "don't pool yet: the bounds don't rule out a gap that matters"


def steps_of_many(result: ManyResults) -> list[Step]:
    """For the few domains that most need it."""
    ranked = sorted(
        comparisons(result).values(),
        key=lambda one: ("detected", "not_identifiable", "not_detected").index(one.annotation.status),
    )
    each = [
        [(f"{Terms(one).b}: {text}", command) for text, command in steps(one) if command] for one in ranked
    ]
    return [step for own in list(filter(None, each))[:_MOST_DOMAINS] for step in own]
