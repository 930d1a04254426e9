"""The recipes against A alone, and the learning curve that gives B's worth."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from annoshift.questions.pool.prose import Terms
from annoshift.questions.pool.records import Comparison
from annoshift.report.figures.canvas import blank, dress, literal
from annoshift.report.figures.style import BLUE, INK, MUTED, PALE_BLUE


def draw(result: Comparison) -> Figure:
    figure, terms = blank(3.2), Terms(result)
    recipes, curve = figure.subplots(1, 2, width_ratios=[5, 4])
    _recipes(recipes, terms)
    _curve(curve, terms)
    return figure


def _recipes(axes: Axes, terms: Terms) -> None:
    result = terms.result
    axes.axvline(0, color=MUTED, linewidth=0.8)
    for row, (name, own) in enumerate(terms.ranked.items()):
        change, best = own.difference, name == result.best
        colour = BLUE if best else MUTED
        axes.hlines(row, terms.percent * change.low, terms.percent * change.high, colour, linewidth=1.8)
        axes.plot(terms.percent * change.value, row, "s" if best else "o", color=colour, markersize=6)
    axes.set_yticks(range(len(result.recipes)), list(terms.ranked))
    axes.set_ylim(len(result.recipes) - 0.4, -0.6)
    dress(axes, f"Against {literal(terms.a, 24)} alone", f"Change of the {terms.loss}, in %")


def _curve(axes: Axes, terms: Terms) -> None:
    result = terms.result
    alone, change = result.curve[-1].loss, result.recipes[result.with_b].difference
    axes.axhspan(alone + change.low, alone + change.high, color=PALE_BLUE, linewidth=0)
    axes.axhline(alone + change.value, color=BLUE, linewidth=1.4, label=result.with_b)
    cases, losses = [own.cases for own in result.curve], [own.loss for own in result.curve]
    axes.plot(cases, losses, "o-", color=INK, linewidth=1.2, markersize=5, label="a_only")
    axes.set_xticks(cases, [f"{size:,}" for size in cases])
    axes.set_xlim(0, 1.15 * cases[-1])
    axes.legend(frameon=False, fontsize=9.5)
    label = terms.loss[0].upper() + terms.loss[1:]
    dress(axes, "Learning curve", f"Cases of {literal(terms.a, 24)} trained on", label)
