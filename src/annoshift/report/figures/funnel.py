"""A funnel plot of many domains: each one's gap against its standard error (Spiegelhalter, 2005)."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from annoshift.core.result import ManyResults
from annoshift.core.rules import critical
from annoshift.report.figures.canvas import blank, dress, literal
from annoshift.report.figures.style import BLUE, INK, MUTED, ORANGE, PALE_BLUE
from annoshift.report.prose.terms import Terms, confidence
from annoshift.util.words import quote

_MOST_NAMED = 12


def draw(result: ManyResults) -> Figure:
    assert result.scatter is not None
    scatter, terms = result.scatter, _terms(result)
    points = {name: terms.factor * np.array(point) for name, point in scatter.points.items()}
    errors = np.linspace(0, 1.25 * max(error for _, error in points.values()) or 1, 100)
    z = critical(terms.result.confidence_level)
    figure = blank(4.2)
    axes = figure.add_subplot()
    axes.fill_between(errors, -z * errors, z * errors, color=PALE_BLUE, linewidth=0, label="chance alone")
    if scatter.sd:
        limit = z * np.hypot(errors, terms.factor * scatter.sd)
        axes.plot(errors, limit, "--", color=BLUE, linewidth=1.2, label="chance, and the domains' scatter")
        axes.plot(errors, -limit, "--", color=BLUE, linewidth=1.2)
    axes.axhline(0, color=MUTED, linewidth=0.8)
    found = [name for name in points if result.comparisons[name].annotation.status == "detected"]
    for name, (gap, error) in points.items():
        axes.plot(error, gap, "s" if name in found else "o", color=ORANGE if name in found else MUTED)
    named = list(points) if len(points) <= _MOST_NAMED else found[:_MOST_NAMED]
    for at, name in enumerate(sorted(named, key=lambda name: points[name][0])):
        offset, side = ((-7, 0), "right") if at % 2 else ((7, 0), "left")  # so that neighbours' names part
        gap, error = points[name]
        axes.annotate(
            literal(name, 24),
            (error, gap),
            offset,
            textcoords="offset points",
            ha=side,
            va="center",
            size=9,
            color=INK,
        )
    axes.set_xlim(errors[-1], 0)
    what = f"Gap in {literal(quote(scatter.part), 30)}" if scatter.part else "Gap"
    x = f"Standard error, in {terms.unit}: more cases to the right"
    dress(axes, f"Funnel plot: the domains against {literal(terms.a, 40)}", x, f"{what}, in {terms.unit}")
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9.5)
    return figure


def caption(result: ManyResults) -> str:
    assert result.scatter is not None
    terms = _terms(result)
    level, sd = confidence(terms.result.confidence_level), terms.amount(result.scatter.sd, signed=False)
    text = (
        "A funnel plot. Each mark is a domain's gap for cases with like inputs, and an orange square marks a "
        f"difference in grading that is shown. The limits are at {level}. "
    )
    if not result.scatter.sd:
        return text + "Most domains scatter no more than chance and case mix explain."
    return text + (
        f"The domains scatter more than chance explains, by an SD of {sd} {terms.unit}, and each one's "
        "bounds allow for that. If most domains grade in a way of their own, that scatter is grading, and "
        "only re-reads can show it."
    )


def _terms(result: ManyResults) -> Terms:
    return Terms(next(iter(result.comparisons.values())))
