"""A column of dates, however they were written. Where they could mean two things, reading stops."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Ints
from annoshift.core.domain import Guess, Notes
from annoshift.read.tables.cells import as_text
from annoshift.read.tables.grid import RawTable
from annoshift.util.errors import InputError
from annoshift.util.words import listing, quote

Days = NDArray[np.datetime64]

_EARLIEST, _LATEST = np.datetime64("1901-01-01"), np.datetime64("2200-01-01")
_AHEAD = np.timedelta64(2 * 366, "D")  # how far from today a plain count of time may lie
_FAR, _MANY_ROWS = np.timedelta64(3653, "D"), 10  # from all other dates, and on that one day
_LEAST_FILL = 0.3  # of the months from a series' first to its last; quarters fill a third
# Formats of the normalised text, in which a month's name is "m" and its number.
_CERTAIN = (
    *("%Y %m %d", "%Y m%m %d", "%d m%m %Y", "m%m %d %Y", "m%m %d %y"),
    *("%Y %m", "%m %Y", "%Y m%m", "m%m %Y", "m%m %y", "%G w%V %u", "%Y"),
)
_YEARLESS = r"m\d+( \d\d?)?|\d\d? m?\d\d?"
_BY_ORDER = {
    "dmy": ("%d %m %Y", "%d %m %y", "%d m%m %y"),
    "mdy": ("%m %d %Y", "%m %d %y", "%d m%m %y"),
    "ymd": ("%y %m %d", "%y m%m %d"),
}
_ORDER_WORDS = {"dmy": "The day comes first", "mdy": "The month comes first", "ymd": "The year comes first"}
# How the months' names start, in English, German, Dutch, French, Spanish and Italian.
_MONTHS = (
    "jan|ene|gen feb|fev mar|mrt|maa|mrz apr|avr|abr may|mai|mei|mag jun|juin|giu jul|juil|lug aug|aou|ago "
    "sep|set oct|okt|ott nov dec|dez|dic"
)
_MONTH = re.compile(rf"(?<![a-z])(?:({')|('.join(_MONTHS.split())}))[a-z]*")
_CLOCK = re.compile(r"(?:(?<=\d)t|[ ,:]+(?:at )?)\d\d?:\d\d.*?(?P<year> \d{4})?$|(?<=\d{8})t\d{4}.*")
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|er)\b|\b(of|de)\b")
_COUNTS = (  # of plain numbers: the range that they lie in, their unit in days, day 0, and their meaning
    (30_000, 60_000, 1.0, "1899-12-30", "a spreadsheet's days since 1900"),
    (1e8, 4e9, 1 / 86_400, "1970-01-01", "seconds since 1970"),
    (3e11, 4e12, 1 / 86_400_000, "1970-01-01", "milliseconds since 1970"),
)


def read_dates(
    column: pd.Series, table: RawTable, order: str | None, missing: frozenset[str], notes: Notes
) -> Days:
    """Each row's day, as written and whatever its time zone; NaT where there is none."""
    name, where = str(column.name), f"Column {quote(column.name)} of {table.origin}"
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_localize(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        column = pd.Series(np.datetime_as_string(column.to_numpy(), "D"), dtype="string")
    encoded = as_text(column, where).dictionary_encode()
    codes, written = (
        encoded.indices.fill_null(-1).to_numpy(),
        pd.Series(encoded.dictionary.to_pylist(), dtype=object),
    )
    gaps = missing | {"-", "--", "none", "missing"}
    given = ~written.str.lower().isin(gaps) & ~written.str[:10].isin(gaps)
    if not given.any():
        raise InputError(f"{where} has no dates. Check --time.")
    reader = _Reader(written[given], where, lambda at: table.where(int(np.argmax(codes == at))))
    days = np.full(len(written) + 1, np.datetime64("NaT"), "datetime64[D]")
    days[:-1][given], assumed = reader.counted() or reader.spelled(order)
    if assumed:
        notes.append(Guess(assumed, name, "--date-order" if assumed.startswith("The ") else None))
    if (wild := (days < _EARLIEST) | (days > _LATEST) | np.isin(days, _placeholders(days[codes]))).any():
        raise reader.unreadable(int(wild.argmax()), "seems to stand for no date")
    return days[codes]


def _placeholders(days: Days) -> Days:
    """The first or last day, if it has many rows and lies years beyond all others, as 1970-01-01 may."""
    distinct, rows = np.unique(days[~np.isnat(days)], return_counts=True)
    if len(distinct) < 6:
        return distinct[:0]
    apart = np.diff(distinct)[[0, -1]] > max(_FAR, distinct[-2] - distinct[1])
    return distinct[[0, -1]][apart & (rows[[0, -1]] >= _MANY_ROWS)]


class _Reader:
    """Reads a column's distinct texts. `place` gives the first row of the text with some index."""

    def __init__(self, written: pd.Series, where: str, place: Callable[[int], str]) -> None:
        self.written, self.where, self.place = written, where, place

    def _example(self, at: int) -> str:
        return f"{quote(self.written[at])} in {self.place(at)}"

    def unreadable(self, at: int, why: str = "isn't a date") -> InputError:
        return InputError(
            f"{self.where} has {self._example(at)}, which {why}. Write dates as 2025-06-30 or 2025-06, or "
            "declare it with --missing."
        )

    def counted(self) -> tuple[Days, str] | None:
        """If all are numbers in the range of a usual count of time."""
        numbers = pd.to_numeric(self.written.str.replace(",", "."), errors="coerce").to_numpy(float)
        for least, most, unit, zero, meaning in _COUNTS:
            if ((numbers >= least) & (numbers < most)).all():
                days = np.datetime64(zero) + np.floor(numbers * unit).astype("timedelta64[D]")
                if least > 1e5 and days.max() > np.datetime64("today") + _AHEAD:
                    raise self.unreadable(
                        self.written.index[days.argmax()],
                        f"would be {days.max()} as {meaning}, and may count from 1960, as SAS and Stata do",
                    )
                return days, f"Its numbers are {meaning}, from {days.min()} to {days.max()}."
        return None

    def spelled(self, order: str | None) -> tuple[Days, str]:
        # Without their times of day, a million time stamps are a few hundred texts.
        dates = self.written.str.lower().str.replace(_CLOCK, r"\g<year>", regex=True)
        codes, distinct = pd.factorize(dates)
        first = self.written.index.to_numpy()[np.unique(codes, return_index=True)[1]]
        plain = self._with_october(pd.Series(distinct, first, dtype=object))
        texts = plain.map(_normalised).astype(object)
        certain = _parsed(texts, _CERTAIN)
        self._check_years(plain, texts, certain)
        if not (open_ := np.isnat(certain)).any():
            return certain[codes], ""
        readings = {own: _parsed(texts[open_], _BY_ORDER[own]) for own in _BY_ORDER}
        chosen = self._order(readings, first[open_], order)
        if not order and (~open_).sum() > 2 and texts[open_].str.fullmatch(r"[\d ]+").all():
            self._check_not_swapped(certain[~open_], readings[chosen], first[open_][0])
        certain[open_] = readings[chosen]
        named = texts[open_].str.contains("m").all() and chosen != "ymd"
        return certain[codes], "" if order or named else f"{_ORDER_WORDS[chosen]} in its dates."

    def _with_october(self, dates: pd.Series) -> pd.Series:
        """Saved as a number, the month 2024.10 loses its zero. So 2024.1 is October, if it can be told."""
        short = dates.str.fullmatch(r"\d{4}[.,][1-9]")
        if not short.any() or dates.str.fullmatch(r"\d{4}[.,]10").any():
            return dates
        if dates[short].str.endswith("1").all() and dates.str.fullmatch(r"\d{4}[.,]\d\d").any():
            return dates.mask(short, dates + "0")
        raise self.unreadable(
            dates.index[short][0],
            "could be a month, a quarter or a part of a year; and as a number, October's .10 is January's .1",
        )

    def _check_years(self, dates: pd.Series, texts: pd.Series, days: Days) -> None:
        """`Mar 15` is March 2015 only in a run of months. Days that are taken for years leave holes."""
        short = texts.str.fullmatch(_YEARLESS).to_numpy(bool)
        if (never := short & np.isnat(days)).any():
            raise self.unreadable(texts.index[never][0], "has no year, or none that can be told from a day")
        if not short.any():
            return
        numbers = np.unique(texts[short].str[-2:].astype(int))
        months = np.unique(days[~np.isnat(days)].astype("datetime64[M]").astype(int))
        holes = len(months) < _LEAST_FILL * (np.ptp(months) + 1)
        like_days = numbers[0] == 1 or np.ptp(numbers) > 24
        one_day = len(numbers) == 1 and dates[short].str.contains(r"[a-z.] \d").all()
        if 1 <= numbers[0] <= numbers[-1] <= 31 and (holes or like_days or one_day):
            raise self.unreadable(texts.index[short][0], "may be a month and a day, with no year")

    def _order(self, readings: dict[str, Days], index: Ints, order: str | None) -> str:
        """The one order of day, month and year that fits every date."""
        failed = {own: np.isnat(days) for own, days in readings.items()}
        if (never := np.all(list(failed.values()), axis=0)).any():
            raise self.unreadable(index[never.argmax()])
        if order:
            if failed[order].any():
                raise self.unreadable(index[failed[order].argmax()], f"doesn't fit --date-order {order}")
            return order
        years = {
            own: len(np.unique(readings[own].astype("datetime64[Y]")))
            for own in readings
            if not failed[own].any()
        }
        if not years:
            both = listing(
                dict.fromkeys(self._example(index[failed[own].argmax()]) for own in ("mdy", "dmy")),
                quoted=False,
            )
            raise InputError(
                f"{self.where} mixes orders of day, month and year: it has {both}. Write all as 2025-06-30."
            )
        # Days that are taken for years scatter the dates over decades.
        best, *others = (own for own in years if years[own] <= 3 * min(years.values()))
        for other in others:
            if (differ := readings[best] != readings[other]).any():
                at = int(differ.argmax())
                raise InputError(
                    f"{self.where} has {self._example(index[at])}, which could be {readings[best][at]} or "
                    f"{readings[other][at]}, and no other date settles it. Give --date-order {best} for the "
                    f"first, or --date-order {other} for the second."
                )
        return best

    def _check_not_swapped(self, converted: Days, left: Days, at: int) -> None:
        """A spreadsheet set to the other order converts what it can misread, and leaves the rest."""
        day_of = [(days - days.astype("datetime64[M]")).astype(int) + 1 for days in (converted, left)]
        if 1 < day_of[0].max() <= 12 < day_of[1].min():
            raise InputError(
                f"{self.where} has dates such as {self._example(at)} only past the 12th of a month. A "
                "spreadsheet seems to have exchanged day and month in the others. Export the dates again as "
                "text, or give --date-order if they are right."
            )


def _normalised(date: str) -> str:
    """Its parts, divided by spaces: `3rd March, 2025` as `3 m3 2025`, and `2025Q2` as `2025 4`."""
    text = "".join(c for c in unicodedata.normalize("NFKD", date) if not unicodedata.combining(c))
    text = re.sub(r"^((?:19|20)\d\d)(\d\d)(?:(\d\d)(?:\d{4}|\d{6})?)?(?:\.0+)?$", r"\1 \2 \3", text)
    text = _MONTH.sub(
        lambda name: f" m{name.lastindex} ", _FILLER.sub(" ", re.sub(r"^(\d{4})\.0$", r"\1", text))
    )
    text = re.sub(r"q ?([1-4])(?!\d)", lambda quarter: f" m{3 * int(quarter[1]) - 2} ", text)
    text = re.sub(r"^(\d{4})\W?w(\d\d?)(?:\W?\d)?$", r"\1 w\2 1", text)
    return " ".join(re.sub(r"(?<=\d)m(?=\d)|[-–/.,'_年月日]", " ", text).split())


def _parsed(texts: pd.Series, formats: tuple[str, ...]) -> Days:
    days = np.full(len(texts), np.datetime64("NaT"), "datetime64[D]")
    for own in formats:
        # strptime would take the 24 of 24/01/05 for a year of four digits.
        fits = np.isnat(days) & (texts.str.contains(r"\d{4}").to_numpy(bool) != ("%y" in own))
        days[fits] = (
            pd.to_datetime(texts[fits], format=own, errors="coerce").to_numpy().astype("datetime64[D]")
        )
    return days


def stretch_names(cuts: Sequence[date]) -> list[str]:
    """Of the stretches of time that these days, in order, cut an archive into."""
    return [f"the period before {cuts[0]}", *(f"the period from {day}" for day in cuts)]
