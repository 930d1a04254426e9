"""The raters side by side: each one's gap, and their noise."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from annoshift.questions.raters.prose import MOST_DRAWN, Roster
from annoshift.questions.raters.records import RaterResults
from annoshift.report.figures.canvas import blank, dress, literal
from annoshift.report.figures.style import MUTED, ORANGE, PALE_BLUE
from annoshift.util.words import among


def draw(result: RaterResults) -> Figure:
    roster = Roster(result)
    shown, terms = roster.shown(MOST_DRAWN), roster.terms
    figure = blank(1.3 + 0.27 * len(shown))
    noisy = any(one.noise for one in shown)
    gaps, *noise = figure.subplots(1, 1 + noisy, squeeze=False, width_ratios=[3, 2][: 1 + noisy])[0]
    if result.scale.ordered:
        margin = terms.factor * result.tolerance
        gaps.axvspan(-margin, margin, color=PALE_BLUE, linewidth=0)
    gaps.axvline(0, color=MUTED, linewidth=0.8)
    names = []
    for row, one in enumerate(shown):
        own, name = one.standing or one.in_team, literal(among(one.name, result.raters), 20)
        names.append(name if one.standing else f"{name} (team {one.team})" if own else f"{name} (not linked)")
        if own and (gap := own.gap):
            _mark(
                gaps, row, [terms.factor * x for x in (gap.forward, gap.low, gap.high)], own.kind is not None
            )
        if one.noise:
            _mark(noise[0], row, [one.noise.value, one.noise.low, one.noise.high], one.noisier)
    against = "their own team" if len(roster.unlinked) == len(result.raters) else literal(roster.standard, 40)
    what = "Gap" if result.scale.ordered else "The clearest class's gap"
    dress(gaps, f"Against {against}", f"{what}, in {terms.unit}")
    for axes in (gaps, *noise):
        axes.set_yticks(range(len(shown)), names)
        axes.set_ylim(len(shown) - 0.4, -0.6)
    for axes in noise:
        dress(axes, "Noise", "0: as a co-rater; 1: guessing")
        axes.set_xlim(0, min(max(axes.get_xlim()[1], 0.5), 1.3))
    return figure


def _mark(axes: Axes, row: int, numbers: list[float], stands_out: bool) -> None:
    colour = ORANGE if stands_out else MUTED
    axes.plot(numbers[1:], [row, row], color=colour, linewidth=1.8, solid_capstyle="butt")
    axes.plot(numbers[0], row, "s" if stands_out else "o", color=colour, markersize=6)
