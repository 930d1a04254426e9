"""A site's input columns as the first site's model takes them, or an error if they are other inputs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Notes
from annoshift.core.options import Pixels
from annoshift.core.scale import log_odds
from annoshift.core.settings import Settings
from annoshift.questions.exchange.disclosure import LEAST_IN_CELL, common, rounded_for, significant
from annoshift.questions.exchange.records import MOST_CATEGORIES, Column, Encoder, Model
from annoshift.questions.exchange.site import Cases, Site
from annoshift.read.tables.cells import looks_like_date
from annoshift.util.errors import InputError
from annoshift.util.words import listing, name_key, name_keys, quote, typed

SCORE = "(your score)"
FAR = 5.0  # SDs from the first site's centre, to which a value is pulled in
_LONGEST_CATEGORY = 40  # characters: anything longer is free text
_FILE_NAME = re.compile(r"\\|/.*/|^/|\w\.[a-z]\w{1,3}$")
_OF_MANY = 0.05  # of the rows, which a value needs where there are so many that they may be patients' ids
_OTHER_SPREAD = 8  # times the first site's
Cells = Floats | pd.Categorical


def kind_of_score(site: Site) -> Literal["number", "probability"] | None:
    if site.sample.scores is None:
        return None
    scores = site.top_coded(site.sample.scores)
    return "probability" if np.mean((scores >= 0) & (scores <= 1)) > 0.99 else "number"


def with_score(site: Site, kind: str | None) -> dict[str, Cells]:
    """The site's columns, after the user's own score if there is one."""
    if (scores := site.sample.scores) is None:
        return site.columns
    return {
        SCORE: site.top_coded(log_odds(scores, 1e-4) if kind == "probability" else scores),
        **site.columns,
    }


def describe(cases: Cases, cells: dict[str, Cells], most_categories: int, notes: Notes) -> list[Column]:
    """The first site's columns, each with its common categories or a rounded centre and scale."""
    columns, aside = [], []
    for name, own in cells.items():
        column = partial(Column, name=name, case_mix=name in cases.site.dataset.case_mix)
        if isinstance(own, pd.Categorical) and len(names := _categories(cases, own)[:most_categories]) > 1:
            columns.append(column(categories=names))
        elif not isinstance(own, pd.Categorical) and len(known := _known(own[cases.rows])) and np.ptp(known):
            scale = significant(known.std(), 2)
            columns.append(column(centre=rounded_for(known.mean(), scale / 2), scale=scale))
        elif pd.notna(own).any() and cases.groups.count(_differs(own[cases.rows])) < LEAST_IN_CELL:
            columns.append(column(constant=True))
        else:
            aside.append(name)
    if aside:
        notes.append(
            f"Set aside {listing(aside)}: no two plain values that {LEAST_IN_CELL} patients each have."
        )
    return columns


def _categories(cases: Cases, cells: pd.Categorical) -> list[str]:
    """Those that may be named, the commonest first: no rare value, free text, date or file's name."""
    codes = cells.codes[cases.rows].astype(np.intp)
    sizes = np.bincount(codes[codes >= 0], minlength=len(cells.categories))
    usable = common(codes, len(sizes), cases.groups)
    if np.count_nonzero(sizes) > MOST_CATEGORIES:
        usable &= sizes >= _OF_MANY * len(codes)
    names = (str(cells.categories[k]) for k in np.argsort(-sizes, kind="stable") if usable[k])
    return [
        name
        for name in names
        if len(name) <= _LONGEST_CATEGORY and not (looks_like_date(name) or _FILE_NAME.search(name))
    ]


def _differs(cells: Cells) -> Bools:
    """Whether each row has another value than the commonest."""
    codes = pd.factorize(cells, sort=True)[0]
    return np.asarray((codes >= 0) & (codes != np.bincount(codes[codes >= 0], minlength=1).argmax()))


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def features(column: Column, cells: Cells, rows: Ints) -> Iterator[Floats]:
    """A number's standardised value, or whether it is each category or another; then whether it is blank."""
    if column.constant:
        yield _differs(cells[rows]).astype(float)
        yield np.zeros(len(rows))
    elif isinstance(cells, pd.Categorical):
        places, other = pd.Index(column.categories).get_indexer(cells.categories), len(column.categories)
        codes = np.r_[np.where(places < 0, other, places), other + 1][cells.codes[rows]]
        yield from ((codes == k) * 1.0 for k in range(column.features))
    else:
        blank = np.isnan(values := cells[rows])
        yield np.where(blank, 0.0, np.clip((values - column.centre) / column.scale, -FAR, FAR))
        yield blank * 1.0


def reading_for(first: Encoder | None, settings: Settings) -> Settings:
    """Images are read at the first site's size. Which network embeds them is only ever this user's choice."""
    if first and first.of == "text" and not settings.text:
        raise InputError("The first site's inputs are texts. Name this site's column of texts with --text.")
    if first and first.image_size in Pixels.sizes and not (settings.image_size or settings.text):
        return replace(settings, image_size=first.image_size)
    return settings


