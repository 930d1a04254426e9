"""Dates as people and programs write them."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from annoshift import InputError
from annoshift.questions.drift.periods import periods
from annoshift.read.dates import read_dates
from annoshift.read.tables.grid import RawTable

DAYS = pd.Series(pd.date_range("2023-11-03", "2025-02-20", freq="5D"))


def read(values, order=None, missing=()):
    column, notes = pd.Series(values, name="when"), []
    return read_dates(column, RawTable("a.csv", column.to_frame()), order, frozenset(missing), notes), notes


FORMATS = (
    "%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%Y%m%d|%Y%m%d143000|%Y%m%dT1430|%Y-%m-%d 23:59:59.5|%Y-%m-%dT23:30:00-05:00"
    "|%Y-%m-%dT00:10:00Z|%d/%m/%Y|%m/%d/%Y|%d.%m.%Y|%d-%m-%y|%m/%d/%y|%y/%m/%d|%m/%d/%Y 1:05 "
    "PM|%d-%b-%y|%d%b%Y"
    "|%d%b%Y:14:30:00|%d %B %Y|%B %d, %Y|%A, %d %B %Y|%a %b %d 14:30:00 %Y|%a, %d %b %Y 10:00:00 "
    "+0100|%Y年%m月%d日"
)
WAYS = {
    **{own: lambda days, own=own: days.dt.strftime(own) for own in FORMATS.split("|")},
    "no leading zeros": lambda days: [f"{day.day}/{day.month}/{day.year}" for day in days],
    "ordinals": lambda days: [f"{day.day}th of {day:%B %Y}" for day in days],
    "two ways at once": lambda days: np.where(days.index % 2, days.dt.strftime("%d/%m/%Y"), days.astype(str)),
    "time stamps": lambda days: days + pd.Timedelta(hours=23),
    "with a zone": lambda days: days.dt.tz_localize("Asia/Tokyo"),
    "objects": lambda days: days.dt.date,
    "arrow": lambda days: days.dt.date.astype("date32[pyarrow]"),
    "categories": lambda days: days.astype(str).astype("category"),
    "whole numbers": lambda days: days.dt.strftime("%Y%m%d").astype(float),
    "a spreadsheet's": lambda days: (days - pd.Timestamp("1899-12-30")).dt.days + 0.75,
    "seconds": lambda days: (days - pd.Timestamp("1970-01-01")).dt.total_seconds(),
    "milliseconds": lambda days: (days - pd.Timestamp("1970-01-01")).dt.total_seconds() * 1000,
}


@pytest.mark.parametrize("way", WAYS)
def test_days_read_as_themselves(way):
    assert read(WAYS[way](DAYS))[0].tolist() == DAYS.dt.date.tolist()


@pytest.mark.parametrize(
    "written",
    [
        "2024-10",
        "2024/10",
        "10/2024",
        "202410",
        "Oct 2024",
        "Oct-24",
        "2024M10",
        "2024 Q4",
        "Q4-2024",
        "1. Oktober 2024",
        "1er octobre 2024",
        "1 de octubre de 2024",
        pd.Period("2024-10"),
    ],
)
def test_a_month_or_a_quarter_is_its_first_day(written):
    assert read([written])[0].tolist() == [date(2024, 10, 1)]


@pytest.mark.parametrize("every", ["MS", "QS"])
@pytest.mark.parametrize(
    "write",
    [
        lambda months: months.strftime("%Y.%m").astype(float),
        lambda months: [f"{own.year},{own.month:02}".rstrip("0") for own in months],
        lambda months: [f"{own.year}.{own.month}" for own in months],
        lambda months: months.strftime("%b-%y"),
        lambda months: months.strftime("%b %y"),
    ],
)
def test_a_run_of_months(write, every):
    months = pd.date_range("2019-01", "2025-12", freq=every)
    assert read(write(months))[0].tolist() == list(months.date)


def test_years_weeks_and_gaps():
    assert read([2023.0, np.nan])[0].tolist() == [date(2023, 1, 1), None]
    assert read(["2025-W01", "n/a", "-", "1900-01-01"], missing=["1900-01-01"])[0].tolist() == [
        date(2024, 12, 30),
        *[None] * 3,
    ]


def test_the_order_is_recorded_as_a_guess_or_taken_from_the_flag():
    assert read(["01/02/2024", "13/02/2024"])[1][0].assumed == "The day comes first in its dates."
    assert [read(["01/02/03"], own)[0][0].item() for own in ("dmy", "mdy", "ymd")] == [
        date(2003, 2, 1),
        date(2003, 1, 2),
        date(2001, 2, 3),
    ]


@pytest.mark.parametrize(
    ("written", "order", "message"),
    [
        (
            ["01/01/2024", "01/02/2024"],
            None,
            "'01/02/2024' in row 2, which could be 2024-02-01 or 2024-01-02",
        ),
        (["24/01/25", "25/02/25"], None, "--date-order dmy for the first, or --date-order ymd"),
        (["13/01/2024", "01/14/2024"], None, "mixes orders"),
        (["13/01/2024"], "mdy", "doesn't fit --date-order mdy"),
        (["2024-01-05", "soon"], None, "'soon' in row 2, which isn't a date"),
        (["2024-02-30"], None, "isn't a date"),
        ([1, 2, 3], None, "'1' in row 1, which isn't a date"),
        ([23400, 23500], None, "isn't a date"),  # days since 1960 in SAS and Stata, since 1970 in R
        (["2024-01-05", "9999-12-31"], None, "seems to stand for no date"),
        (["2024-01-03", "2024-02-03", "2024-12-03", "13/03/2024"], None, "exchanged day and month"),
        (["15-Mar", "16-Apr"], None, "has no year"),
        (["03/15", "04/16"], "mdy", "has no year"),
        (["Mar 5"], None, "has no year"),
        (list(DAYS.dt.strftime("%b %d")), None, "no year"),
        (list(pd.date_range("2024", periods=366).strftime("%b-%d")), None, "no year"),
        (["Mar 15 14:30:00", "Mar 16 09:00:00"], None, "no year"),
        (["January 15th", "February 15th"], None, "no year"),
        (["Jan-01", "Feb-01"], None, "no year"),
        ([2024.1, 2024.2, 2024.11], None, "October's .10 is January's .1"),
        ([2024.0, 2024.5], None, "a part of a year"),
        ([3.9e9], None, "may count from 1960"),
        (
            ["1970-01-01"] * 10 + list(DAYS.astype(str)),
            None,
            "'1970-01-01' in row 1, which seems to stand for no",
        ),
        ([None, ""], None, "has no dates"),
    ],
)
def test_refusals(written, order, message):
    with pytest.raises(InputError, match=message):
        read(written, order)


@pytest.mark.parametrize(
    ("span", "every", "rows", "step"),
    [
        (730, "D", 20, "month"),
        (70, "D", 20, "week"),
        (10, "D", 100, "day"),
        (1500, "5D", 2, "quarter"),
        (2000, "YS", 500, "year"),
        (90, "MS", 500, "month"),
    ],
)
def test_the_default_period(span, every, rows, step):
    days = pd.date_range("2020-01-01", pd.Timestamp("2020-01-01") + pd.Timedelta(days=span), freq=every)
    assert periods(days.repeat(rows).to_numpy("datetime64[D]"), None, "when", "", [])[0] == step


@pytest.mark.parametrize("step", ["day", "week", "month", "quarter", "year"])
def test_periods_start_where_pandas_starts_them(step):
    _, starts, period = periods(DAYS.to_numpy("datetime64[D]"), step, "when", "", [])
    assert starts[period].tolist() == DAYS.dt.to_period(step[0].upper()).dt.start_time.dt.date.tolist()
