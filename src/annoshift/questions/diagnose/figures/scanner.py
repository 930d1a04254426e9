"""The two sides' mean images and spectra, before and after they were matched."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from numpy.typing import NDArray

from annoshift.core.result import Result
from annoshift.core.scanner import LEAST_PATIENTS, Grey, Scanner, View
from annoshift.questions.diagnose.prose.terms import Terms
from annoshift.report.figures.canvas import blank, dress, legend, literal
from annoshift.report.figures.style import BLUE, INK, MUTED, ORANGE

_LEAST_RANGE = 10  # grey levels, so that chance doesn't look like a difference
_LEAST_POWER = 1e-2

Stage = tuple[str, tuple[View, ...]]


def draw(result: Result) -> Figure:
    assert result.scanner is not None
    terms, stages = Terms(result), _stages(result.scanner)
    heights = [2.45] * len(stages) + [1.9] * len(stages) * shows_patients(result)
    figure = blank(sum(heights))
    rows = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    differences = [_difference(*views) for _, views in stages]
    reach = max([_LEAST_RANGE, *(np.abs(one).max() for one in differences if one is not None)])
    powers = np.array([view.spectrum[1:] for _, views in stages for view in views]).clip(min=_LEAST_POWER)
    for row, (title, views), difference in zip(rows, stages, differences, strict=False):
        row.suptitle(title, x=0.005, ha="left", size=11, color=INK, weight="bold")
        *panels, axes = row.subplots(1, 4, width_ratios=[1, 1, 1.2, 1.75])
        for panel, name, view in zip(panels, (terms.a, terms.b), views, strict=False):
            _picture(panel, view.mean, f"Mean of {literal(name, 16)}")
        _picture(
            panels[2], None, f"{literal(terms.b, 10)} minus {literal(terms.a, 10)}", hidden=difference is None
        )
        if difference is not None:
            shown = panels[2].imshow(difference, cmap="RdBu_r", vmin=-reach, vmax=reach)
            row.colorbar(shown, cax=panels[2].inset_axes((1.04, 0, 0.05, 1))).ax.tick_params(labelsize=8)
        _spectra(axes, terms, views)
        axes.set_ylim(powers.min() / 2, powers.max() * 2)
    for row, stage in zip(rows[len(stages) :], stages, strict=False):
        _examples(row, terms, stage)
    return figure


def _difference(a: View, b: View) -> NDArray[np.int_] | None:
    """B's mean picture minus A's: in colour, by the channel that differs most overall."""
    if a.mean is None or b.mean is None:
        return None
    channels = np.atleast_3d(b.mean - a.mean.astype(int))
    return channels[..., np.abs(channels).mean(axis=(0, 1)).argmax()]


def shows_patients(result: Result) -> bool:
    return result.scanner is not None and result.scanner.before[0].examples is not None


def caption(result: Result) -> str:
    assert result.scanner is not None
    text = (
        "Each side's mean image, their difference in levels, and the mean power of detail from coarse "
        "to fine. Blur lowers the right end of a spectrum, noise raises it, and contrast moves all of it."
    )
    if any(view.mean is not None and view.mean.ndim == 3 for view in result.scanner.before):
        text += " The difference is that of red, green or blue, whichever differs most."
    if any(view.mean is None for view in result.scanner.before):
        text += f" A mean of under {LEAST_PATIENTS} patients could show one, so it takes --show-images."
    return text + (" Below them are single patients." if shows_patients(result) else "")


def _stages(found: Scanner) -> list[Stage]:
    if found.outcome == "no_difference":
        return [("As given", found.before)]
    after = (
        "After the correction" if found.outcome == "corrected" else "The closest match, which was not valid"
    )
    return [("As given", found.before), (after, found.after)]


def _picture(axes: Axes, picture: Grey | None, label: str, *, hidden: bool = True) -> None:
    if picture is not None:
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255)
    elif hidden:
        axes.text(0.5, 0.5, "too few patients", ha="center", size=9, color=MUTED, transform=axes.transAxes)
    axes.set(xticks=[], yticks=[], frame_on=False, box_aspect=1 if picture is None and hidden else None)
    axes.set_xlabel(label, size=9.5, color=INK)


def _spectra(axes: Axes, terms: Terms, views: tuple[View, ...]) -> None:
    for view, colour, style in zip(views, (BLUE, ORANGE), ("-", "--"), strict=True):
        cycles = (np.arange(len(view.spectrum)) + 0.5) / len(view.spectrum) / 2
        axes.semilogy(cycles[1:], view.spectrum[1:].clip(min=_LEAST_POWER), style, color=colour, label="-")
    axes.set_xlim(0, 0.5)
    axes.minorticks_off()
    dress(axes, "", "Cycles a pixel", "Power")
    legend(axes, terms.a, terms.b)


def _examples(row: SubFigure, terms: Terms, stage: Stage) -> None:
    title, views = stage
    row.suptitle(f"{title}: single patients", x=0.005, ha="left", size=11, color=INK, weight="bold")
    shown = [
        (picture, literal(name, 16))
        for name, view in zip((terms.a, terms.b), views, strict=True)
        for picture in ([] if view.examples is None else view.examples)
    ]
    for axes, (picture, name) in zip(row.subplots(1, len(shown)), shown, strict=True):
        _picture(axes, picture, name)
