"""A funnel plot of many domains: each one's gap against its standard error (Spiegelhalter, 2005)."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from annoshift.core.arrays import Floats
from annoshift.core.result import ManyResults
from annoshift.core.rules import critical
from annoshift.questions.diagnose.prose.terms import Terms, comparisons
from annoshift.report.figures.canvas import blank, dress, literal
from annoshift.report.figures.style import BLUE, INK, MUTED, ORANGE, PALE_BLUE
from annoshift.report.terms import confidence
from annoshift.util.words import among, quote

_MOST_NAMED = 12
_LETTER, _LINE = 0.028, 0.06  # as shares of the axes, on a phone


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
    axes.set_xlim(errors[-1], 0)
    named = found + [name for name in points if name not in found and len(points) <= _MOST_NAMED]
    _name(axes, {among(name, result.comparisons): points[name] for name in named[:_MOST_NAMED]})
    what = f"Gap in {literal(quote(scatter.part), 30)}" if scatter.part else "Gap"
    x = f"Standard error, in {terms.unit}: more cases to the right"
    dress(axes, f"Funnel plot: the domains against {literal(terms.a, 40)}", x, f"{what}, in {terms.unit}")
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9.5)
    return figure


def _name(axes: Axes, points: dict[str, Floats]) -> None:
    """In order, to the right of each mark or else its left. A name that would cover another is left out."""
    (left, _), (low, high) = axes.get_xlim(), axes.get_ylim()
    taken: list[tuple[float, float, float]] = []  # a name's ends and height, as shares of the axes
    for name, (gap, error) in points.items():
        text, x, y = literal(name, 20), 1 - error / left, gap / (high - low)
        length = _LETTER * (len(text) + 1)
        for way, (start, end) in ((1, (x, x + length)), (-1, (x - length, x))):
            if start >= 0 and not any(start < b and a < end and abs(y - at) < _LINE for a, b, at in taken):
                side = "left" if way > 0 else "right"
                axes.annotate(
                    text,
                    (error, gap),
                    (7 * way, 0),
                    textcoords="offset points",
                    ha=side,
                    va="center",
                    size=9,
                    color=INK,
                )
                taken.append((start, end, y))
                break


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
    return Terms(next(iter(comparisons(result).values())))
