"""A draw of both sites' cases, mixed, as a blind worksheet with its record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Bools, Ints
from annoshift.questions.reread.cases import Cases
from annoshift.questions.reread.design import design, random_keys
from annoshift.questions.reread.draws import CODE_COLUMN, Draw, Drawn, Frame, beside, draws_in
from annoshift.questions.reread.equating.measure import shares_of
from annoshift.questions.reread.ledger import Ledger
from annoshift.questions.reread.page.render import Asked, Page, images_folder, write_page
from annoshift.questions.reread.source_table import SourceTable
from annoshift.read.images.manifests import path_column
from annoshift.read.images.paths import PATH_COLUMNS
from annoshift.report import spreadsheets
from annoshift.util.errors import InputError
from annoshift.util.progress import Progress
from annoshift.util.words import count, listing, name_key, natural, quote

_TELLING = 0.6  # a correlation between the order of the cases' names and their labels


@dataclass(frozen=True, eq=False)
class Site:
    """One site's cases that have any of the labels to be read. Each sequence has an entry for each label."""

    tables: Sequence[SourceTable]
    cases: Sequence[Cases]
    ledgers: Sequence[Ledger]

    @property
    def table(self) -> SourceTable:
        return self.tables[0]

    @property
    def name(self) -> str:
        return self.table.sample.name

    @cached_property
    def kept(self) -> Ints:
        """Each case's row of the user's table."""
        return np.unique(np.concatenate([own.kept for own in self.tables]))

    @cached_property
    def places(self) -> list[Ints]:
        """For each label, where its cases are among all."""
        return [np.searchsorted(self.kept, own.kept) for own in self.tables]

    def gathered(self, values: Sequence[Any]) -> NDArray[Any]:
        """Something that a case has whatever the label, from a list of it for each label."""
        found = np.empty(len(self.kept), object)
        for at, own in zip(self.places, values, strict=True):
            found[at] = own
        return found

    @cached_property
    def names(self) -> NDArray[Any]:
        return self.gathered([own.names for own in self.tables])

    @cached_property
    def free(self) -> Bools:
        """The cases with a label that is still to be read."""
        free = np.zeros(len(self.kept), bool)
        for at, ledger in zip(self.places, self.ledgers, strict=True):
            free[np.delete(at, np.array([*ledger.answers(self.name)], np.intp))] = True
        return free

    def check(self, case: int) -> str:
        name = self.names[case]
        return " ".join(dict.fromkeys(own.check(own.rows[name]) for own in self.tables if name in own.rows))

    def frame(self, sizes: Sequence[int] = ()) -> Frame:
        rows, digests = zip(*((len(own.kept), own.whole_check) for own in self.tables), strict=True)
        after = tuple(sorted(self.names[~self.free]))
        return Frame(self.name, self.table.sample.ids is not None, rows, digests, tuple(sizes), after)


def draw(sites: Sequence[Site], budget: int, seed: int, shown: Sequence[str]) -> Draw:
    """No case is drawn twice, and the controls that the latest readers have read count towards A's share."""
    ledger, left = sites[0].ledgers[0], [int(site.free.sum()) for site in sites]
    if not any(left):
        raise InputError(f"Every case of {_named(sites)} has been re-read, so none is left to draw.")
    counts = shares_of(budget, [ledger.read_by_latest(site.name) for site in sites], left)
    frames, cases, keys = list[Frame](), list[Drawn](), list[float]()
    for site, number in zip(sites, counts, strict=True):
        if not number:
            continue
        plan = design(list(zip(site.cases, site.places, strict=True)), number, site.free)
        own = seed + int((~site.free).sum())  # the cases that a batch left have high keys, so start afresh
        rows, chances = plan.pick(random_keys(site.names, own)), (plan.drawn / plan.sizes)[plan.strata]
        cases += [
            Drawn(site.names[r], len(frames), int(plan.strata[r]), float(chances[r]), site.check(r))
            for r in rows
        ]
        keys += random_keys(site.name + "\n" + site.names[rows], own, "deal").tolist()
        frames.append(site.frame(plan.sizes.tolist()))
    batch = max((own.look[0] for own in ledger.batches), default=0) + 1
    return Draw(batch, tuple(frames), tuple(cases[at] for at in np.argsort(keys)), tuple(shown)).tagged()