def matched(site: Site, model: Model, notes: Notes) -> dict[str, Cells]:
    """Another site's columns, under the names that the model has for them."""
    _check_encoder(site, model.encoder)
    if (model.own_score is None) != (site.sample.scores is None):
        which = "The first site gave" if model.own_score else "Only this site gives"
        raise InputError(f"{which} a model's own output, with --score. Give it at both sites, or at neither.")
    own = with_score(site, model.own_score)
    names = dict(zip(name_keys(list(own)), own, strict=True)) | {name: name for name in own}
    found = {one.name: names.get(one.name, names.get(name_key(one.name))) for one in model.columns}
    if lacking := [one.name for one in model.columns if found[one.name] is None and not one.constant]:
        raise _other_columns(site, model, lacking)
    if not model.embedding and (extra := [name for name in own if name not in found.values()]):
        notes.append(f"Set aside {listing(extra)}: not in the first site's summary.")
    cells: dict[str, Cells] = {}
    for column in model.columns:
        given = own[name] if (name := found[column.name]) else np.zeros(len(site.y))
        cells[column.name] = given = given if column.constant else _as_typed(site, column, given, notes)
        if column.numeric and not model.encoder and column.name != SCORE:
            check_unit(site, f"Column {quote(column.name)}", np.asarray(given), column.centre, column.scale)
    return cells


def _check_encoder(site: Site, first: Encoder | None) -> None:
    def said(one: Encoder | None) -> str:
        if one is None:
            return "a table's columns"
        name = quote(one.name) if one.name else "a local model"
        size = f", at {one.image_size} pixels, in {'colour' if one.colour else 'grey'}" * (one.of == "images")
        return f"{one.of}, embedded by {name} ({one.fingerprint}){size}"

    own = site.encoder
    if (own and own.model_copy(update={"name": ""})) != (first and first.model_copy(update={"name": ""})):
        raise InputError(
            f"The encoders differ. The first site's inputs are {said(first)}; those of {site.origin} are "
            f"{said(own)}. Give the --encoder, --colour and --image-size that the first site used."
        )


def _other_columns(site: Site, model: Model, lacking: list[str]) -> InputError:
    if there := [name for name in lacking if site.source.find(name) is not None]:
        reasons = [note for note in site.dataset.warnings if quote(there[0]) in note]
        return InputError(
            f"The first site's summary uses {listing(there)}, which {site.origin} has but not as an input. "
            + "".join(f"{reason} " for reason in reasons[:1])
            + "If it is one, name the inputs with --features. If not, ask the first site to summarise again "
            f"with --ignore {typed(','.join(there[:20]))}."
        )
    fix = "Use the first site's encoder." if model.embedding else "Rename your columns to match, add empty "
    fix += "ones, or ask the first site to summarise again without them (--ignore)." * (not model.embedding)
    return InputError(f"The columns differ: {site.origin} lacks the first site's {listing(lacking)}. {fix}")


def _as_typed(site: Site, column: Column, cells: Cells, notes: Notes) -> Cells:
    """Numbers where the first site has numbers, and categories where it has those."""
    name = quote(column.name)
    if isinstance(cells, pd.Categorical) and not column.categories:
        raise InputError(
            f"Column {name} holds numbers at the first site, and words in {site.origin}. Code it as the "
            "first site does, or declare words that mean missing with --missing."
        )
    if not column.categories:
        if np.isnan(cells).all():
            notes.append(f"Column {name} has no values here, or too few to show, which widens the bounds.")
        return cells
    if not isinstance(cells, pd.Categorical):  # such as 1 and 2, where the first site also has 2a
        codes, numbers = pd.factorize(cells)
        cells = pd.Categorical(np.array([*(f"{number:.15g}" for number in numbers), None], object)[codes])
    if cells.isin(column.categories).sum() < 0.1 * cells.notna().sum():
        notes.append(
            f"Column {name} has hardly any of the first site's values, {listing(column.categories, 4)}, "
            "which widens the bounds. If its own mean the same, recode them and run this again."
        )
    return cells


def check_unit(site: Site, what: str, values: Floats, centre: float, scale: float) -> None:
    """Stop where a measurement's size and spread both differ as another unit makes them."""
    known = _known(values)
    if site.settings.same_instruments or len(np.unique(known[:1000])) <= 2 * LEAST_IN_CELL:
        return
    mean, spread = float(known.mean()), float(known.std())
    ratio, from_zero = spread / scale, abs(centre) > 2 * scale
    factor = mean / centre if from_zero else ratio  # another unit multiplies both alike
    apart = from_zero and abs(mean - centre) > 1.5 * (spread + scale) and not 0.5 < factor < 2
    if factor / 2 < ratio < 2 * factor and (apart or not 1 / _OTHER_SPREAD < ratio < _OTHER_SPREAD):
        raise InputError(
            f"{what} seems to be in another unit: it is about {mean:.3g} ± {spread:.2g} in {site.origin}, "
            f"and {centre:.3g} ± {scale:.2g} at the first site. Convert it; or if the two do measure alike, "
            "say so with --same-instruments."
        )
