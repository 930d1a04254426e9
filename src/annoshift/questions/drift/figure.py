"""A control chart of the periods, over the labels and the predictions that it is made from."""

from __future__ import annotations

import numpy as np
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from annoshift.questions.drift.prose import chart_terms, charted, period_name
from annoshift.questions.drift.records import DAYS, DriftResult
from annoshift.report.figures.canvas import blank, dress, literal
from annoshift.report.figures.style import BLUE, INK, MUTED, ORANGE, PALE_BLUE

_MOST_TICKS, _MOST_MARKED = 6, 120


def draw(result: DriftResult) -> Figure:
    terms, periods, half = chart_terms(result), result.periods, DAYS[result.step] / 2
    days = date2num([own.start for own in periods])
    labels, expected, centre, margin = (
        terms.factor * np.array([[p.mean_label, p.expected, p.centre, p.margin] for p in periods]).T
    )
    excess, dots = labels - expected, "o" * (len(periods) <= _MOST_MARKED)
    figure = blank(5.8)
    chart, plain = figure.subplots(2, 1, height_ratios=[3, 2], gridspec_kw={"hspace": 0.06})
    spans = np.column_stack([days - half, days + half]).ravel()
    chart.fill_between(
        spans,
        *np.repeat([centre - margin, centre + margin], 2, axis=1),
        color=PALE_BLUE,
        linewidth=0,
        label="control limits",
    )
    chart.plot(spans, np.repeat(centre, 2), color=BLUE, linewidth=1.4, label="level of the stretch")
    chart.plot(days, excess, f"{dots}-", color=INK, linewidth=0.8, markersize=4)
    # A period with a handful of cases, as the last often is, mustn't flatten the rest.
    usual = np.minimum(margin, 2 * np.median(margin))
    seen = np.r_[excess, centre - usual, centre + usual]
    chart.set_ylim(seen.min() - 0.05 * np.ptp(seen), seen.max() + 0.05 * np.ptp(seen))
    outside = np.abs(excess - centre) > margin
    if outside.any():
        chart.plot(
            days[outside], excess[outside], "D", color=ORANGE, markersize=6, label="outside the limits"
        )
    plain.plot(days, labels, f"{dots}-", color=INK, linewidth=0.8, markersize=4, label="labels")
    plain.plot(days, expected, "--", color=BLUE, linewidth=1.4, label="predicted")
    for changes, style, colour, name in (
        (result.changes, "-", ORANGE, "suggested change"),
        (result.other_changes, ":", MUTED, "other change"),
    ):
        for k, change in enumerate(changes):
            at = date2num(change.at) - half
            chart.axvline(at, linestyle=style, color=colour, linewidth=1.8, label=None if k else name)
            plain.axvline(at, linestyle=style, color=colour, linewidth=1.8)
    dress(chart, "Labels minus what the inputs predict", y=f"Excess, in {terms.unit}")
    what = literal(charted(result), 50)
    dress(plain, f"T{what[1:]}", y="%" if terms.unit == "points" else terms.unit.capitalize())
    # Periods may be missing, so the ticks are those nearest to even steps in time.
    even = np.arange(
        days[0], days[-1] + half, 2 * half * np.ceil((np.ptp(days) + half) / (2 * half) / _MOST_TICKS)
    )
    ticks = np.unique(np.abs(days - even[:, None]).argmin(axis=1))
    for axes in (chart, plain):
        axes.set_xticks(days[ticks], [period_name(periods[k].start, result.step) for k in ticks])
        axes.set_xlim(spans[0], spans[-1])
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9.5)
    return figure
