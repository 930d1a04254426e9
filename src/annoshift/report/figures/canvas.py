"""What the report's figures share: their size, their axes' dress, and users' names as plain text."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from annoshift.report.figures.style import INK, MUTED, PAPER, RULE
from annoshift.util.words import short, width

_WIDTH = 8.6  # inches: a page shows this at its own size


class _Shown(Figure):
    """A notebook shows it without pyplot, whose global state a library shouldn't touch."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def blank(height: float) -> Figure:
    """Keep its text at 9 points or more. `page.picture` then makes it legible on a phone too."""
    return _Shown(figsize=(_WIDTH, height), layout="constrained", facecolor=PAPER)


def literal(text: str, most: int = 80) -> str:
    """Matplotlib would set what stands between two dollar signs as a formula.

    Names from `Terms`, `terms.comparisons` or `words.among` stay apart, however short they are cut.
    """
    room = most * len(shown := short(text, most)) // max(width(shown), 1)
    return (shown if width(shown) <= most else short(text, room)).replace("$", r"\$")


def dress(axes: Axes, title: str, x: str = "", y: str = "") -> None:
    axes.set_title(title, loc="left", size=11, color=INK, weight="bold", wrap=True)
    axes.set_xlabel(x, size=9.5, color=MUTED, wrap=True)
    axes.set_ylabel(y, size=9.5, color=MUTED)
    axes.tick_params(labelsize=9.5, color=RULE, labelcolor=INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)


def legend(axes: Axes, *names: str) -> None:
    # A label that starts with an underscore would be left out.
    handles = axes.get_legend_handles_labels()[0]
    axes.legend(handles, [f" {literal(name, 30)}" for name in names], frameon=False, fontsize=9.5)
