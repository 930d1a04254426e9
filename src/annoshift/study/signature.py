"""A table of each condition's diagnostics, with the thesis's reading beside the verdict."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from annoshift.core.evidence import Estimate
from annoshift.core.result import Result
from annoshift.report.figures.style import BLUE, INK, MUTED, ORANGE

Measure = Literal["auroc", "accuracy"]
RULE, GREEN = "#d5dae0", "#00785a"

# Positions are in inches, from the top left.
_WIDTH, _MARGIN, _BODY, _ROW, _FOOT = 13.4, 0.2, 1.2, 0.46, 1.05
_CELL = 0.56
_DOMAIN, _SHARES, _PERFORMANCE, _NET = 1.95, 2.72, 3.98, 6.36  # where each group of cells starts
_REVERSES, _GAP, _GAP_WIDTH, _VERDICT = 9.05, 9.62, 2.0, 11.85
_DIRECTIONS = {"a_to_a": "A→A", "a_to_b": "A→B", "b_to_b": "B→B", "b_to_a": "B→A"}
_HOME = {"a_to_b": "a_to_a", "b_to_a": "b_to_b"}
_FULL_SHADE = 0.35
_CHANCE = Estimate(0.5, 0.5, 0.5)
_NOTE = (
    "Blue is above, and orange below, what no shift would give: chance for the domain classifier, A's share "
    "for B's, and for A→B and B→A the same model at home. Differences within sampling error are not shaded.\n"
    "Net direction = P(prediction > label) − P(prediction < label){threshold}. The thesis reads opposite "
    "changes in A→B and B→A as annotation shift.\n"
    "The labelling gap is B's share of positives minus the share that A's graders would give to B's cases. "
    "It is green where an annotation shift is detected: a trifling gap is not one."
)


@dataclass(frozen=True, eq=False)
class _Row:
    name: str
    result: Result
    repeated: bool  # after harmonisation


def signature_figure(diagnoses: Mapping[str, Result], *, title: str, measure: Measure = "auroc") -> Figure:
    """The thesis's Figures 4 and 7, for binary labels. A harmonised diagnosis gets a second row."""
    rows = list(_rows(diagnoses))
    bottom = _BODY + _ROW * len(rows)
    figure = Figure(figsize=(_WIDTH, bottom + _FOOT), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(bottom + _FOOT, 0))
    axes.set_axis_off()
    _text(axes, _MARGIN, 0.3, title, ha="left", size=13, weight="bold")
    _header(axes, measure)
    scale = _GapScale.holding(rows)
    scale.draw(axes, bottom)
    for number, row in enumerate(rows):
        top = _BODY + _ROW * number
        if not row.repeated:
            _rule(axes, top, RULE if number else INK)
        _draw_row(axes, top + _ROW / 2, row, measure, scale)
    _rule(axes, bottom, INK)
    cuts = {row.result.evidence.transfer.threshold for row in rows if row.result.evidence.transfer}
    threshold = f", predicting positive from probability {cuts.pop()}" if len(cuts) == 1 else ""
    note = _NOTE.format(threshold=threshold)
    _text(axes, _MARGIN, bottom + 0.36, note, ha="left", va="top", size=8.5, color=MUTED, linespacing=1.5)
    return figure


def _rows(diagnoses: Mapping[str, Result]) -> Iterator[_Row]:
    for name, result in diagnoses.items():
        yield _Row(_words(name), result, repeated=False)
        if result.harmonised:
            correction, words = result.harmonised.correction, "harmonised"
            if correction and correction.images:
                words += ": images matched"
            elif correction and correction.dropped:
                words += f": without {', '.join(correction.dropped)}"
            yield _Row(words, result.harmonised, repeated=True)


def _header(axes: Axes, measure: Measure) -> None:
    _text(axes, _MARGIN, 1.03, "Condition", ha="left", weight="bold")
    _text(axes, _VERDICT, 1.03, "Verdict", ha="left", weight="bold")
    directions = tuple(_DIRECTIONS.values())
    for left, width, name, columns in (
        (_DOMAIN, _CELL, "Domain", ("accuracy",)),
        (_SHARES, 2 * _CELL, "Positives", ("A", "B")),
        (_PERFORMANCE, 4 * _CELL, "AUROC" if measure == "auroc" else "Accuracy", directions),
        (_NET, 4 * _CELL, "Net direction", directions),
        (_REVERSES - 0.35, 0.7, "Thesis:", ("reverses?",)),
        (_GAP, _GAP_WIDTH, "Labelling gap", ("model's bounds",)),
    ):
        _text(axes, left + width / 2, 0.76, name, weight="bold")
        axes.plot((left, left + width), (0.89, 0.89), color=MUTED, linewidth=0.6)
        for number, column in enumerate(columns):
            _text(axes, left + width * (number + 0.5) / len(columns), 1.03, column, size=9)


