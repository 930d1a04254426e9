"""The raters side by side: their gaps, with their noise or their agreement with a panel; and the map."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import astuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from annoshift.core.evidence import Estimate
from annoshift.questions.raters.prose import MOST_DRAWN, Roster
from annoshift.questions.raters.records import Rater, RaterResults
from annoshift.questions.raters.several import gap_text, status
from annoshift.report.figures.canvas import blank, dress, literal
from annoshift.report.figures.phone import WIDE_ONLY
from annoshift.report.figures.style import BLUE, INK, MUTED, ORANGE, PALE_BLUE, PAPER, RULE
from annoshift.report.terms import raised
from annoshift.util.words import among

_MOST_NAMED = 8  # of the outsiders' operating points
_POINTS: dict[str | None, tuple[str, str, str]] = {
    None: (BLUE, "o", "a member"),
    "outside": (ORANGE, "s", "outside the panel's spread"),
    **dict.fromkeys(("within", "undecided"), (INK, "D", "another rater")),
}
_CELLS = {  # each status in a map, with its legend, its colour and that of its text
    "higher": ("higher", ORANGE, PAPER),
    "lower": ("lower", BLUE, PAPER),
    "different": ("noisier, or otherwise different", INK, PAPER),
    "undecided": ("can't tell", "#dde1e5", MUTED),
    "alike": ("alike", PAPER, INK),
}


def draw(result: RaterResults) -> Figure:
    roster = Roster(result)
    shown, terms = roster.shown(MOST_DRAWN), roster.terms
    points = [one for one in shown if (own := one.against_panel) and own.sensitivity and own.specificity]
    second = [(own.agreement if (own := one.against_panel) else one.noise) for one in shown]
    figure = blank(max(1.3 + 0.27 * len(shown), 3.8 * bool(points)))
    charts = 1 + bool(points or any(second))
    gaps, *others = figure.subplots(1, charts, squeeze=False, width_ratios=[3, 2 + bool(points)][:charts])[0]
    members = [terms.factor * (one.gap or 0) for one in roster.members] if result.outsiders() else []
    if result.scale.ordered:
        margin = terms.factor * result.tolerance
        gaps.axvspan(min([0, *members]) - margin, max([0, *members]) + margin, color=PALE_BLUE, linewidth=0)
    gaps.axvline(0, color=MUTED, linewidth=0.8)
    for end in (min(members), max(members)) if members else ():
        gaps.axvline(end, color=BLUE, linewidth=1, linestyle="--")
    for row, one in enumerate(shown):
        if (standing := one.standing or one.in_team) and (gap := standing.gap):
            found = bool(
                one.against_panel and one.against_panel.beyond if result.outsiders() else standing.kind
            )
            _mark(gaps, row, Estimate(*(terms.factor * x for x in (gap.forward, gap.low, gap.high))), found)
    against = "their own team" if len(roster.unlinked) == len(result.raters) else literal(roster.standard, 40)
    what = "Gap" if result.scale.ordered else "The clearest class's gap"
    dress(gaps, f"Against {against}", f"{what}, in {terms.unit}")
    for axes in [gaps] if points else [gaps, *others]:
        axes.set_yticks(range(len(shown)), [_name(result, one) for one in shown])
        axes.set_ylim(len(shown) - 0.4, -0.6)
    if points:
        _operating_points(others[0], result, points)
    elif others:
        _agreement(others[0], result, shown, second)
    return figure


def _name(result: RaterResults, one: Rater) -> str:
    name = literal(among(one.name, result.raters), 20)
    if one.standing:
        return name + " (panel)" * (one.name in result.panel)
    return f"{name} (team {one.team})" if one.in_team else f"{name} (not linked)"


def _mark(axes: Axes, row: int, estimate: Estimate, stands_out: bool) -> None:
    colour = ORANGE if stands_out else MUTED
    axes.plot([estimate.low, estimate.high], [row, row], color=colour, linewidth=1.8, solid_capstyle="butt")
    axes.plot(estimate.value, row, "s" if stands_out else "o", color=colour, markersize=6)


def _agreement(
    axes: Axes, result: RaterResults, raters: list[Rater], estimates: list[Estimate | None]
) -> None:
    """Their kappa with a panel, or else their noise."""
    for row, (one, estimate) in enumerate(zip(raters, estimates, strict=True)):
        if estimate:
            _mark(axes, row, estimate, one.against_panel.agrees_less if one.against_panel else one.noisier)
    if result.panel:
        dress(axes, raised(result.scale.agreement[0]), "0: guessing; 1: always agreeing")
        axes.set_xlim(min(axes.get_xlim()[0], 0), 1)
    else:
        dress(axes, "Noise", "0: as a co-rater; 1: guessing")
        axes.set_xlim(0, min(max(axes.get_xlim()[1], 0.5), 1.3))


def _operating_points(axes: Axes, result: RaterResults, raters: list[Rater]) -> None:
    for one in raters:
        own = one.against_panel
        assert own and own.sensitivity and own.specificity
        colour, shape, kind = _POINTS[own.spread]
        x, *across = (100 * (1 - share) for share in astuple(own.specificity))
        y, *up = (100 * share for share in astuple(own.sensitivity))
        axes.plot(across, [y, y], [x, x], up, color=colour, linewidth=1, alpha=0.4)
        axes.plot(x, y, shape, color=colour, markersize=6, label=kind)
        if not own.member and len(result.outsiders()) <= _MOST_NAMED:
            name = literal(among(one.name, result.raters), 14)
            axes.annotate(name, (x, y), (4, -12), textcoords="offset points", size=9, color=colour)
    dress(axes, "Against the panel's majority", "100 − specificity, %", "Sensitivity, %")
    axes.set_xlim(0, 1.15 * axes.get_xlim()[1])
    axes.set_ylim(max(axes.get_ylim()[0] - 2, -4), 101)
    kinds = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    axes.figure.legend(kinds.values(), kinds, loc="outside lower right", ncols=3, frameon=False, fontsize=9.5)


def draw_map(rows: Mapping[str, Roster], raters: Sequence[str]) -> Figure:
    """A row for each finding or subgroup, and a column for each rater."""
    figure = blank(1.9 + 0.3 * len(rows))
    axes, legend = figure.subplots(), {}
    for row, roster in enumerate(rows.values()):
        for column, one in enumerate(map(roster.result.raters.get, raters)):
            label, fill, ink = _CELLS[status(one)]
            cell = Rectangle((column - 0.5, row - 0.5), 1, 1, facecolor=fill, edgecolor=RULE, label=label)
            legend[status(one)] = axes.add_patch(cell)
            text = gap_text(roster, one)
            axes.text(column, row, text, color=ink, size=9.5, ha="center", va="center", gid=WIDE_ONLY)
    names = [literal(among(name, raters), 12) for name in raters]
    dress(axes, "Each rater's gap")
    axes.set_xticks(range(len(raters)), names, rotation=90 * (len(raters) * max(map(len, names)) > 80))
    axes.set_yticks(range(len(rows)), [literal(label, 48) for label in rows])
    axes.set(xlim=(-0.5, len(raters) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    handles = [legend[kind] for kind in _CELLS if kind in legend]
    figure.legend(handles=handles, loc="outside lower center", ncols=5, frameon=False, fontsize=9.5)
    return figure
