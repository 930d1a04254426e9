"""What else could explain the evidence, and what the verdict assumes."""

from __future__ import annotations

from annoshift.core.result import Result
from annoshift.questions.diagnose.prose.answer import erasing, may_describe_patients
from annoshift.questions.diagnose.prose.terms import Terms, correction, opposed
from annoshift.util.words import listing

_UNRECORDED = "The cases of {b} may really differ in something that graders see and the inputs don't show."


class _Offset(str):
    """A rival that needs an instrument's offset, which --same-instruments rules out."""


def rivals(result: Result) -> list[str]:
    final = Terms(result.final)
    if opposed(final.result) and result.annotation.status == "detected":
        return ["The two may grade alike and code the result differently, with labels swapped in one table."]
    if final.result.evidence.paired:
        return _of_pairs(final)
    if result.annotation.basis == "reread":
        return _of_rereads(final)
    found = _of_inputs(Terms(result)) if result.reason == "inputs_differ" else []
    if final.result.reason != "inputs_differ":
        found += _of_reason(final) or _of_verdict(final)
    if final.result.evidence.same_instruments:
        found = [rival for rival in found if not isinstance(rival, _Offset)] or [
            _UNRECORDED.format(b=final.b)
        ]
    if result.evidence.inputs is None and final.result.evidence.severity:
        found.append(f"The model behind the score may work differently on the unseen inputs of {final.b}.")
    return found


def _of_verdict(terms: Terms) -> list[str]:
    result, a, b = terms.result, terms.a, terms.b
    if result.verdict == "no_shift":
        return [f"{b} and {a} may still disagree on single cases, in ways that cancel out."]
    if result.verdict == "prevalence":
        return [
            "Grading may differ too, by any amount within the gap's interval.",
            _Offset(
                f"An offset in the measurements of {b}, with graders who follow it, would give the same data."
            ),
        ]
    if result.verdict == "prevalence_and_annotation":
        return [
            _Offset(
                f"A larger change of case mix, partly hidden by an offset in the measurements of {b}, would "
                f"give the same data with no difference in grading. {erasing(terms)}"
            ),
            "Cases picked from the middle of the scale, such as clear cases only, can mimic a gap.",
        ]
    if result.annotation.kind == "noisier":
        return [
            "The labels may be as good, and rest on something that the inputs show less well in one domain.",
            "Some labels may have been joined to the wrong rows.",
        ]
    return [
        _UNRECORDED.format(b=b),
        _Offset(
            f"Another case mix in {b}, exactly hidden by an offset in its measurements, gives the same data."
        ),
    ]


def _of_inputs(terms: Terms) -> list[str]:
    result, found = terms.result, []
    if causes := may_describe_patients(result):
        one = len(causes) == 1
        found.append(
            f"{listing(causes, 5)} predict{'s' * one} the label in both domains, and so may describe the "
            "patients, as age does, and not the measuring. Name such columns with --case-mix."
        )
    if result.harmonised and result.scanner:
        found.append(
            "The images may still differ in a way that the match missed, and that this many cases can't show."
        )
    elif result.harmonised:
        found.append(
            _Offset(
                f"The columns that remain after {correction(result.harmonised)} may hide a smaller offset."
            )
        )
    else:
        found.append(
            f"{terms.b} may have other kinds of patient than {terms.a}, measured in the same way, or like "
            "patients, measured in another way. The inputs can't tell these apart."
        )
        claimed = result.annotation.status == "detected"
        found.append(
            _UNRECORDED.format(b=terms.b) if claimed else "Grading may differ too, within the bounds."
        )
    return found


