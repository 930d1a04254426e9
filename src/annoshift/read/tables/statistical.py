"""Stata, SPSS and SAS files, with the missing values, value labels and dates that they declare."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.domain import Guess
from annoshift.read import limits
from annoshift.read.tables.cells import says_yes_or_no
from annoshift.read.tables.grid import RawTable
from annoshift.read.tables.typed import typed_table, undamaged
from annoshift.util.words import fold, listing

# A file name's ending, and pyreadstat's reader for it.
READERS = {
    **{".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por", ".sas7bdat": "sas7bdat"},
    **dict.fromkeys((".xpt", ".xpt5", ".xpt8", ".xport"), "xport"),
}
# A date is stored as a count, and only its display format tells of what. pyreadstat knows few of the formats.
_STATA = {r"%-?t[cC].*": "ms", r"%-?t?d.*": "day", r"%-?tw.*": "week"}
_STATA |= {r"%-?tm.*": "month", r"%-?tq.*": "quarter", r"%-?th.*": "half"}
_SPSS = {r"([AEJS]?DATE|DATETIME|YMDHMS|(MO|Q|WK)YR|D?TIME)[\d.]*": "second"}
_SAS = {
    r"(DATETIME|(DATE|MDY|TIME)AMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|[A-Z]{3}DFDT"
    r"|(B|E|IS)8601(D[NTXZ]|LX|TM)|TIME|TOD|HHMM)[\d.]*": "second",
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]|(YY)?WEEK[UVW]"
    r"|NLDATE[A-Z]*|[A-Z]{3}DF(DD|DE|MY|WDX|WKX)|(B|E|IS)8601DA|JULIAN|JULDAY|NENGO|MINGUO"
    r"|YEAR|QTRR?|MONTH|MONNAME|DAY|WEEKDAY|DOWNAME)[\d.]*": "day",
}
_CALENDARS = {"dta": (_STATA, "1960"), "sav": (_SPSS, "1582-10-14"), "por": (_SPSS, "1582-10-14")}
_SECONDS, _MONTHS = {"ms": 0.001, "second": 1, "day": 86_400}, {"month": 1, "quarter": 3, "half": 6}
_FARTHEST = 3e11  # seconds from day 0: past the year 9999


def read_statistical(path: Path, encoding: str | None) -> RawTable:
    """Values that the file declares missing are missing, and codes become their value labels."""
    import pyreadstat

    kind = READERS[path.suffix.lower()]
    read = getattr(pyreadstat, f"read_{kind}")
    with undamaged(path, "Stata, SPSS or SAS"):
        # A portable file has its own table of characters.
        text = {"encoding": codecs.lookup(encoding).name} if encoding and kind != "por" else {}
        about = read(str(path), metadataonly=True, **text)[1]
        limits.check_shape(str(path), about.number_rows or 0, about.number_columns)
        frame, about = read(str(path), disable_datetime_conversion=True, **text)
        sets = about.value_labels
        if (catalogue := path.with_suffix(".sas7bcat")).is_file():  # where SAS keeps its value labels
            sets = pyreadstat.read_sas7bcat(str(catalogue), text.get("encoding"))[1].value_labels
    formats, zero = _CALENDARS.get(kind, (_SAS, "1960"))
    for name, declared in about.original_variable_types.items():
        if unit := next((formats[own] for own in formats if re.fullmatch(own, declared or "", re.I)), None):
            frame[name] = _as_dates(frame[name], unit, zero)
    worded = {
        name: words
        for name, chosen in about.variable_to_label.items()
        if (words := _worded(frame[name], sets.get(chosen, {}))) is not None
    }
    table = typed_table(str(path), frame.assign(**worded))
    if worded:
        table.notes.append(Guess(f"In {path}, {listing(worded)} are read by their value labels."))
    return table


def _as_dates(column: pd.Series, unit: str, zero: str) -> pd.Series:
    """Counts of a unit since day `zero`. A column that can't be such counts stays as it is."""
    counts = pd.to_numeric(column, errors="coerce").to_numpy(float)
    known = ~np.isnan(counts)
    if not 0 < np.abs(counts[known]).max(initial=0) * _SECONDS.get(unit, 86_400) < _FARTHEST:
        return column
    counts = np.floor(np.where(known, counts, 0) * _SECONDS.get(unit, 1)).astype(np.int64)
    if unit == "week":  # each of Stata's years has 52, from 1 January
        dates = np.datetime64(zero, "Y") + counts // 52 + (counts % 52 * 7).astype("timedelta64[D]")
    else:
        dates = np.datetime64(zero, "M" if unit in _MONTHS else "s") + counts * _MONTHS.get(unit, 1)
    return pd.Series(dates.astype("datetime64[s]"), column.index).where(known)


def _worded(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Categorical | None:
    """None unless every code has a label. Only codes without a gap give an order: a far 9 may be missing."""
    used = sorted(codes.dropna().unique())
    if not used or any(code not in labels for code in used):
        return None
    known = sorted(code for code in labels if isinstance(code, str) == isinstance(used[0], str))
    consecutive = not isinstance(used[0], str) and np.ptp(used) < sum(used[0] <= k <= used[-1] for k in known)
    words = list(dict.fromkeys(labels[code] for code in known))
    ordered = consecutive and not says_yes_or_no({fold(labels[code]) for code in used})
    return pd.Categorical(codes.map(labels), words, ordered=bool(ordered))
