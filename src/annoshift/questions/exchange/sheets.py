"""One site's own sheet of cases to re-read: drawing it at home, and reading it back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.domain import Notes
from annoshift.core.result import Origin
from annoshift.core.rules import Rules
from annoshift.engine.evidence.rows import Rows
from annoshift.questions.exchange.labels import scale_of
from annoshift.questions.exchange.records import Label
from annoshift.questions.exchange.site import Cases
from annoshift.questions.reread import cases as reread_cases
from annoshift.questions.reread import worksheet
from annoshift.questions.reread.batches import read_ledger
from annoshift.questions.reread.label_map import LabelMap
from annoshift.questions.reread.ledger import Ledger
from annoshift.questions.reread.page.render import Asked, graded_name
from annoshift.questions.reread.source_table import SourceTable
from annoshift.util.errors import InputError

MOST_ON_PAGE = 1000


class AtHome(reread_cases.Cases):
    """All of one site's cases, as the re-reads take them. `counts` is 0 for those that are left out."""

    def __init__(
        self, cases: Cases, label: Label, on_scale: Floats, scores: Callable[[], Floats], item: object
    ) -> None:
        """`on_scale` has every case's label before any rare one joined its neighbour."""
        site, self.scale, self.rules = cases.site, scale_of(label), Rules()
        self.site, self.origin = site, Origin(item, None, site.settings, many=False)
        self.as_given = np.nan_to_num(on_scale, nan=cases.y[0])
        self.y, self.counts = self.as_given.copy(), np.zeros(len(on_scale))
        self.y[cases.rows], self.counts[cases.rows] = cases.y, 1.0
        self.own, self.survey = np.ones(len(self.y), bool), np.ones(len(self.y))
        self.patients, self.sample = site.groups.codes, replace(site.sample, y=self.as_given)
        self.rows = Rows(self.scale, self.y, self.own, self.patients, self.rules)
        self.scores, self.case_mix = scores, None

    @cached_property
    def table(self) -> SourceTable:
        return replace(self.site.table, sample=self.sample)

    def ledger(self, notes: Notes) -> Ledger:
        sheets = self.site.settings.reread
        return read_ledger(self.origin, sheets, [self.table], self.scale, notes) if sheets else Ledger()

    def draw(
        self, ledger: Ledger, path: Path, number: int, show: Sequence[str], notes: Notes
    ) -> tuple[list[Path], Path, int]:
        """Write a blind sheet. Gives its files, the one that will hold the answers, and its size."""
        settings, sites = self.site.settings, [worksheet.Site([self.table], [self], [ledger])]
        self.score = self.scores()[:, 0] if self.scale.ordered else self.scores()
        paged = self.sample.pictures is not None or path.suffix.lower() == ".html"
        if paged and number > MOST_ON_PAGE:
            raise InputError(f"--cases is {number:,}, and a page holds {MOST_ON_PAGE:,}. Draw in batches.")
        before = ledger.batches[-1].shown if ledger.batches else ()
        chosen = list(dict.fromkeys([*(show or before), *filter(None, [settings.text])]))
        record = worksheet.draw(sites, number, settings.seed, chosen)
        picked, labels = worksheet.Picked(record, sites), LabelMap([self.table], self.scale)
        asked = [Asked(self.table.label_column, labels.choices, labels.usual)]
        sheet = picked.sheet(chosen, asked)
        page = picked.page(sheet, chosen, asked) if paged else None
        files = worksheet.store(path, sheet, record, asked, page, None, settings.progress)
        notes.extend(picked.cautions(number, path, page, chosen))
        return files, path.with_name(graded_name(path)) if paged else path, len(record.cases)