def _draw_row(axes: Axes, y: float, row: _Row, measure: Measure, scale: _GapScale) -> None:
    evidence = row.result.evidence
    indent, style = (0.14, "italic") if row.repeated else (0, "normal")
    _text(axes, _MARGIN + indent, y, _wrapped(row.name, 18 if row.repeated else 20), ha="left", style=style)
    _cell(axes, _DOMAIN, y, evidence.inputs.accuracy if evidence.inputs else None, _CHANCE)
    share_a = evidence.labels.mean_a
    _cell(axes, _SHARES, y, share_a, None)
    _cell(axes, _SHARES + _CELL, y, evidence.labels.mean_b, share_a)
    for left, name in ((_PERFORMANCE, measure), (_NET, "net_direction")):
        values = {way: getattr(getattr(evidence.transfer, way, None), name, None) for way in _DIRECTIONS}
        for number, (way, value) in enumerate(values.items()):
            home = values.get(_HOME.get(way, ""))
            _cell(axes, left + number * _CELL, y, value, home, signed=left == _NET)
    reverses = evidence.transfer.reverses if evidence.transfer else None
    said = {True: "yes", False: "no", None: "–"}[reverses]
    _text(axes, _REVERSES, y, said, weight="bold" if reverses else "normal")
    scale.interval(axes, y, row.result)
    _text(axes, _VERDICT, y, _wrapped(_words(row.result.verdict), 16), ha="left", weight="bold")


def _cell(
    axes: Axes, left: float, y: float, value: Estimate | None, baseline: Estimate | None, signed: bool = False
) -> None:
    if value and baseline and _differ(value, baseline):
        change = value.value - baseline.value
        box = Rectangle((left + 0.015, y - _ROW / 2 + 0.04), _CELL - 0.03, _ROW - 0.08, linewidth=0)
        box.set(color=BLUE if change > 0 else ORANGE, alpha=0.06 + 0.46 * min(1, abs(change) / _FULL_SHADE))
        axes.add_patch(box)
    _text(axes, left + _CELL / 2, y, _number(value.value, signed) if value else "–")


def _differ(one: Estimate, other: Estimate) -> bool:
    """By more than both their errors, taken as independent: where A and B share images, that is cautious."""
    return abs(one.value - other.value) > math.hypot(one.high - one.low, other.high - other.low) / 2


@dataclass(frozen=True)
class _GapScale:
    """The horizontal axis that all rows' gaps share, in tenths."""

    low: int
    high: int

    @classmethod
    def holding(cls, rows: list[_Row]) -> _GapScale:
        ends = [end or 0 for row in rows for end in (row.result.annotation.low, row.result.annotation.high)]
        return cls(max(-10, math.floor(10 * min([-0.1, *ends]))), min(10, math.ceil(10 * max([0.1, *ends]))))

    def x(self, gap: float) -> float:
        return _GAP + _GAP_WIDTH * min(1, max(0, (10 * gap - self.low) / (self.high - self.low)))

    def draw(self, axes: Axes, bottom: float) -> None:
        step = math.ceil((self.high - self.low) / 5)
        for tenths in range(self.low, self.high + 1):
            if tenths % step == 0:
                x = self.x(tenths / 10)
                axes.plot((x, x), (bottom if tenths else _BODY, bottom + 0.04), color=MUTED, linewidth=0.7)
                _text(axes, x, bottom + 0.14, f"{tenths / 10:g}".replace("-", "−"), size=8.5, color=MUTED)

    def interval(self, axes: Axes, y: float, result: Result) -> None:
        low, high = result.annotation.low, result.annotation.high
        plate = {"facecolor": "white", "linewidth": 0, "pad": 1}
        if low is None or high is None or result.harmonised:
            words = "see the next row" if result.harmonised else "not identifiable"
            _text(axes, _GAP + _GAP_WIDTH / 2, y, words, size=9, style="italic", color=MUTED, bbox=plate)
            return
        colour = GREEN if result.annotation.status == "detected" else MUTED
        ends = (self.x(low) - 0.012, self.x(high) + 0.012)  # so that an interval of no width still shows
        axes.plot(ends, (y + 0.08,) * 2, color=colour, linewidth=5, solid_capstyle="butt")
        centre = min(max(self.x((low + high) / 2), _GAP + 0.45), _GAP + _GAP_WIDTH - 0.45)
        words = f"{_number(low, True)} to {_number(high, True)}"
        _text(axes, centre, y - 0.08, words, size=8.5, color=colour, bbox=plate)


def _number(value: float, signed: bool) -> str:
    rounded = round(value, 2) + 0.0
    return format(rounded, "+.2f" if signed and rounded else ".2f").replace("-", "−")


def _words(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=2, placeholder="…")


def _rule(axes: Axes, y: float, colour: str) -> None:
    axes.plot((_MARGIN, _WIDTH - _MARGIN), (y, y), color=colour, linewidth=0.8, zorder=1)


def _text(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    """Dollar signs in a user's names stay dollar signs."""
    usual: dict[str, Any] = {"ha": "center", "va": "center", "size": 9.5, "color": INK}
    axes.text(x, y, text, parse_math=False, **(usual | style))
