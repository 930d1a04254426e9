"""New labels, as people write them, onto the scale of a diagnosis."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats
from annoshift.core.scale import BINARY, Scale
from annoshift.questions.reread.source_table import SourceTable, spelled
from annoshift.read.infer.labels import RawLabels, interpret
from annoshift.read.tables.cells import YES_NO, as_text, decimal_mark, parse
from annoshift.read.tables.grid import RawTable
from annoshift.util.errors import InputError
from annoshift.util.words import fold, listing, natural, quote

_BITS = {"0": 0.0, "1": 1.0}
_ANSWERS = {**YES_NO, "positive": 1.0, "pos": 1.0, "negative": 0.0, "neg": 0.0}
_FINDINGS = {"malignant": 1.0, "benign": 0.0, "present": 1.0, "absent": 0.0, "abnormal": 1.0, "normal": 0.0}
_MOST_CHOICES = 50


class LabelMap:
    """What each way of writing a label stands for. The first domain's words come first."""

    def __init__(self, domains: Sequence[SourceTable], scale: Scale) -> None:
        settings = domains[0].settings
        self.scale, self.settings, self.name = scale, settings, domains[0].sample.name
        self._domains = domains
        alike = self._alike = domains if settings.cut_b is None else domains[:1]
        self.known: dict[str, float] = {}
        order = list(map(fold, settings.order or ()))
        if settings.cut and fold(settings.cut) in order and settings.cut_b is None:
            self.known = {key: float(at >= order.index(fold(settings.cut))) for at, key in enumerate(order)}
        for own in reversed(alike if scale.discrete else ()):
            self.known |= dict(zip(own.spellings, own.sample.y.tolist(), strict=True))
        few = 0 < len(self.known) <= _MOST_CHOICES
        # Under a cut, a number that nobody gave has a side too. Among grades, 9 or 99 is no such number.
        numbers = np.concatenate([own.labels.numbers for own in alike])
        self._range = (numbers.min(), numbers.max()) if few else (-np.inf, np.inf)
        self.usual = None if np.isnan(numbers).any() else (float(numbers.min()), float(numbers.max()))
        self._cut = np.nan
        if settings.cut and not settings.order and not np.isnan(numbers).any():
            self._cut = parse(as_text(pd.Series([settings.cut.replace(",", ".")]), "--cut")).numbers[0]
        self._few = few

    @cached_property
    def choices(self) -> list[str]:
        """The labels to offer a grader, lowest first; none if any number will do.

        A's graders may need a grade that A's sample lacks, so B's and those of --order count too.
        """
        if not self._few:
            return []
        grades, words = self._grades(), [word for own in self._alike for word in own.labels.vocabulary]
        shown = {fold(word): word for word in reversed([*words, *(self.settings.order or ())])}
        first = set(self._alike[0].spellings)
        used = {grades[key] for key in first}
        offered = [key for key in grades if key in first or grades[key] not in used]
        return [shown.get(key, key) for key in sorted(offered, key=lambda key: (grades[key], natural(key)))]

    def _grades(self) -> dict[str, tuple[float, ...]]:
        """Each spelling's place among the labels, before any were merged by --cut or --positive."""
        settings, grades = self.settings, {key: (y,) for key, y in self.known.items()}
        order = list(map(fold, settings.order or ()))
        if order and grades.keys() <= set(order):
            return {key: (order.index(key),) for key in grades}
        if settings.cut or settings.cut_b:
            raw = [RawLabels(own.sample.name, own.labels, own.label_column) for own in self._domains]
            pairs = zip(self._alike, interpret(raw, settings, []).uncut, strict=False)
            return {key: (at,) for own, uncut in pairs for key, at in zip(own.spellings, uncut, strict=True)}
        first, *others = (set(own.spellings) for own in self._alike)
        if settings.positive and all(first & own for own in others):  # or B just has other words for them
            return {key: (*grades[key], at) for at, key in enumerate(sorted(grades, key=natural))}
        return dict(grades)

    @property
    def allowed(self) -> str:
        return " or ".join(listing(self.choices, 12).rsplit(" and ", 1)) or "a number"

    def read(
        self, column: pd.Series, table: RawTable, *, standard: bool = False, by_page: bool = False
    ) -> Floats:
        """NaN where the cell is blank. The page writes a decimal point, whatever the data has."""
        where = f"Column {quote(column.name)} of {table.origin}"
        declared = (*self.settings.declared_labels, *self.scale.levels)
        text = as_text(column, where, declared)
        mark = (None if by_page else self.settings.mark) or decimal_mark(
            [(str(column.name), text)], table.origin
        )
        cells = parse(text, mark, declared).without(self.settings.missing_in(str(column.name)))
        labels = np.where(np.isfinite(cells.numbers), cells.numbers, np.nan)
        if self.scale.discrete:
            written, (least, most) = pd.Series(spelled(cells)), self._range
            fits = (labels >= least) & (labels <= most) & ~np.isnan(self._cut)
            by_word = written.map(self._words(set(written) - {""}, where, standard)).to_numpy(dtype=float)
            labels = np.where(fits & np.isnan(by_word), labels >= self._cut, by_word)
        if (strange := np.isnan(labels) & cells.present).any():
            row = int(strange.argmax())
            raise InputError(
                f"{where} has {quote(column.iloc[row])} in {table.where(row)}, which isn't a label of "
                f"{self.name}. Write {self.allowed}, or leave the cell blank."
            )
        if not (self.scale.discrete or by_page or np.isnan(labels).all()):  # the page has asked already
            self._check_slips(labels, column, table, where)
        return labels

    def _check_slips(self, labels: Floats, column: pd.Series, table: RawTable, where: str) -> None:
        """A number far from the data's labels, and from the sheet's others, has lost its decimal mark."""
        (least, most), (low, high) = self.usual or (0, 0), np.nanquantile(labels, [0.1, 0.9])
        reach = max(most - least, 2 * (high - low))
        if (far := (labels > max(most, high) + reach) | (labels < min(least, low) - reach)).any():
            row = int(far.argmax())
            raise InputError(
                f"{where} has {quote(column.iloc[row])} in {table.where(row)}, and the labels run from "
                f"{least:g} to {most:g}. Mend it, or leave the cell blank."
            )

    def _words(self, used: set[str], where: str, standard: bool) -> dict[str, float]:
        """A reference standard is often just 0 or 1, where the labels are grades with a cut."""
        if standard and len(self.scale.levels) > 2 and used == _BITS.keys():
            raise InputError(
                f"{where} has only 0 and 1, and the labels have {len(self.scale.levels)} levels. Say which "
                "of those are positive, with --cut or --positive."
            )
        if self.scale != BINARY:
            return self.known
        words = (
            (_BITS if np.isnan(self._cut) else {}) | _ANSWERS | (_FINDINGS if standard else {}) | self.known
        )
        if standard and used <= _BITS.keys():
            return _BITS
        if used == _BITS.keys() and not _BITS.items() <= words.items():
            raise InputError(
                f"{where} has only 0 and 1, which could be labels before the cut or after it. Write the "
                f"labels as {self.name} does, or write 'positive' and 'negative'."
            )
        return words
