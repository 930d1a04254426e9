"""New labels, as people write them, onto the scale of a diagnosis."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats
from annoshift.core.scale import BINARY, Scale
from annoshift.read.tables.cells import YES_NO, as_text, decimal_mark, parse
from annoshift.read.tables.grid import Table
from annoshift.remedy.source_table import SourceTable, spelled
from annoshift.util.errors import InputError
from annoshift.util.words import fold, listing, natural, quote

_BITS = {"0": 0.0, "1": 1.0}
_ANSWERS = {**YES_NO, "positive": 1.0, "pos": 1.0, "negative": 0.0, "neg": 0.0}
_FINDINGS = {"malignant": 1.0, "benign": 0.0, "present": 1.0, "absent": 0.0, "abnormal": 1.0, "normal": 0.0}
_MOST_CHOICES = 50


class LabelMap:
    """What each way of writing a label stands for. The first domain's words come first.

    `choices` are the labels to offer a grader, lowest first; none if any number will do.
    """

    def __init__(self, domains: Sequence[SourceTable], scale: Scale) -> None:
        settings = domains[0].settings
        self.scale, self.settings, self.name = scale, settings, domains[0].sample.name
        alike = domains if settings.cut_b is None else domains[:1]
        self.known: dict[str, float] = {}
        for own in reversed(alike if scale.discrete else ()):
            self.known |= dict(zip(own.spellings, own.sample.y.tolist(), strict=True))
        few = 0 < len(self.known) <= _MOST_CHOICES
        # Under a cut, a number that nobody gave has a side too. Among grades, 9 or 99 is no such number.
        numbers = np.concatenate([own.labels.numbers for own in alike])
        self._range = (numbers.min(), numbers.max()) if few else (-np.inf, np.inf)
        self._cut = np.nan
        if settings.cut and not settings.order and not np.isnan(numbers).any():
            self._cut = parse(as_text(pd.Series([settings.cut.replace(",", ".")]), "--cut")).numbers[0]
        shown = {fold(word): word for own in reversed(alike) for word in own.labels.vocabulary}
        first = set(domains[0].spellings) if few else set()
        unused = set(self.known.values()) - set(domains[0].sample.y)
        offered = [key for key, y in self.known.items() if few and (key in first or y in unused)]
        self.choices = [shown.get(k, k) for k in sorted(offered, key=lambda k: (self.known[k], natural(k)))]

    @property
    def allowed(self) -> str:
        return " or ".join(listing(self.choices, 12).rsplit(" and ", 1)) or "a number"

    def read(self, column: pd.Series, table: Table, *, standard: bool = False) -> Floats:
        """NaN where the cell is blank."""
        where = f"Column {quote(column.name)} of {table.origin}"
        declared = (*self.settings.declared_labels, *self.scale.levels)
        text = as_text(column, where, declared)
        mark = self.settings.mark or decimal_mark([(str(column.name), text)], table.origin)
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
        return labels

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
