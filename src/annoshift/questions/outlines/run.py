"""`diagnose` and `raters` on outlines, and their result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from annoshift.core.domain import Guess, Notes
from annoshift.core.result import ManyResults, Origin, Result
from annoshift.core.settings import OPTIONS, Settings
from annoshift.questions.diagnose.results import Comparisons, Diagnosis
from annoshift.questions.outlines import gaps, rereads
from annoshift.questions.outlines.examples import examples
from annoshift.questions.outlines.gaps import Label, each_gap
from annoshift.questions.outlines.numbers import Outlined, tabulate
from annoshift.questions.outlines.readers import joined, of_domains, of_raters_tables
from annoshift.questions.outlines.records import Obstacle, OutlineResults
from annoshift.questions.outlines.report import OutlinesReport
from annoshift.read.images.cache import kept_for_a_run
from annoshift.report.views import Views
from annoshift.util.errors import InputError

if TYPE_CHECKING:
    from annoshift.questions.raters.command import WhichRater

# Any other option is refused, so that a new one can't be ignored unseen.
_HEEDED = (
    *("masks", "boxes", "label", "positive", "negative", "blank", "id", "group", "ignore"),
    *("domain", "reference", "names", "paired", "time", "at", "date_order"),
    *("missing", "columns", "sheet", "sheet_b", "encoding", "decimal", "cache"),
    *("tolerance", "seed", "rules", "harmonise"),
)
_BETWEEN_SITES = ("encoder", "colour", "patient_pattern", "reread", "same_reader")


@dataclass(frozen=True)
class Outlines(Views, OutlineResults):
    """Who outlines more cases, more lesions or larger ones. `diagnose` and `raters` return it for outlines.

    Attributes
    ----------
    outlines : mapping
        The command's usual result under "found", "count" and "size". The gap in size is the natural log of
        a ratio of areas or volumes.
    flagged : list
        The domains or raters with any of those gaps.
    undecided : bool
        No gap is shown, and one above `tolerance` isn't ruled out, or the outlines agree poorly.
    drawn : mapping
        Under each name, what they drew: `found`, `count` and `size`, and on shared images their `dice`,
        surface `distance` and `misses` by size.
    warnings, guesses : tuple
        What to check in the data, and what reading it assumed.

    Examples
    --------
    Two synthetic readers box the same 40 lesions, and Bob's boxes are a tenth wider:

    >>> import pandas as pd
    >>> import annoshift
    >>> ann = pd.DataFrame({"case": range(40), "x0": 0, "y0": 0, "x1": range(20, 60), "y1": 30})
    >>> bob = ann.assign(x1=ann["x1"] * 1.1)
    >>> result = annoshift.diagnose({"Ann": ann, "Bob": bob}, boxes="x0,y0,x1,y1", id="case", paired=True)
    >>> result.flagged, round(result.outlines["size"].bounds.low, 3), round(result.drawn["Bob"].dice, 2)
    (['Bob'], 0.095, 0.95)
    """

    def _report(self) -> OutlinesReport:
        return OutlinesReport(self)


def compare_domains(a: Any, b: Any, settings: Settings, *, modelled: bool = True) -> Outlines:
    """`diagnose`. Drawing cases to re-read needs no model, and so passes `modelled=False`."""
    notes: Notes = []
    _check_options(settings, _HEEDED + _BETWEEN_SITES, "with outlines")
    readings, pairs = of_domains(a, b, settings, notes)
    names = [own.source.name for own in readings]
    if pairs:
        _check_options(settings, _HEEDED, "on shared images, which need no model and no re-read")
    whose = np.repeat(names, list(map(len, readings))).tolist()
    outlined, origin = (
        tabulate(readings, whose, pairs, settings, notes),
        Origin(a, b, settings, len(names) > 2),
    )
    if pairs:
        shapes = _each(outlined, names, settings, gaps.on_shared_cases, shared=True)
        obstacles: dict[tuple[str, str], Obstacle] = {
            (one.b.name, gap): "few_cases"
            for gap, shape in shapes.items()
            for one in (shape.comparisons.values() if origin.many else [shape])
            if one.annotation.status == "not_identifiable"
        }
        more: dict[str, Any] = {"obstacles": obstacles, "origin": origin}
        return _result(shapes, outlined, names, names[:1], settings, notes, shared=True, **more)

    from annoshift.questions.outlines.sites.compare import Model

    second = rereads.read_back(origin, outlined, joined(readings), notes) if settings.reread else None
    modelled = modelled and not (second and find_spec("torch") is None)
    model = Model(outlined, [own.source for own in readings], settings, notes)

    def compare(label: Label, two: Sequence[str]) -> Result:
        result = model.suggest(label, two, modelled=modelled)
        return second.settled(result, label, notes) if second else result

    with kept_for_a_run():
        shapes = _each(outlined, names, settings, compare, shared=False)
    cases = outlined.readings.assign(read=False)
    result = _result(shapes, outlined, names, names[:1], settings, notes, shared=False, origin=origin)
    result = replace(result, obstacles=model.obstacles, checks=model.checks, cases=cases)
    if second is None:
        return result
    read = second.answers.set_index(["name", "case"]).index
    cases["read"] = cases.set_index(["name", "case"]).index.isin(read)
    drawn = {
        name: replace(result.drawn[name], dice=own.dice, distance=own.distance, misses=own.misses)
        for name, own in second.outlined.drawn(names).items()
    }
    shown = examples(second.outlined, [rereads.READER]) if settings.show_images else ()
    return replace(
        result, drawn=drawn, examples=shown, batches=max(own.batch for own in second.draws.values())
    )


def of_raters(tables: Sequence[Any], asked: WhichRater, out: object = None) -> Outlines:
    """`raters`."""
    from annoshift.questions.raters.run import of_numbers

    settings, notes = asked.settings, Notes()
    _check_options(settings, _HEEDED, "with outlines")
    if out is not None:
        raise InputError("--out writes labels on a common scale, and outlines have none. Leave it out.")
    readings, whose, standard, pairs = of_raters_tables(tables, asked, notes)
    outlined, names = tabulate(readings, whose, pairs, settings, notes), list(dict.fromkeys(whose))

    def compare(label: Label) -> Any:
        # A rater who shares no lesion with anyone gets a case of their own, which links them to nobody.
        absent = sorted(set(names) - set(label.rows["name"]))
        alone = pd.DataFrame({"name": absent, "case": absent, "patient": absent}).assign(value=0.0)
        rows = pd.concat([label.rows, alone.assign(case="\n" + alone["case"])] if absent else [label.rows])
        rows = rows.sort_values("name", key=lambda own: own.map(names.index), kind="stable")
        frame = rows.rename(columns={"name": "rater"}).reset_index(drop=True)
        found = of_numbers(frame, label.scale, replace(asked, settings=label.settings), [])
        return replace(found, settings={})

    shapes = each_gap(outlined, settings, compare, shared=True)
    result = _result(shapes, outlined, names, standard, settings, notes, shared=True)
    return replace(result, settings=asked.recorded)


def _each(
    outlined: Outlined, names: Sequence[str], settings: Settings, compare: Any, **how: Any
) -> dict[str, Any]:
    """Each other domain against the first, for each gap."""

    def answer(label: Label) -> Diagnosis | Comparisons:
        each = {name: compare(label, (names[0], name)) for name in names[1:]}
        return (
            Comparisons._of(ManyResults(names[0], each)) if len(each) > 1 else Diagnosis._of(each[names[1]])
        )

    return each_gap(outlined, settings, answer, comparisons=len(names) - 1, **how)


def _result(
    shapes: dict[str, Any],
    outlined: Outlined,
    names: Sequence[str],
    standard: Sequence[str],
    settings: Settings,
    notes: Notes,
    **more: Any,
) -> Outlines:
    distinct = dict.fromkeys(notes)
    return Outlines(
        outlines=shapes,
        drawn=outlined.drawn(names, standard),
        unit=outlined.unit,
        length_unit=outlined.length_unit,
        tolerance=settings.tolerance or gaps.TOLERANCE,
        boxes=outlined.boxes,
        volumes=outlined.volumes,
        examples=examples(outlined, standard) if settings.show_images else (),
        warnings=tuple(note for note in distinct if isinstance(note, str)),
        guesses=tuple(note for note in distinct if isinstance(note, Guess)),
        settings=settings.recorded,
        **more,
    )


def _check_options(settings: Settings, heeded: Sequence[str], where: str) -> None:
    if settings.findings:
        raise InputError("Outlines are compared one class at a time. Give --positive in place of --findings.")
    for name in settings.recorded.keys() - heeded:
        raise InputError(f"{OPTIONS[name].flag} can't be used {where}. Leave it out.")
    if (size := settings.tolerance or 0) >= 1:
        raise InputError(
            f"--tolerance is {size:g}, but for outlines it is a share, under 1. For {size:g}%, give "
            f"{size / 100:g}."
        )