def _of_reason(terms: Terms) -> list[str]:
    a, b = terms.a, terms.b
    anything = ["Grading, case mix and measuring may each differ, or none of them."]
    return {
        "few_rows": anything,
        "weak_model": anything,
        "score_offset": [
            f"{b} may have another case mix and grade differently too, by amounts that cancel out in the "
            "label shares. That gives exactly the same data, but takes two causes, not one."
        ],
        "labels_or_inputs_noisier": [
            "One domain's graders may be less consistent.",
            "One domain's measurements may be noisier, with graders who are as consistent.",
        ],
        "too_wide": [
            f"{b} and {a} may grade alike.",
            "They may differ by any amount within the gap's interval.",
        ],
        "shares_unexplained": [
            "A modest difference in grading, in case mix or in both may be too small for these cases to show."
        ],
        "gap_without_shares": [
            f"{b} may grade differently, with a case mix that masks it in the label shares.",
            _Offset(f"The measurements of {b} may have an offset, with graders who grade as at {a}."),
        ],
        "gap_with_spread": [
            f"{b} may grade differently.",
            "One domain may have kept mostly clear cases, or mostly borderline ones, which mimics a gap.",
            _Offset("One domain's measurements may be noisier, offset, or on another scale."),
        ],
    }.get(terms.result.reason or "", [])


def _of_pairs(terms: Terms) -> list[str]:
    if terms.result.annotation.status == "detected":
        return [
            "The two may have seen different things: other images of the case, or the case at another time."
        ]
    return ["They may disagree on many single cases, in ways that cancel out. See their agreement."]


def _of_rereads(terms: Terms) -> list[str]:
    if terms.result.annotation.status != "detected":
        return [
            "Grading may differ by any amount within the gap's interval, or on single cases in ways that "
            "cancel out.",
            "A reader who saw or guessed the sites' own labels would hide a gap.",
        ]
    more = f"The graders of {terms.b} may have known more about a case than the re-read showed."
    if terms.result.reread and terms.result.reread.vouched:
        return [f"The reader may be stricter or milder than those who labelled the cases of {terms.a}.", more]
    return [
        "The reader's own threshold may differ between the two sites' cases, as where one site's images look "
        "sharper.",
        more,
        "A site that picked its cases by their labels, as in a case-control sample, has kept its graders' "
        "slips one way, and that counts as a gap.",
    ]


def assumptions(result: Result) -> list[str]:
    terms = Terms(result)
    independent = (
        "Different patients are independent; one patient's rows needn't be."
        if terms.grouped
        else "Each case is another patient. If not, name the patient column with --group."
    )
    if result.evidence.paired:
        return [
            "An equal id means the same case, and these cases are like those that matter to you.",
            independent,
        ]
    relative = f"{terms.a} is the reference, not the truth: a gap doesn't say who is right."
    if result.reread and result.annotation.basis == "reread":
        drawn = "with the stored probabilities" if result.reread.weighted else "at random"
        reader = "The reader's threshold is the same for both sites' cases, and in every batch."
        reader += " One person read both sheets: summaries can't check that." * result.summarised
        return [
            f"The re-read cases were drawn {drawn}, and graded blind.",
            f"The reader grades as {terms.a} does." if result.reread.vouched else reader,
            independent,
            relative,
        ]
    found = [
        f"A case of a given severity has the same inputs in {terms.b} as in {terms.a}"
        + (", after the correction." if result.harmonised else "."),
        "Case mix differs along one direction, such as more severe cases, and not by a missing middle grade.",
        independent,
        relative,
    ]
    if not terms.scale.ordered:
        found[:2] = [f"Each true class has the same inputs in {terms.b} as in {terms.a}."]
    if (allowance := result.final.evidence.allowance) and allowance.size:
        found[0] = found[0].replace("the same inputs", "roughly the same inputs")
    if result.annotation.status == "not_identifiable":
        found = [independent, "Where several readings fit, the verdict is the one with the fewest causes."]
    if result.annotation.status != "not_identifiable":
        found.insert(-2, "What wasn't recorded differs between the two about as much as the inputs do.")
    if result.origin and (result.origin.settings.ignore or result.origin.settings.features):
        found.append("The columns that you left out don't differ either: the bounds can't allow for them.")
    if result.summarised:
        found.append(
            "The inputs differ only in ways that their means, spreads and histograms show. Summaries can't "
            "correct a scanner or drop a column, so the bounds allow for such a difference instead."
        )
    if result.evidence.same_instruments:
        found.append("As you vouched, both measure alike.")
    if declared := [column.name for column in result.columns if column.case_mix]:
        found.append(
            f"As you declared, case mix includes {listing(declared)}, measured alike in both domains."
        )
    return found
