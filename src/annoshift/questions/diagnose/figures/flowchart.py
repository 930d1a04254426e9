"""The flowchart from evidence to verdict, with one result's path marked."""

from __future__ import annotations

from collections.abc import Collection

from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from annoshift.core.verdicts import Path
from annoshift.questions.diagnose.prose.flowchart import Branch, Leaf, Node, route, tree
from annoshift.report.figures.style import BLUE, INK, MUTED, PALE_BLUE, PAPER, RULE

# In inches, from the top left. Every verdict has a row of its own, in the last column.
_MARGIN, _ROW, _BOX, _STEP, _LEAF = 0.08, 0.4, 1.66, 2.38, 2.42
_BOX_HEIGHT, _LEAF_HEIGHT = 0.36, 0.26
_LEAST_DROP = 1.5  # rows from one question of the first column to the next, to leave room for the answer


def draw(path: Path = (), *, paired: bool = False) -> Figure:
    """Without a path, the plain flowchart. Paired cases are asked other questions."""
    root = tree(path, paired=paired)
    return _Chart(root, [branch for _, branch in route(root, path) or ()]).figure


def _goes_down(node: Node, column: int) -> Branch | None:
    """The main line of questions runs down the first column: each one's last answer, while it asks on."""
    last = node.branches[-1]
    return last if column == 0 and len(node.branches) == 2 and isinstance(last.then, Node) else None


def _extent(node: Node | Leaf, column: int) -> tuple[float, int]:
    """The rows and the columns of questions that a node takes, with all that follows it."""
    if isinstance(node, Leaf):
        return 1, column
    down = _goes_down(node, column)
    sizes = [_extent(branch.then, column + (branch is not down)) for branch in node.branches]
    rows = max(sum(rows for rows, _ in sizes[:-1]), _LEAST_DROP if down else 0) + sizes[-1][0]
    return rows, max(columns for _, columns in sizes)


class _Chart:
    def __init__(self, root: Node, taken: Collection[Branch]) -> None:
        rows, columns = _extent(root, 0)
        self.taken, self.leaf_x = taken, _MARGIN + columns * _STEP + 0.4
        width, height = self.leaf_x + _LEAF + _MARGIN, rows * _ROW + 2 * _MARGIN
        self.figure = Figure(figsize=(width, height), facecolor=PAPER)
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self.axes.set_axis_off()
        self._place(root, 0, 0, reached=bool(taken))

    def _place(self, node: Node | Leaf, row: float, column: int, *, reached: bool) -> None:
        x, y = _MARGIN + column * _STEP, _y(row)
        self._box(node, self.leaf_x if isinstance(node, Leaf) else x, y, reached)
        if isinstance(node, Leaf):
            return
        down, stem, lowest = _goes_down(node, column), x + _BOX + 0.1, row + _LEAST_DROP
        for branch in node.branches:
            row = max(row, lowest) if branch is down else row
            taken, to_y = branch in self.taken, _y(row)
            if branch is down:
                middle, top = x + _BOX / 2, to_y - _BOX_HEIGHT / 2
                self._line([middle, middle], [y + _BOX_HEIGHT / 2, top], taken)
                self._label(branch.text, middle + 0.06, (y + _BOX_HEIGHT / 2 + top) / 2 + 0.06, taken)
            else:
                to_x = self.leaf_x if isinstance(branch.then, Leaf) else x + _STEP
                self._line([x + _BOX, stem, stem, to_x], [y, y, to_y, to_y], taken)
                self._label(branch.text, stem + 0.04, to_y - 0.02, taken)
            next_column = column + (branch is not down)
            self._place(branch.then, row, next_column, reached=taken)
            row += _extent(branch.then, next_column)[0]

    def _box(self, node: Node | Leaf, x: float, y: float, reached: bool) -> None:
        leaf = isinstance(node, Leaf)
        width, height = (_LEAF, _LEAF_HEIGHT) if leaf else (_BOX, _BOX_HEIGHT)
        self.axes.add_patch(
            FancyBboxPatch(
                (x, y - height / 2),
                width,
                height,
                boxstyle=f"round,pad=0,rounding_size={0.12 if leaf else 0.03}",
                facecolor=(BLUE if leaf else PALE_BLUE) if reached else PAPER,
                edgecolor=BLUE if reached else RULE,
                linewidth=1.6 if reached else 0.8,
                zorder=3,
            )
        )
        ink = PAPER if reached and leaf else INK if reached or not self.taken else MUTED
        self.axes.text(x + width / 2, y, node.text, ha="center", va="center", size=8.5, color=ink, zorder=4)

    def _line(self, xs: list[float], ys: list[float], taken: bool) -> None:
        self.axes.plot(
            xs, ys, color=BLUE if taken else RULE, linewidth=2.4 if taken else 0.9, zorder=1 + taken
        )

    def _label(self, text: str, x: float, y: float, taken: bool) -> None:
        self.axes.text(x, y, text, va="bottom", size=8.5, color=BLUE if taken else MUTED)


def _y(row: float) -> float:
    return _MARGIN + (row + 0.5) * _ROW
