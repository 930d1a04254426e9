"""What the report's figures share: their size, their axes' dress, and users' names as plain text."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from annoshift.report.figures.style import INK, MUTED, PAPER, RULE
from annoshift.report.prose.terms import Terms, short

_WIDTH = 9.6


class _Shown(Figure):
    """A notebook shows it without pyplot, whose global state a library shouldn't touch."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def blank(height: float) -> Figure:
    return _Shown(figsize=(_WIDTH, height), layout="constrained", facecolor=PAPER)


def literal(text: str, most: int = 80) -> str:
    """Matplotlib would set what stands between two dollar signs as a formula."""
    return short(text, most).replace("$", r"\$")


def dress(axes: Axes, title: str, x: str = "", y: str = "") -> None:
    axes.set_title(title, loc="left", size=11, color=INK, weight="bold")
    axes.set_xlabel(x, size=9.5, color=MUTED)
    axes.set_ylabel(y, size=9.5, color=MUTED)
    axes.tick_params(labelsize=9.5, color=RULE, labelcolor=INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)


def legend(axes: Axes, terms: Terms) -> None:
    # A label that starts with an underscore would be left out.
    handles = axes.get_legend_handles_labels()[0]
    axes.legend(
        handles, [f" {literal(name, 30)}" for name in (terms.a, terms.b)], frameon=False, fontsize=9.5
    )
