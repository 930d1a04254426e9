"""What to do next: in a line of the answer, and as commands that run as printed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from annoshift.core.rereaders import FIRST_BATCH
from annoshift.core.result import FindingResults, ManyResults, Result
from annoshift.questions.diagnose.prose.certainty import tolerated
from annoshift.questions.diagnose.prose.rereads import held_up
from annoshift.questions.diagnose.prose.shortage import shortages
from annoshift.questions.diagnose.prose.terms import Terms, comparisons, correction, in_places, opposed
from annoshift.questions.pool.command import HowToTrain
from annoshift.questions.reread.equating.measure import rereads_for
from annoshift.report import repeat
from annoshift.report.model import Step
from annoshift.report.terms import fixed, names, raised
from annoshift.util.words import count, listing

_MOST_ON_PAGE = 1000
_UNLIKELY = 1 / 3  # a chance of settling it
_MOST_DOMAINS = 3
_NAME_A_REFERENCE = (
    "name a domain that you trust with --reference, against which re-reads can measure the others"
)
_TO_TRAIN = "to train on both, try the recipes on these data"
_AT_HOME = (
    " Each site draws half of them at home, with its own FILE and the flags that it summarised with. That "
    "prints how to send the totals once the sheet is graded."
)
NO_ID = (
    " In place of COLUMN, name the one by which a case is looked up; or give --show with those to grade from."
)


@dataclass(frozen=True)
class _Advice:
    action: str = ""  # short of re-reading
    aligning: bool = False  # `annoshift align` does it
    why_reread: str = ""
    detail: str = ""  # follows the action, where there is room
    pooling: bool = False  # it comes to using both sites' labels, which `annoshift pool` tries out


def next_step(result: Result, *, detailed: bool = True) -> str:
    advice, sentences, runs = _advise(result), [], not _pooled(result)
    if advice.action:
        align = " (`annoshift align`)" * (advice.aligning and runs and not result.summarised)
        sentences.append(advice.action + advice.detail * detailed + align)
    if advice.why_reread:
        sentences.append(f"{advice.why_reread}, {_ask(result)}" + _drawn_by(result) * runs)
    elif advice.pooling and _pool_command(result):
        sentences.append(f"{_TO_TRAIN} (`annoshift pool`)")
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
        drawing = _AT_HOME if result.summarised else " This draws them, and writes a blind worksheet."
        text += drawing * (not _pooled(result))
        text += NO_ID * _lacks_id(result)
        found.append((text, reread_command(result)))
    elif advice.pooling and (command := _pool_command(result)):
        found.append((f"{raised(_TO_TRAIN)}.", command))
    return found


def _pool_command(result: Result) -> str:
    """Empty where there are no inputs to train on, or `pool` would take the data in another sense."""
    origin = result.origin
    if origin is None or origin.pooled or result.evidence.inputs is None:
        return ""
    if origin.settings.weights or origin.settings.standard_column:
        return ""
    taken = HowToTrain.options()
    settings = {name: value for name, value in origin.settings.recorded.items() if name in taken}
    if origin.files:
        return repeat.command(settings, origin.files, "pool")
    return repeat.call(settings, "pool", many=origin.many)


def _drawn_by(result: Result) -> str:
    return " (`annoshift summarise`, with --draw)" if result.summarised else " (`annoshift reread`)"


def _pooled(result: Result) -> bool:
    """The other domains together have no graders to ask, and no one scale."""
    return result.origin is not None and result.origin.pooled


def can_align(result: Result) -> bool:
    """Noise can't be undone, and labels that run the other way round are a fault of coding."""
    return result.annotation.kind != "noisier" and not result.varies and not _miscoded(result.final)


def _miscoded(result: Result) -> bool:
    exchanged = result.annotation.exchanged
    return opposed(result) or (
        result.annotation.kind == "different" and any(p[::-1] in exchanged for p in exchanged)
    )


def _advise(result: Result) -> _Advice:
    final = result.final
    terms, reread = Terms(replace(final, origin=result.origin)), result.reread
    advice = _for_gap(terms) if final.annotation.status == "detected" else _for_no_gap(terms)
    if result.harmonised and final.verdict == "no_shift":
        advice = _Advice(f"pool only after {correction(final)}, and if {tolerated(terms)}", pooling=True)
    if final.verdict == "no_shift" and result.standard and result.standard.differs:
        advice = _Advice("find out why one is closer to the reference standard, before pooling")
    settled = reread is not None and (reread.next is None or held_up(reread))
    if final.evidence.paired or settled or (advice.action and result.b.groups < result.rules.min_class_rows):
        return replace(advice, action=advice.action or _failing_that(final), why_reread="")
    if reread is None or (final.verdict == "no_shift" and not final.undecided):
        return advice
    if reread.next and reread.next.chance is not None and reread.next.chance < _UNLIKELY and reread.direct:
        largest = terms.amount(max(-reread.direct.low, reread.direct.high), signed=False)
        action = (
            f"the cases that are left are unlikely to settle it, so decide whether a gap of up to {largest} "
            f"{terms.unit} matters (--tolerance)"
        )
        return _Advice(action, why_reread="to try even so")
    return _Advice(why_reread="to settle it")


