"""What to do next: in a line of the answer, and as commands that run as printed."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from annoshift.read.options import Options
from annoshift.read.words import count, name_key
from annoshift.report import repeat
from annoshift.report.terms import Terms, correction, fixed, names, opposed
from annoshift.result import Comparisons, Diagnosis
from annoshift.rules import Rules

Step = tuple[str, str]  # what to do, and its command if it has one

_FEWEST, _MOST, _ROUND = 100, 1000, 50  # re-reads to suggest
_CHANCE_DISAGREEMENT = 0.1  # the share of cases on which like graders are taken to differ
_POWER = (1.96 + 0.84) ** 2  # finds a gap four times in five
_MOST_DOMAINS = 3


@dataclass(frozen=True)
class _Advice:
    action: str = ""  # short of re-reading
    aligning: bool = False  # `annoshift align` does it
    why_reread: str = ""


def next_step(result: Diagnosis) -> str:
    advice, sentences = _advise(result), []
    if advice.action:
        sentences.append(advice.action + " (`annoshift align`)" * advice.aligning)
    if advice.why_reread:
        sentences.append(f"{advice.why_reread}, {_ask(result)} (`annoshift reread`)")
    return ". ".join([sentences[0], *map(_raised, sentences[1:])])


def steps(result: Diagnosis) -> list[Step]:
    advice, found = _advise(result), []
    if result.harmonised:
        found.append((f"Pool the inputs only after {correction(result.harmonised, 20)}.", _corrected(result)))
    if advice.action and not (result.harmonised and result.harmonised.verdict == "no_shift"):
        found.append(
            (f"{_raised(advice.action)}.", _remedy_command(result, "align") if advice.aligning else "")
        )
    if advice.why_reread:
        text = f"{_raised(advice.why_reread)}, {_ask(result)}. This draws them, and writes a blind worksheet."
        found.append((text, reread_command(result)))
    return found


def _raised(text: str) -> str:
    return text[0].upper() + text[1:]


def can_align(result: Diagnosis) -> bool:
    """Noise can't be undone, and labels that run the other way round are a fault of coding."""
    return result.annotation.kind != "noisier" and not _miscoded(result.harmonised or result)


def _miscoded(result: Diagnosis) -> bool:
    exchanged = result.annotation.exchanged
    return opposed(result) or (
        result.annotation.kind == "different" and any(p[::-1] in exchanged for p in exchanged)
    )


def _advise(result: Diagnosis) -> _Advice:
    final = result.harmonised or result
    terms, reread = Terms(final), result.reread
    advice = _for_gap(terms) if final.annotation.status == "detected" else _for_no_gap(terms)
    if result.harmonised and final.verdict == "no_shift":
        advice = _Advice(f"pool only after {correction(final)}")
    if final.verdict == "no_shift" and result.standard and result.standard.differs:
        advice = _Advice("find out why one is closer to the reference standard, before pooling")
    settled = reread is not None and (reread.outcome != "open" or not _rereads_needed(result))
    if final.evidence.paired or settled or (advice.action and result.b.groups < Rules().min_class_rows):
        return _Advice(advice.action or _failing_that(final), advice.aligning)
    return _Advice(advice.action, advice.aligning, "to settle it" if reread else advice.why_reread)


def _failing_that(result: Diagnosis) -> str:
    """Where more re-reads would add nothing."""
    return "compare how the two measure, before pooling" if "acquisition" in result.verdict else "add cases"


def _for_gap(terms: Terms) -> _Advice:
    result = terms.result
    if _miscoded(result):
        return _Advice("check that both code their labels the same way round")
    if result.annotation.kind == "noisier":
        return _Advice("have some cases graded twice within each domain, and compare the readings (--paired)")
    action = f"agree on {_to_agree_on(terms)} before pooling"
    if result.evidence.paired:
        return _Advice(action)
    both = result.verdict == "prevalence_and_annotation"
    action += f", or put the labels on the scale of {terms.a}" + " and reweight for case mix" * both
    return _Advice(action, True, "to confirm the gap and its size" if both else "to confirm")


def _for_no_gap(terms: Terms) -> _Advice:
    result = terms.result
    if result.verdict == "no_shift":
        return _Advice("nothing here speaks against pooling")
    if result.verdict == "prevalence":
        return _Advice(
            f"reweight {terms.b} to the case mix of {terms.a}{_weights(terms)}", True, "to narrow the gap"
        )
    if result.evidence.paired and result.verdict == "acquisition":
        return _Advice("find out why the same cases have other measurements, before you pool the inputs")
    if result.evidence.paired:
        return _Advice("have both grade more cases")
    return _Advice(_for_doubt(terms), why_reread="to settle it")


def _for_doubt(terms: Terms) -> str:
    result = terms.result
    if result.reread and result.annotation.basis == "reread":
        return "the labels can be pooled, but first compare how the two measure" * result.reread.narrow
    if result.reason == "few_rows" and terms.kind == "grades":
        return "add cases, or merge grades with --cut"
    if result.reason == "weak_model":
        return "add inputs that show severity, or a better model's output (--score)"
    return "add cases" if result.reason in ("few_rows", "too_wide", "shares_unexplained") else ""


