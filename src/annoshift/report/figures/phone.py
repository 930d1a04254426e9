"""A figure, laid out again for a phone: its panels one under another, and its text at full size."""

from __future__ import annotations

import math
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FixedLocator, MaxNLocator

from annoshift.util.words import width

WIDE_ONLY = "wide-only"  # the `gid` of a note that a phone has no room for

# In inches. A screen of 390 pixels shows the width at about its own size.
_WIDTH, _LINE, _LETTER = 3.7, 0.17, 0.085
_TALLEST_PLOT, _PICTURE, _AROUND_PLOT = 2.3, 1.6, 1.15
_PICTURES_ACROSS, _LABEL_LETTERS = 3, 17


def rearrange(figure: Figure) -> None:
    """Change a figure that has a layout engine, and has been drawn once, in place."""
    holders: list[Figure | SubFigure] = [*figure.subfigs] or [figure]
    shares = [holder.bbox.height / figure.bbox.height for holder in holders]
    height = max(_stack(holder) / share for holder, share in zip(holders, shares, strict=True))
    for wide in [*figure.legends]:
        names = [text.get_text() for text in wide.get_texts()]
        handles = [handle for handle in wide.legend_handles if handle]
        wide.remove()
        figure.legend(handles, names, loc="outside lower center", frameon=False, fontsize=9.5)
        height += 0.22 * len(names)
    for artist in figure.findobj(lambda artist: artist.get_gid() == WIDE_ONLY):
        artist.set_visible(False)
    figure.set_size_inches(_WIDTH, height)
    if engine := figure.get_layout_engine():
        engine.execute(figure)  # titles wrap to the room that this first layout leaves them


def _stack(holder: Figure | SubFigure) -> float:
    """Square pictures go side by side, and each plot under them in a row of its own. Returns the height."""
    panels = [axes for axes in holder.axes if axes.get_subplotspec() and axes.get_label() != "<colorbar>"]
    pictures = [axes for axes in panels if axes.get_box_aspect()]
    plots: dict[object, list[Axes]] = {}  # twins share a place
    for axes in panels:
        if axes not in pictures:
            plots.setdefault(axes.get_subplotspec(), []).append(axes)
    rows = math.ceil(len(pictures) / _PICTURES_ACROSS)
    heights = [0.6 * _PICTURE] * rows + [max(map(_narrowed, twins)) for twins in plots.values()]
    columns = _PICTURES_ACROSS if pictures else 1
    grid = holder.add_gridspec(len(heights) or 1, columns, height_ratios=heights or None, hspace=0.04)
    for at, axes in enumerate(pictures):
        axes.set_subplotspec(grid[at])
        axes.set_xlabel("\n".join(_lines(axes.get_xlabel(), 13)), size=9)
    for row, twins in enumerate(plots.values(), rows):
        for axes in twins:
            axes.set_subplotspec(grid[row, :])
    return _PICTURE * rows + sum(heights[rows:]) + _AROUND_PLOT * max(len(plots), 0.3)


def _narrowed(axes: Axes) -> float:
    """Fit a plot's labels to the width, and return the height that it then needs."""
    height = min(axes.bbox.height / axes.figure.dpi, _TALLEST_PLOT)
    if isinstance(axes.yaxis.get_major_locator(), FixedLocator) and len(axes.get_yticks()):
        names = [_lines(label.get_text(), _LABEL_LETTERS) for label in axes.get_yticklabels()]
        axes.set_yticks(axes.get_yticks(), ["\n".join(lines) for lines in names])
        axes.tick_params(axis="y", labelleft=True)
        height = max(height, (len(names) + 0.5) * (_LINE * max(map(len, names)) + 0.04))
    locator, across = axes.xaxis.get_major_locator(), axes.get_xticklabels()
    if isinstance(locator, MaxNLocator):
        locator.set_params(nbins=4)
    elif across and _LETTER * (longest := max(len(x.get_text()) for x in across)) * len(across) > 2.2:
        axes.tick_params(axis="x", labelrotation=90)
        height += _LETTER * longest
    return height


def _lines(text: str, letters: int) -> list[str]:
    """A shortened name may break where it was cut."""
    letters = letters * len(text) // max(width(text), 1)
    lines = textwrap.wrap(text.replace("...", "... "), max(letters, 1))
    return [line.replace("... ", "...") for line in lines]