def _failing_that(result: Result) -> str:
    """Where more re-reads would add nothing."""
    if held_up(result.reread):
        return "have the cases that got no grade looked at again, with better images or more information"
    return "compare how the two measure, before pooling" if "acquisition" in result.verdict else "add cases"


def _for_gap(terms: Terms) -> _Advice:
    result = terms.result
    if _miscoded(result):
        return _Advice("check that both code their labels the same way round")
    if not (result.measured or result.annotation.kind == "noisier" or _tolerable(result)):
        return _Advice(why_reread="to measure it before you act on it")
    if result.by and result.varies:
        action = f"agree on {terms.scale.to_agree_on} within {listing(result.by.detected, 3)} before pooling"
        return _Advice(action, detail=", since one correction would not fit every subgroup")
    if result.annotation.kind == "noisier":
        return _Advice("have some cases graded twice within each domain, and compare the readings (--paired)")
    if _tolerable(result):
        return _Advice(f"the labels can be pooled even so, if {tolerated(terms)}", pooling=True)
    action = f"agree on {terms.scale.to_agree_on} before pooling"
    if result.evidence.paired:
        return _Advice(action, pooling=True)
    both = result.verdict == "prevalence_and_annotation"
    action += f", or put the labels on the scale of {terms.a}" + " and reweight for case mix" * both
    return _Advice(action, True, pooling=True)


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
        return _Advice(f"nothing here speaks against pooling, if {tolerated(terms)}", pooling=True)
    if result.verdict == "prevalence":
        reweight = f"reweight {terms.b} to the case mix of {terms.a}"
        if result.undecided:
            return _Advice(
                f"don't pool yet. For one case mix, {reweight}", True, "to settle it", _weights(terms)
            )
        return _Advice(
            f"pool if {tolerated(terms)}, and {reweight}", True, detail=_weights(terms), pooling=True
        )
    if result.evidence.paired and result.verdict == "acquisition":
        return _Advice("find out why the same cases have other measurements, before you pool the inputs")
    if result.evidence.paired:
        return _Advice("have both grade more cases")
    if not result.undecided:
        return _Advice(
            f"the labels can be pooled if {tolerated(terms)}, but first compare how the two measure",
            pooling=True,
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
    terms, reread, cases = Terms(result), result.reread, batch_size(result)
    if reread is None or reread.next is None:
        if _vouched(result):
            return f"have {terms.a} re-read {count(cases, 'case')} of {terms.b}"
        both = "periods" if result.origin and result.origin.settings.at else "sites"
        return f"have one reader grade {count(cases, 'case')} of the two {both}, blind"
    ask = f"have the same reader{'s' * bool(reread.readers)} read about {cases:,} more"
    if (chance := reread.next.chance) is None:
        return ask
    if reread.next.enough_left:
        return f"{ask}, which will probably do"
    return f"{ask}, with a chance of about {round(100 * chance / 5) * 5}% that this does"


def _vouched(result: Result) -> bool:
    return result.origin is not None and result.origin.settings.same_reader


def batch_size(result: Result) -> int:
    """How many cases to draw next."""
    if result.reread and result.reread.next:
        return result.reread.next.cases
    return min(FIRST_BATCH, result.b.rows + result.a.rows * (not _vouched(result)))


def rereads_to_settle(result: Result) -> int | None:
    """How many more re-reads would probably settle it; None if it is settled, or they probably wouldn't."""
    if (reread := result.reread) and reread.direct:
        likely = reread.next and (reread.next.chance or 0) >= _UNLIKELY and not held_up(reread)
        return batch_size(result) if likely else None
    final = result.final
    if not result.undecided or result.evidence.paired:
        return None
    return rereads_for(final.evidence, result.a.rows, result.b.rows, controlled=not _vouched(result))


def _lacks_id(result: Result) -> bool:
    """Whether `reread` must be told what the reader is to go by."""
    origin, fitted, reread = result.origin, result.fitted, result.reread
    if origin is None or origin.pooled or fitted is None or (reread and reread.ledger.batches[-1].shown):
        return False
    named = fitted.b.ids is not None or fitted.b.pictures is not None
    return not (named or origin.settings.text or origin.settings.same_reader)


def reread_command(result: Result, settings: Mapping[str, Any] | None = None, cases: int = 0) -> str:
    """`settings` are those of a run on several findings, of which `result` is one."""
    cases, origin = cases or batch_size(result), result.origin
    if result.summarised:
        name = f"sheet-{result.reread.looks + 1}.csv" if result.reread else "sheet.csv"
        return f"annoshift summarise FILE --label COLUMN --id COLUMN --draw {name} --cases {cases // 2}"
    paged = result.fitted is not None and result.fitted.b.pictures is not None
    more: dict[str, Any] = {"cases": min(cases, _MOST_ON_PAGE) if paged else cases}
    if origin and _lacks_id(result):
        more |= {"id": "COLUMN"} if origin.files else {"show": ["COLUMN"]}
    return _remedy_command(result, "reread", settings, **more)


def trusting_command(result: Result) -> str:
    """`align` on a gap that is only suggested."""
    if result.origin and result.origin.files:
        return f"{_remedy_command(result, 'align')} --trust-model"
    return _remedy_command(result, "align", trust_model=True)


def _remedy_command(result: Result, verb: str, settings: Mapping[str, Any] | None = None, **more: Any) -> str:
    """For the shell where the data came from files, and else for Python."""
    origin = result.origin
    if origin is None or origin.pooled or (verb == "align" and origin.settings.weights):
        return ""
    if origin.files:
        chosen = {"for": result.b.name} if origin.many else {}
        return repeat.command(
            {**(settings or origin.settings.recorded), **chosen, **more}, origin.files, verb
        )
    subject = f"result.comparisons[{result.b.name!r}]" if origin.many else "result"
    return f"annoshift.{verb}({', '.join([subject, *(f'{name}={value}' for name, value in more.items())])})"


def _to_reread(result: FindingResults) -> Result | None:
    """Of the findings that are neither measured nor settled, the one that needs most re-reads."""
    each = [one for one in result.findings.values() if _advise(one).why_reread]
    likely = [one for one in each if not one.reread or rereads_to_settle(one)]
    return max(likely, key=batch_size, default=None)


def ask_for_findings(result: FindingResults) -> str:
    if (one := _to_reread(result)) is None:
        return ""
    return f"to measure the gaps, {_ask(one)} (`annoshift reread`). One sheet has a column for each finding"


def steps_of_findings(result: FindingResults) -> list[Step]:
    if (one := _to_reread(result)) is None:
        return []
    text = f"To measure the gaps, {_ask(one)}.{NO_ID * _lacks_id(one)}"
    return [(text, reread_command(one, result.settings))]


def diagnose_command(result: Result, settings: Mapping[str, Any]) -> str:
    origin = result.origin
    assert origin is not None
    return repeat.command(settings, origin.files) if origin.files else repeat.call(settings, many=origin.many)


def next_step_of_many(result: ManyResults) -> str:
    ones = comparisons(result).values()
    training = ". To train on all, try `annoshift pool`" * bool(_pool_command(next(iter(ones))))
    found = [one for one in ones if one.annotation.status == "detected"]
    if len(found) > 1 and result.reference is None:
        return (
            "one odd domain makes the others look odd too, so name a domain that you trust with --reference"
        )
    if found := [one for one in found if not _tolerable(one.final)]:
        odd = names(Terms(one).b for one in found)
        if not all(one.measured for one in found):
            ask = _NAME_A_REFERENCE if result.reference is None else "have a reader grade cases of both sites"
            return f"to measure the gap of {odd}, {ask}" + _drawn_by(found[0]) * bool(result.reference)
        return f"agree with {odd} on {found[0].scale.to_agree_on} before pooling{training}"
    if not any(one.undecided for one in ones):
        widest = max(ones, key=lambda one: max(map(abs, one.bounds or (0,))))
        if all(one.verdict == "no_shift" for one in ones):
            return f"nothing here speaks against pooling, if {tolerated(Terms(widest))}{training}"
        condition = tolerated(Terms(widest))
        return f"the labels can be pooled if {condition}, but allow for the other differences{training}"
    if any(one.evidence.paired for one in ones):
        return "have more cases graded by all"
    if all(one.verdict == "no_shift" or _more_cases_help(one) for one in ones):
        return "add cases, or merge small domains"
    if result.reference is None:
        return _NAME_A_REFERENCE
    if unsettled := [Terms(one).b for one in ones if _advise(one).why_reread]:
        return (
            f"to settle it, have a reader grade cases of {names(unsettled)} and of "
            f"{Terms(next(iter(ones))).a}{_drawn_by(next(iter(ones)))}"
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
    found = [step for own in list(filter(None, each))[:_MOST_DOMAINS] for step in own]
    training = _pool_command(ranked[0])  # one command takes all the domains
    listed = [(text, command) for text, command in found if command != training]
    return listed + [("To train on all of them, try the recipes on these data.", training)] * (
        listed != found
    )