def _to_agree_on(terms: Terms) -> str:
    return {"classes": "what each class means", "continuous": "one scale"}.get(
        terms.kind, "the borderline cases"
    )


def _weights(terms: Terms) -> str:
    """The mean weight of each label."""
    labels = terms.result.evidence.labels
    ratios = [labels.a[level].value / share.value for level, share in labels.b.items() if share.value]
    if len(ratios) < 2 or not labels.differ:
        return ""
    if terms.kind == "binary":
        return (
            f": cases called {terms.positive} by {fixed(ratios[1], 2)}, and the rest by {fixed(ratios[0], 2)}"
        )
    return f": by {fixed(min(ratios), 2)} to {fixed(max(ratios), 2)}, depending on the label"


def _ask(result: Diagnosis) -> str:
    terms, cases = Terms(result), count(_rereads_needed(result), "more case" if result.reread else "case")
    return f"have {terms.a} re-read {cases} of {terms.b}"


def _rereads_needed(result: Diagnosis) -> int:
    """Enough to find the gap that the data suggests, or failing one, any that matters."""
    final = result.harmonised or result
    gap, labels = final.evidence.gap, final.evidence.labels
    suggested = gap is not None and gap.found and final.reason != "inputs_differ"
    size = abs(gap.forward + gap.reverse) / 2 if gap and suggested else 0.0
    if not size and labels.a:
        size = min(1 - max(share.value for share in side.values()) for side in (labels.a, labels.b)) / 2
    wanted = _POWER * (size + _CHANCE_DISAGREEMENT) / size**2 if size and labels.a else _FEWEST
    done = len(set(result.reread.rows.tolist())) if result.reread else 0
    wanted = min(max(_ROUND * math.ceil((wanted - done) / _ROUND), _FEWEST), _MOST)
    return min(wanted, result.b.rows - done)


def reread_command(result: Diagnosis) -> str:
    return _remedy_command(result, "reread", cases=_rereads_needed(result))


def _remedy_command(result: Diagnosis, verb: str, **more: Any) -> str:
    """For the shell where the data came from files, and else for Python."""
    origin = result.origin
    if origin is None or (origin.many and "reference" not in origin.settings):
        return ""
    if origin.files:
        chosen = {"for": result.b.name} if origin.many else {}
        return repeat.command({**origin.settings, **chosen, **more}, origin.files, verb)
    subject = f"result.comparisons[{result.b.name!r}]" if origin.many else "result"
    return f"annoshift.{verb}({', '.join([subject, *(f'{name}={value}' for name, value in more.items())])})"


def diagnose_command(result: Diagnosis, **changes: Any) -> str:
    origin = result.origin
    assert origin is not None
    settings = {**origin.settings, **changes}
    return repeat.command(settings, origin.files) if origin.files else repeat.call(settings, many=origin.many)


def _corrected(result: Diagnosis) -> str:
    """The diagnosis without the columns that the correction dropped."""
    done = result.harmonised and result.harmonised.correction
    if result.origin is None or not done or not done.dropped or done.blanked:
        return ""
    given = Options.of(result.origin.reading)
    if not given.features:
        return diagnose_command(result, ignore=[*given.ignore, *done.dropped])
    dropped = set(map(name_key, done.dropped))
    return diagnose_command(
        result, features=[name for name in given.features if name_key(name) not in dropped]
    )


def next_step_of_many(result: Comparisons) -> str:
    ones = result.comparisons.values()
    found = [one for one in ones if one.annotation.status == "detected"]
    if len(found) > 1 and result.reference is None:
        return (
            "one odd domain makes the others look odd too, so name a domain that you trust with --reference"
        )
    if found:
        odd = names(Terms(one).b for one in found)
        return f"agree with {odd} on {_to_agree_on(Terms(found[0]))} before pooling"
    if all(one.verdict == "no_shift" for one in ones):
        return "nothing here speaks against pooling"
    if any(one.evidence.paired for one in ones):
        return "have more cases graded by all"
    if all(one.verdict == "no_shift" or one.reason in ("few_rows", "too_wide") for one in ones):
        return "add cases, or merge small domains"
    if result.reference is None:
        return (
            "name a domain that you trust with --reference, whose graders can then re-read the others' cases"
        )
    if unsettled := [Terms(one).b for one in ones if _advise(one).why_reread]:
        return (
            f"to settle it, have {Terms(next(iter(ones))).a} re-read cases of {names(unsettled)} "
            "(`annoshift reread`)"
        )
    return "allow for the differences in case mix or measuring when you pool"


def steps_of_many(result: Comparisons) -> list[Step]:
    """For the few domains that most need it."""
    ranked = sorted(
        result.comparisons.values(),
        key=lambda one: ("detected", "not_identifiable", "not_detected").index(one.annotation.status),
    )
    each = [
        [(f"{Terms(one).b}: {text}", command) for text, command in steps(one) if command] for one in ranked
    ]
    return [step for own in list(filter(None, each))[:_MOST_DOMAINS] for step in own]
