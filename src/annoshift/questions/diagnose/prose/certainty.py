"""The bounds in words: what they rule out, what they allow for, and what could overturn them."""

from __future__ import annotations

from annoshift.questions.diagnose.prose.terms import Terms
from annoshift.report.terms import fixed

SUGGESTED = "This is suggested, not measured: a difference that nobody recorded gives the same data."


def ruled_out(terms: Terms) -> str:
    """Such as `grading explains at most 9 of the 18 points`, where the bounds leave less than the whole."""
    bounds, whole = terms.result.bounds, terms.result.evidence.labels.difference
    if bounds is None or whole is None or whole.low <= 0 <= whole.high:
        return ""
    most = bounds.high if whole.value > 0 else -bounds.low
    part, size = (terms.amount(value, signed=False) for value in (most, abs(whole.value)))
    difference = f"the {size} {terms.unit} between them"
    if most >= abs(whole.value) or part == size:
        return f"Grading could explain all of {difference}."
    return f"Grading explains {f'at most {part}' if most > 0 else 'none'} of {difference}."


def beside_the_whole(terms: Terms) -> str:
    """A gap that is shown, against the labels' whole difference. It is called a part only if it is one."""
    bounds, whole = terms.result.bounds, terms.result.evidence.labels.difference
    if bounds is None or whole is None or terms.result.evidence.paired:
        return ""
    least, most = sorted(map(abs, bounds))
    size = abs(whole.value)
    difference = f"the {terms.amount(size, signed=False)} {terms.unit} between their labels"
    if bounds.low * whole.value <= 0:
        other = f"{terms.amount(whole.value)} {terms.unit}"
        return f"Their labels differ by {other} in all, so case mix or chance hides the gap."
    if least > size:
        return f"The gap is more than {difference}, so case mix or chance hides some of it."
    return f"The gap {'could be all' if most >= size else 'is part'} of {difference}."


def only_suggested(terms: Terms, *, or_offset: bool = False) -> str:
    if terms.result.measured:
        return ""
    return SUGGESTED + " So could an instrument's offset." * or_offset


def though_small(terms: Terms) -> str:
    """How the bounds can be narrow, and grading still be an open question."""
    result = terms.result
    if not (result.undecided and result.bounds and max(map(abs, result.bounds)) <= (result.tolerance or 0)):
        return ""
    if result.evidence.allowance and result.evidence.allowance.blind:
        return "The range is narrow only as the labels' means are close: case mix could hide a larger gap."
    return "The range is for the net gap, which noisier labels, or differences both ways, leave small."


def allowed_for(terms: Terms) -> str:
    """What the bounds allow for besides sampling error and severity."""
    allowance = terms.result.evidence.allowance
    if allowance is None or terms.result.annotation.basis != "model":
        return ""
    if allowance.blind:
        return "The score can't be relied on here, so the bounds span zero and the labels' whole difference."
    if allowance.scatter:
        size = terms.amount(allowance.scatter, signed=False)
        return f"The bounds allow for the scatter among the domains, an SD of {size} {terms.unit}."
    if allowance.offset:
        return (
            "Severity is judged by a score that is trained to ignore what scanners do. Placebo scores, "
            f"trained alike, differ by {fixed(allowance.tau, 2)} SD between the two, so the bounds allow for "
            f"an offset of about {fixed(allowance.offset, 2)} SD."
        )
    if allowance.size:
        return (
            f"Apart from severity, the inputs typically differ by {fixed(allowance.tau, 2)} SD. The bounds "
            f"allow for unrecorded causes that differ by about {fixed(allowance.size, 2)} SD."
        )
    return (
        "No input is shown to differ apart from severity, so the bounds take it that no unrecorded cause "
        "does. That says little if the inputs are few."
    )


def tolerated(terms: Terms) -> str:
    """The condition on any advice to pool."""
    result = terms.result
    assert result.bounds is not None
    if result.declared.tolerance is not None:
        size = f"{terms.factor * result.declared.tolerance:g} {terms.unit}"
        return f"a gap within your tolerance of {size} is acceptable"
    largest = terms.amount(max(-result.bounds.low, result.bounds.high), signed=False)
    return f"a gap of up to {largest} {terms.unit} is acceptable (--tolerance sets your limit)"