def _named(sites: Sequence[Site]) -> str:
    return listing((site.name for site in sites), quoted=False)


def stored_draw(path: Path, sites: Sequence[Site], fresh: Draw) -> Draw | None:
    """A page may be made for a sheet that was drawn before, even if a new draw would take other cases."""
    now = [(own.name, own.digests, own.after) for own in (site.frame() for site in sites)]
    for other, record in draws_in([path.parent] * (path.suffix.lower() == ".html")):
        fits = all((own.name, own.digests, own.after) in now for own in record.sites)
        if other == beside(path) and record != fresh and fits:
            return record
    return None


class Picked:
    """A draw's cases, found again in the sites' tables."""

    def __init__(self, record: Draw, sites: Sequence[Site]) -> None:
        self.record, self.settings = record, sites[0].table.settings
        self.sites = [next(site for site in sites if site.name == own.name) for own in record.sites]
        self.everywhere = sites
        site_of = np.array([case.site for case in record.cases])
        names = np.array([case.case for case in record.cases], object)
        self.rows = [pd.Index(own.names).get_indexer(names[site_of == k]) for k, own in enumerate(self.sites)]
        self._order = np.argsort(np.argsort(site_of, kind="stable"))
        self.pictured = sites[0].table.sample.pictures is not None

    def _mixed(self, columns: Sequence[Any]) -> pd.Series:
        """Each site's values for its drawn cases, in the sheet's order."""
        return pd.concat(map(pd.Series, columns), ignore_index=True).iloc[self._order].reset_index(drop=True)

    def _column(self, of_table: Any) -> pd.Series:
        each = zip(self.sites, self.rows, strict=True)
        return self._mixed([of_table(site.table).iloc[site.kept[rows]] for site, rows in each])

    def sheet(self, show: Sequence[str], asked: Sequence[Asked]) -> pd.DataFrame:
        """The codes, what the user chose to show, and a blank column for each label."""
        self._check_blind(show)
        columns: dict[str, Any] = {CODE_COLUMN: self.record.codes}
        first, each = self.sites[0].table, list(zip(self.sites, self.rows, strict=True))
        if not self.pictured:  # an image's id is often its file's name, which may hold its label
            if (ids := first.role("id", self.settings.id)) is not None:
                columns[str(ids.name)] = self._column(lambda own: own.role("id", self.settings.id))
            elif len(self.everywhere) == 1:
                columns["row"] = first.lines_of(self.sites[0].kept[self.rows[0]])
            if not show and len(columns) == 1:
                raise InputError(
                    "The reader would have nothing to go by. Name the column by which a case is looked up "
                    "with --id, or the columns to grade from with --show."
                )
        for name in show:
            columns.setdefault(name, self._column(lambda own, name=name: own.source.column(name, "--show")))
        index = self._mixed(
            [site.table.source.table.frame.index[site.kept[rows]].to_flat_index() for site, rows in each]
        )
        table = pd.DataFrame(columns | dict.fromkeys(own.column for own in asked))
        if len(self.everywhere) == 1:
            return table.set_axis(first.source.table.frame.index[self.sites[0].kept[self.rows[0]]])
        domains = [self.record.sites[case.site].name for case in self.record.cases]
        return table.set_axis(pd.MultiIndex.from_arrays([domains, index], names=["domain", None]))

    def _check_blind(self, show: Sequence[str]) -> None:
        labels = {name_key(own.label_column) for site in self.everywhere for own in site.tables}
        if told := [name for name in show if name_key(name) in labels]:
            raise InputError(
                f"--show names the label, {quote(told[0])}, and a re-read must be blind. Leave it out."
            )

    def key(self, show: Sequence[str]) -> pd.DataFrame | None:
        """Where the reader has only ids to go by, and both sites have such an id: which case each code is."""
        first, *others = (set(site.names) for site in self.everywhere)
        cases = self.record.cases
        if show or self.pictured or not (others and first & others[0] & {case.case for case in cases}):
            return None
        sites = [self.record.sites[case.site].name for case in cases]
        return pd.DataFrame(
            {CODE_COLUMN: self.record.codes, "site": sites, "id": [case.case for case in cases]}
        )

    def page(self, table: pd.DataFrame, show: Sequence[str], asked: Sequence[Asked]) -> Page:
        """The page shows the chosen columns, or else the id. It names no file or site."""
        chosen = dict.fromkeys(show or table.columns[1 : -len(asked)])
        names = [name for name in chosen if name not in self._telling(show)]
        if not names and not self.pictured:
            raise InputError(
                "The page would show nothing of a case. Name columns for the grader with --show."
            )
        paths = [
            site.gathered([own.sample.pictures and own.sample.pictures.paths for own in site.tables])[rows]
            for site, rows in zip(self.sites, self.rows, strict=True)
        ]
        images = np.concatenate(paths)[self._order].tolist() if self.pictured else []
        return Page(self.record.codes, asked, table[names], images)

    def _telling(self, show: Sequence[str]) -> list[str]:
        """Those of the chosen columns that name a case's site or file."""
        hidden = [self.settings.domain, self.settings.time]
        if show and self.pictured:
            hidden += [*PATH_COLUMNS, self.settings.id]
            hidden += [path_column(site.table.source, self.settings) for site in self.sites]
        return [name for name in show if name_key(name) in map(name_key, filter(None, hidden))]

    def cautions(self, budget: int, path: Path, page: Page | None, show: Sequence[str]) -> Iterator[str]:
        record = self.record
        if page and (hidden := self._telling(show)):
            yield f"The page leaves out {listing(hidden)}, since a grader mustn't see a case's site or file."
        if len(record.cases) < budget:
            yield f"There are only {count(len(record.cases), 'case')} to draw, so the sheet has them all."
        named = not self.pictured and not (page and show and self.settings.id not in show)
        for site, rows in zip(self.sites, self.rows, strict=True) if named else ():
            order = np.argsort(
                sorted(range(len(rows)), key=[natural(n) for n in site.names[rows]].__getitem__)
            )
            labels = (
                pd.Series(site.gathered([own.y for own in site.cases])[rows], dtype=float).rank().to_numpy()
            )
            if len(site.tables) == 1 and np.ptp(labels) and abs(np.corrcoef(order, labels)[0, 1]) > _TELLING:
                yield (
                    f"The {'ids' if record.sites[0].by_id else 'rows'} of {site.name} run in the order of "
                    "its labels, so they give those away. Have someone else look up the cases, and show the "
                    f"grader only the {quote(CODE_COLUMN)}."
                )
        for other, earlier in draws_in([path.parent]):
            if other != beside(path) and earlier.tag == record.tag:
                yield f"These are the cases of {other} again. For new ones, give its sheet as --reread."


def key_beside(sheet: Path) -> Path:
    return sheet.with_name(f"{sheet.stem}.key.csv")


def store(
    path: Path,
    table: pd.DataFrame,
    record: Draw,
    asked: Sequence[Asked],
    page: Page | None,
    key: pd.DataFrame | None,
    progress: Progress,
) -> list[Path]:
    """Write the sheet, any page and key, and the record; or nothing, if a file is in the way of one."""
    sheets, html = ([], path) if path.suffix.lower() == ".html" else ([path], path.with_suffix(".html"))
    pages = [html, *[images_folder(html)] * bool(page.images)] if page else []
    kept: dict[Path, str | pd.DataFrame] = {} if key is None else {key_beside(path): key}
    kept[beside(path)] = record.text()
    new = {} if (beside(path), record) in draws_in([path.parent]) else kept
    for taken in (*sheets, *pages, *new):
        spreadsheets.check_free(taken)
    pages = write_page(html, page, progress) if page else []
    for name, content in new.items():
        spreadsheets.write(name, content)
    for name in sheets:
        spreadsheets.write(name, table, [own.choices for own in asked])
    return [*sheets, *pages, *kept]
