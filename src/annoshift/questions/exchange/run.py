"""`annoshift.summarise`, which each site runs at home, and `annoshift.combine`."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from annoshift.core.domain import Guess, Notes
from annoshift.core.rereaders import FIRST_BATCH
from annoshift.questions.diagnose.results import Comparisons, Diagnosis
from annoshift.questions.exchange import files, inputs, labels, model, prose
from annoshift.questions.exchange.command import AtOneSite, OfSummaries
from annoshift.questions.exchange.records import Model, SiteSummary
from annoshift.questions.exchange.sheets import AtHome
from annoshift.questions.exchange.site import Site
from annoshift.questions.exchange.sites import Given, diagnosed
from annoshift.questions.exchange.tallies import totals_of
from annoshift.questions.exchange.totals import Measured
from annoshift.questions.keywords import taking
from annoshift.questions.outlines import refuse_outlines
from annoshift.questions.reread.run import sheet_path
from annoshift.report import repeat
from annoshift.util.errors import InputError
from annoshift.util.parallel import one_thread
from annoshift.util.words import tidy


@dataclass(frozen=True, eq=False)
class Summarised:
    """One site's summary. Printing it says what it holds. The warnings and guesses are no part of it."""

    files: tuple[Path, ...]
    warnings: tuple[str, ...]
    guesses: tuple[Guess, ...] = field(repr=False)
    _summary: SiteSummary = field(repr=False)
    _text: str = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What the file holds."""
        return dict(json.loads(files.text_of(self._summary)))

    def __str__(self) -> str:
        return self._text


@taking(AtOneSite.options())
def summarise(
    table: Any,
    out: str | PathLike[str] | None = None,
    *,
    against: Any = None,
    draw: str | PathLike[str] | None = None,
    cases: int | None = None,
    **keywords: Any,
) -> Summarised:
    """Reduce one site's cases to counts and means that show no single patient, for `combine`.

    The first site's summary has its model. Each other site answers it, by giving it as `against`.

    Parameters
    ----------
    table : DataFrame, path or Domain
        The site's cases.
    out : path, optional
        Where to write the summary, as JSON. By default it isn't written.
    against : path or summary, optional
        The first site's summary.
    draw : path, optional
        Also write a blind sheet of the site's cases, for a reader who grades the other site's too. Give it
        back, filled in, as `reread`.
    cases : int, optional
        How many to draw: 100 by default.
    {options}

    Returns
    -------
    Summarised
        With the `files` written, `warnings`, and `to_dict()` for what would leave the site.

    Raises
    ------
    InputError
        Where the site is too small, or has other columns, units, labels or encoders than the first.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> north = annoshift.summarise(tables()["North"], label="grade", group="patient")
    >>> north.to_dict()["model"]["label"]["levels"]
    ['0', '1', '2', '3', '4']
    """
    asked = AtOneSite.of(keywords)
    refuse_outlines("summarise", [table], asked.settings)
    if draw is None and (cases is not None or asked.show):
        raise InputError("--cases and --show are for the sheet of --draw. Give that too, or leave them out.")
    if against is None and asked.settings.cut_b is not None:
        raise InputError("--cut-b is for a site that answers another, with --against. Give --cut here.")
    number = FIRST_BATCH // 2 if cases is None else cases
    path = None if out is None else files.destination(out)
    sheet = None if draw is None else _sheet_path(draw, number)
    origin, first = ("", None) if against is None else _opened(against, "first site's summary")
    if first and not first.model:
        raise InputError(f"{origin} is itself an answer. Give --against the first site's summary.")
    notes: Notes = []
    try:
        summary, used, home = _summary(table, asked, first, notes)
    except ValidationError as error:
        raise InputError(
            f"The data don't fit a summary: {files.first_fault(error)}. Shorten that name, or rescale "
            "those numbers."
        ) from None
    if path:
        files.check_replaceable(path, summary)
    said, written = list[str](), list[Path]()
    if sheet:
        written, filled, drawn = home.draw(home.ledger([]), sheet, number, asked.show, notes)
        said.append(prose.of_sheet(drawn, written, filled, _again(table, asked, against, out, filled)))
    if path:
        files.write(path, summary)
    if path or not sheet:
        said.insert(0, prose.of_summary(summary, used, path, origin))
    notes = list(dict.fromkeys([*home.site.dataset.notes, *notes]))
    return Summarised(
        (*filter(None, [path]), *written),
        tuple(note for note in notes if isinstance(note, str)),
        tuple(note for note in notes if isinstance(note, Guess)),
        summary,
        "\n\n".join(said),
    )


def _sheet_path(draw: str | PathLike[str], cases: int) -> Path:
    try:
        return sheet_path(draw, cases)
    except InputError as error:
        raise InputError(str(error).replace("--out", "--draw")) from None


def _summary(
    table: Any, asked: AtOneSite, first: SiteSummary | None, notes: Notes
) -> tuple[SiteSummary, Model, AtHome]:
    settings, theirs = asked.settings, first and first.model
    if first and theirs:
        settings = inputs.reading_for(theirs.encoder, labels.reading_as(first.rule, theirs.label, settings))
    site = Site(table, settings, "B" if first else "A")
    settings.progress("Summarising the site")
    with one_thread():
        if first and theirs:
            if site.fingerprint == first.site:
                raise InputError(
                    f"{site.origin} is the site that the first summary was made from. Run this on another "
                    "site's data; or for that summary with its re-reads, leave out --against."
                )
            used, cells = theirs, inputs.matched(site, theirs, notes)
            declared = bool(asked.settings.label_kind or asked.settings.cut_b)
            y = labels.on_scale(site, used.label, declared=declared, notes=notes)
            if first.totals.continuous:
                inputs.check_unit(site, "The label", y, *first.totals.continuous)
            counted = labels.counted(site, used.label, y, notes)
            measured = Measured(counted, used, cells, model.score(used, cells, counted.rows), own=False)
            role: dict[str, Any] = {"answers": used.digest()}
        else:
            label, y = labels.describe(site)
            counted = labels.counted(site, label, y, notes)
            used, cells, held_out = model.fit(counted, label, notes)
            measured = Measured(counted, used, cells, held_out, own=True)
            role = {"model": used, "errors": measured.errors()}
        totals = measured.totals()
    home = AtHome(counted, used.label, y, lambda: model.score(used, cells, np.arange(len(y))), table)
    summary = files.sealed(
        name=asked.name and tidy(asked.name),
        site=site.fingerprint,
        rule=labels.rule_of(settings),
        totals=totals,
        rereads=totals_of(home, home.ledger(notes)) if settings.reread else None,
        **role,
    )
    return summary, used, home


def _again(table: Any, asked: AtOneSite, against: Any, out: Any, filled: Path) -> str:
    """What summarises the site again, with the filled sheet."""
    settings = {name: value for name, value in asked.recorded.items() if name != "show"}
    settings["reread"] = [*settings.get("reread", ()), str(filled)]
    paths = {
        name: fspath(own)
        for name, own in (("against", against), ("out", out))
        if isinstance(own, str | PathLike)
    }
    if isinstance(table, str | PathLike) and (against is None or "against" in paths):
        return repeat.command(asked.as_flags(settings) | paths, [fspath(table)], "summarise")
    return repeat.call(settings | paths, "summarise", "table")


def _opened(item: Any, name: str) -> tuple[str, SiteSummary]:
    """A summary, and what messages call it."""
    if isinstance(item, Summarised):
        return f"The {name}", item._summary
    if isinstance(item, dict):
        return f"The {name}", files.parse(json.dumps(item, default=str), f"The {name}")
    if not isinstance(item, str | PathLike):
        raise InputError(
            f"The {name} is a {type(item).__name__}. Pass its path, or what `summarise` returned."
        )
    return fspath(item), files.read(Path(item).expanduser())


@taking(OfSummaries.options())
def combine(*summaries: Any, **keywords: Any) -> Diagnosis | Comparisons:
    """Diagnose sites from their summaries: each other site against the first, whose model they answer.

    Parameters
    ----------
    *summaries : path or summary
        The first site's and each answer to it, in any order; or one list of them.
    {options}

    Returns
    -------
    Diagnosis or Comparisons
        The second for more than two sites.

    Raises
    ------
    InputError
        Where a file is damaged or newer, answers another summary, or repeats a site.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> north, south = tables().values()
    >>> a = annoshift.summarise(north, label="grade", group="patient")
    >>> b = annoshift.summarise(south, label="grade", group="patient", against=a)
    >>> annoshift.combine(a, b).verdict
    'annotation'
    """
    asked = OfSummaries.of(keywords)
    items = list(
        summaries[0] if len(summaries) == 1 and isinstance(summaries[0], list | tuple) else summaries
    )
    given = []
    for place, item in enumerate(items, 1):
        origin, summary = _opened(item, f"summary in place {place}")
        given.append(Given(origin, summary, Path(item) if isinstance(item, str | PathLike) else None))
    with one_thread():
        result = diagnosed(given, asked.settings)
    recorded = {name: value for name, value in asked.settings.recorded.items() if name in asked.options()}
    return replace(result, settings=recorded)
