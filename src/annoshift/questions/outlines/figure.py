"""The gaps side by side, over any examples of the outlines."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from annoshift.questions.outlines.prose import Wording, reading, shown
from annoshift.questions.outlines.records import Finding
from annoshift.questions.outlines.tables import listed
from annoshift.report.figures.canvas import blank, dress, literal
from annoshift.report.figures.style import INK, MUTED, ORANGE, PALE_BLUE

_MOST_DRAWN = 30
_PICTURES = 2.5  # their row's height, in inches
_AXES = {"found": ("Cases outlined", "Points more"), "count": ("Lesions", "More in a case")}


def draw(words: Wording) -> Figure:
    result = words.result
    names = [name for name in listed(words, _MOST_DRAWN) if name in words.compared]
    gaps = list(dict.fromkeys(own.gap for own in result.findings))
    heights = [1.25 + 0.27 * len(names), *[_PICTURES] * bool(result.examples)]
    figure = blank(sum(heights))
    above, *below = figure.subfigures(len(heights), height_ratios=heights, squeeze=False).ravel()
    for axes, gap in zip(above.subplots(1, len(gaps), squeeze=False)[0], gaps, strict=True):
        _gaps(axes, [own for name in names for own in result.findings if (own.name, own.gap) == (name, gap)])
        title, unit = _AXES.get(gap, (words.extent.title(), "Percent larger"))
        dress(axes, title, f"{unit} than {literal(words.standard, 20)}" if len(gaps) < 3 else unit)
        axes.set_yticks(range(len(names)), [literal(words.name(name), 42 // len(gaps)) for name in names])
        axes.set_ylim(len(names) - 0.4, -0.6)
    for at, example in enumerate(result.examples, 1):
        axes = below[0].add_subplot(1, len(result.examples), at, box_aspect=1, xticks=[], yticks=[])
        axes.imshow(example.picture, interpolation="none")
        axes.set_xlabel(example.title.replace("$", r"\$"), size=9, color=INK)
    return figure


def _gaps(axes: Axes, findings: list[Finding]) -> None:
    """A gap that can't be estimated is said in words, so that it can't be read as none."""
    gap, tolerance = findings[0].gap, findings[0].tolerance
    if any(own.estimate and not own.obstacle for own in findings):
        axes.axvspan(shown(gap, -tolerance), shown(gap, tolerance), color=PALE_BLUE, linewidth=0)
        axes.axvline(0, color=MUTED, linewidth=0.8)
    else:
        axes.set_xticks([])
    for row, own in enumerate(findings):
        if own.estimate is None or own.obstacle:
            place = axes.get_yaxis_transform()
            axes.text(
                0.5, row, reading(own), transform=place, ha="center", va="center", size=9.5, color=MUTED
            )
            continue
        value, *ends = (shown(gap, x) for x in (own.estimate.value, own.estimate.low, own.estimate.high))
        colour = ORANGE if own.kind else MUTED
        axes.plot(ends, [row, row], color=colour, linewidth=1.8, solid_capstyle="butt")
        axes.plot(value, row, "s" if own.kind else "o", color=colour, markersize=6)
