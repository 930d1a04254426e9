"""A result's main figure: labels against severity beside the gap, or a forest plot of many domains."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from annoshift.core.evidence import Estimate, Paired, Severity
from annoshift.core.result import ManyResults, Result
from annoshift.questions.diagnose.prose import side_by_side
from annoshift.questions.diagnose.prose.many import commonest_class, label_means, ranked
from annoshift.questions.diagnose.prose.tables import explained_outcome, from_case_mix
from annoshift.questions.diagnose.prose.terms import Terms, comparisons
from annoshift.report.figures.canvas import blank, dress, legend, literal
from annoshift.report.figures.phone import WIDE_ONLY
from annoshift.report.figures.style import BLUE, INK, MUTED, ORANGE, PAPER
from annoshift.report.terms import raised
from annoshift.util.words import among

_MOST_LEVELS = 12  # with a name, or a count, each
_MOST_DOMAINS = 20
_NO_GAP = "can't be told"


@dataclass(frozen=True)
class _Interval:
    name: str
    ends: tuple[float, float] | None
    found: bool = False
    instead: str = _NO_GAP  # written where there are no ends


def of_two(terms: Terms) -> Figure:
    evidence, split, parts = terms.result.evidence, _split(terms), _parts(terms)
    paired, severity = evidence.paired, evidence.severity
    table = paired if paired and paired.confusion else None
    curves = severity if severity and severity.curve_a and severity.curve_b else None
    sides = [rows for rows in (split, parts) if rows]
    figure = blank(max(3.6, sum(1.05 + 0.28 * len(rows) for rows in sides)))
    heights = [len(rows) + 0.5 for rows in sides] or [1]
    columns = 2 if sides or table or curves else 1
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights, wspace=0.08, hspace=0.08)
    main = figure.add_subplot(grid[:, 0])
    if table:
        _confusion(main, terms, table)
    elif curves:
        _curves(main, terms, curves)
    else:
        _shares(main, terms)
    if columns == 2 and not sides:
        _shares(figure.add_subplot(grid[0, 1]), terms)
    difference = f"{literal(terms.b, 18)} minus {literal(terms.a, 18)}"
    if split:
        axes = figure.add_subplot(grid[0, 1])
        _intervals(axes, split)
        dress(axes, "Where the difference comes from", f"{difference}, in {terms.unit}")
    if parts:
        axes = figure.add_subplot(grid[-1, 1])
        _intervals(axes, parts)
        where = "for each class" if not terms.scale.ordered else "at each boundary"
        if len(parts) < (total := len(terms.result.annotation.parts)):
            where = f"({len(parts)} of {total} shown)"
        dress(axes, f"The labelling gap {where}", f"{difference}, in points")
    return figure


def _split(terms: Terms) -> list[_Interval]:
    annotation, evidence, factor = terms.result.annotation, terms.result.evidence, terms.factor
    whole, rest = evidence.labels.difference, from_case_mix(terms.result)
    if whole is None or rest is None or (bounds := terms.result.bounds) is None:
        return []
    grading = bounds.low * factor, bounds.high * factor
    mix = rest[0] * factor, rest[1] * factor
    found = annotation.status == "detected" and grading[0] * grading[1] > 0
    rows = [_Interval("In all", (whole.value * factor,) * 2), _Interval("Grading", grading, found)]
    return rows if evidence.paired else [*rows, _Interval("Case mix", mix)]


def _parts(terms: Terms) -> list[_Interval]:
    """Of very many, those with a gap come first."""
    parts = list(terms.result.annotation.parts)
    if len(parts) > 2 * _MOST_LEVELS:
        parts = sorted(parts, key=lambda part: not (part.gap and part.gap.found))[: 2 * _MOST_LEVELS]
    return [
        _Interval(terms.part(part), (100 * gap.low, 100 * gap.high), gap.found is not None)
        if (gap := part.gap)
        else _Interval(terms.part(part), None, instead="too rare to tell")
        for part in parts
    ]


def _intervals(axes: Axes, rows: Sequence[_Interval]) -> None:
    """A gap's interval has no middle to mark: it spans two estimates, each with its error."""
    axes.axvline(0, color=MUTED, linewidth=0.8, zorder=1)
    for at, row in enumerate(rows):
        if row.ends is None:
            place, backing = axes.get_yaxis_transform(), {"facecolor": PAPER, "linewidth": 0, "pad": 1}
            axes.text(0.02, at, row.instead, transform=place, va="center", size=9, color=MUTED, bbox=backing)
        elif row.ends[0] == row.ends[1]:
            axes.plot(row.ends[0], at, "D", color=INK, markersize=6)
        else:
            colour = ORANGE if row.found else MUTED
            axes.plot(
                row.ends, (at, at), color=colour, linewidth=7 if row.found else 3, solid_capstyle="butt"
            )
    names = [row.name for row in rows]
    axes.set_yticks(range(len(rows)), [literal(among(row.name, names), 30) for row in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.margins(x=0.08)
    if not any(row.ends for row in rows):
        axes.set_xticks([0])


def _curves(axes: Axes, terms: Terms, severity: Severity) -> None:
    for curve, colour, marker in ((severity.curve_a, BLUE, "o"), (severity.curve_b, ORANGE, "s")):
        x = [band.severity for band in curve]
        low, high = [band.label.low for band in curve], [band.label.high for band in curve]
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(
            x, [band.label.value for band in curve], color=colour, marker=marker, markersize=5, label="-"
        )
    axes.set_xlim(0, 100)
    if terms.scale.yes_no:
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    y = f"Called {literal(terms.positive, 30)}" if terms.scale.yes_no else terms.measure[4:].capitalize()
    dress(axes, "Labels against severity", "Severity, as a model sees it (percentile)", y)
    legend(axes, terms.a, terms.b)


def _shares(axes: Axes, terms: Terms) -> None:
    labels = terms.result.evidence.labels
    levels = sorted(labels.a, key=lambda level: -labels.a[level].value - labels.b[level].value)[:_MOST_LEVELS]
    levels = [level for level in terms.result.scale.levels if level in levels]
    sides = ((labels.a, labels.mean_a, BLUE, "o", -0.12), (labels.b, labels.mean_b, ORANGE, "s", 0.12))
    for shares, mean, colour, marker, offset in sides:
        found: list[Estimate] = [shares[level] for level in levels] or ([mean] if mean else [])
        rows = np.arange(len(found)) + offset
        axes.hlines(rows, [share.low for share in found], [share.high for share in found], color=colour)
        axes.plot([share.value for share in found], rows, marker, color=colour, label="-")
    axes.set_yticks(range(len(levels)), [literal(terms.level(level), 24) for level in levels])
    axes.set_ylim(max(len(levels), 1) - 0.4, -1.1)
    if levels:
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    title = "The commonest labels" if len(levels) < len(labels.a) else "The labels given"
    dress(axes, title, "Share of cases" if levels else "Mean label")
    legend(axes, terms.a, terms.b)


def _confusion(axes: Axes, terms: Terms, paired: Paired) -> None:
    counts, levels = np.array(paired.confusion), terms.result.scale.levels
    axes.imshow(counts, cmap="Blues", vmin=0, aspect="auto", interpolation="none")
    if len(levels) <= _MOST_LEVELS:
        shown = [literal(terms.level(level), 16) for level in levels]
        axes.set_xticks(range(len(levels)), shown, rotation=90 * (sum(map(len, shown)) > 36))
        axes.set_yticks(range(len(levels)), shown)
        for (row, column), cases in np.ndenumerate(counts):
            ink = PAPER if cases > counts.max() / 2 else INK
            axes.text(column, row, f"{cases:,}", ha="center", va="center", size=9, color=ink)
    else:
        axes.set(xticks=[], yticks=[])
    dress(axes, "The same cases, labelled by both", literal(terms.b, 40), literal(terms.a, 30))


def forest(result: ManyResults) -> Figure:
    each = list(comparisons(result).values())
    if not any(one.bounds for one in each):
        return _labels_of_many(result)
    shown, terms = each if len(each) <= _MOST_DOMAINS else ranked(result)[:_MOST_DOMAINS], Terms(each[0])
    rows = [_Interval(one.b.name, _ends(one), one.annotation.status == "detected") for one in shown]
    measure = "the clearest class's share" if not terms.scale.ordered else literal(terms.measure, 40)
    ranges = f"{terms.interval}s" if terms.result.measured else "suggested"
    scale = f"Gap in {measure}, in {terms.unit} ({ranges})"
    figure, axes = _of_domains(
        rows, len(each), f"Each domain's grading against {literal(terms.a, 30)}", scale
    )
    for at, one in enumerate(shown):
        ink, place = INK if rows[at].found else MUTED, axes.get_yaxis_transform()
        words = textwrap.fill(literal(explained_outcome(one), 66), 36)
        axes.text(1.02, at, words, transform=place, va="center", size=9, color=ink, gid=WIDE_ONLY)
    return figure


def _ends(result: Result) -> tuple[float, float] | None:
    """The gap's bounds, in the units of the axis."""
    factor = Terms(result).factor
    return result.bounds and (result.bounds.low * factor, result.bounds.high * factor)


def of_each(each: Mapping[str, Result], of: str) -> Figure:
    names = list(each) if len(each) <= _MOST_DOMAINS else side_by_side.ranked(each)[:_MOST_DOMAINS]
    units = list(dict.fromkeys(Terms(one).unit for one in each.values()))
    rows = []
    for name in names:
        one, terms = each[name], Terms(each[name])
        ends = _ends(one)
        found = one.annotation.status == "detected" and not (ends and ends[0] <= 0 <= ends[1])
        rows.append(_Interval(name + f" ({terms.unit})" * (len(units) > 1), ends, found))
    title = f"The grading of {literal(terms.b, 24)} against {literal(terms.a, 24)}, by {of}"
    suggested = " (suggested)" * (not all(one.measured for one in each.values()))
    return _of_domains(rows, len(each), title, f"Labelling gap, in {' or '.join(units)}{suggested}")[0]


def _labels_of_many(result: ManyResults) -> Figure:
    """Where no gap can be estimated. Of very many domains, the highest and the lowest are shown."""
    terms, means = Terms(next(iter(result.comparisons.values()))), label_means(result)
    order, half = sorted(means, key=lambda name: -means[name].value), _MOST_DOMAINS // 2
    shown = order if len(order) <= _MOST_DOMAINS else order[:half] + order[-half:]
    rows = [_Interval(name, (means[name].low, means[name].high)) for name in shown]
    measure = (
        terms.average if terms.scale.ordered else f"the share of {terms.quoted(commonest_class(result))}"
    )
    figure, axes = _of_domains(rows, len(means), "Each domain's labels", literal(raised(measure), 50))
    axes.lines[0].remove()  # zero is nothing special here
    axes.plot([means[name].value for name in shown], range(len(shown)), "o", color=INK)
    axes.relim()
    axes.autoscale(axis="x")
    if not terms.scale.numeric:
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def _of_domains(rows: list[_Interval], total: int, title: str, scale: str) -> tuple[Figure, Axes]:
    figure = blank(1.3 + 0.34 * len(rows))
    axes = figure.add_subplot()
    _intervals(axes, rows)
    axes.tick_params(axis="x", labeltop=len(rows) > _MOST_LEVELS)
    dress(axes, title + f" ({len(rows)} of {total} shown)" * (len(rows) < total), scale)
    return figure, axes
