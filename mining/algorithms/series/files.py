"""Reads dated counts from a CSV file as a monthly series, and describes what was found in it as JSON."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from core.errors import UserError
from core.typed_dates import date_or_none, readings_of, with_day
from mining.algorithms.series.forecast import Forecast
from mining.algorithms.series.periods import TimeSeries, first_day, period_name, period_of, whole_periods
from mining.algorithms.series.regression import Fit
from mining.algorithms.tables import Column, FileTable, read_table

ORDERS = ("dmy", "mdy")
LARGEST_NUMBER = 1e15
_CLOCK = re.compile(r"[t\s,]+\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*(z|utc|[+-]\d\d(:?\d\d)?)?$", re.I)
# By the decimal mark. The other mark, a space or an apostrophe may stand between thousands.
_NUMBERS = {
    point: re.compile(
        rf"\+?(\d*|[1-9]\d?\d?([{other}\s'’]\d\d\d)+)([{point}]\d*)?(?<=[\d.])(e[+-]?\d\d?)?", re.I
    )
    for point, other in (".,", ",.")
}


def read_series(
    path: Path, dates: str, counts: str, population: str = "", *, months: str = "", order: str = ""
) -> tuple[TimeSeries, list[str]]:
    """The sums of the whole months, and notes on what was left out. The arguments name columns.

    With `months`, the column `dates` holds years. `order` is one of ORDERS, for dates such as 03/04/2021.
    """
    names = [_folded(name) for name in (dates, counts, population, months) if name]
    table = read_table(path, names, _folded)
    assert isinstance(table, FileTable)
    is_filled = [~np.isin(np.arange(table.row_count), _cells(table, name).empty_rows()) for name in names]
    rows = np.flatnonzero(np.any(is_filled, axis=0))
    if not len(rows):
        raise table.bad_header("there are no rows under the header.")
    for name, filled in zip(names, is_filled, strict=True):
        if not filled[rows].all():
            advice = "Fill it in, or remove the row."
            raise table.bad_row(int(rows[~filled[rows]][0]), f"the column {name!r} is empty. {advice}")
    when = _cells(table, dates)
    if months:
        month = _cells(table, months)
        pairs, codes = np.unique([when.codes, month.codes], axis=1, return_inverse=True)
        when = Column(codes, [f"{when.values[y]} {month.values[m]}" for y, m in pairs.T])
    days = _days(table, when, rows, order)
    whole, periods = whole_periods(np.unique(days), "month", _known_on(days)), period_of(days, "month")
    if missing := sorted(set(whole) - set(np.unique(periods).tolist())):
        more = f", nor for {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise UserError(
            f"{path} has no row for {period_name(missing[0], 'month')}{more}. Check the dates. "
            "If nothing happened then, add a row with a count of 0."
        )
    is_whole = (periods >= whole.start) & (periods < whole.stop)

    def sums(name: str) -> np.ndarray:
        return np.bincount(periods[is_whole] - whole.start, _numbers(table, name, rows)[is_whole], len(whole))

    series = TimeSeries.of_counts(whole.start, "month", sums(counts))
    if population:
        series = replace(series, sizes=sums(population))
        if not series.is_known.all():
            month_name = period_name(series.periods[~series.is_known][0], "month")
            raise UserError(
                f"{path}: the population of {month_name} is 0. Correct it, or leave out --population."
            )
    left_out = np.unique(periods[~is_whole])
    return series, [f"{period_name(each, 'month')} is not whole, and is left out." for each in left_out]


def _known_on(days: np.ndarray) -> date:
    """Today, unless the file runs on past this month and so is not of the real calendar."""
    today = date.today()
    return date.max if period_of(days.max(), "month") > period_of(today, "month") else today


def _folded(heading: str) -> str:
    return heading.strip().casefold()


def _cells(table: FileTable, name: str) -> Column:
    column = table.columns[_folded(name)]
    return Column(column.codes, [value.strip() for value in column.values])


def _readings(
    table: FileTable, column: Column, rows: np.ndarray, read: Callable[[str], list[Any]], problem: str
) -> list[np.ndarray]:
    """The cells of `rows` under each convention that can read them all. `read` gives a cell under each."""
    used, positions = np.unique(column.codes[rows], return_inverse=True)
    conventions = list(zip(*(read(column.values[code]) for code in used), strict=True))
    failures = [np.array([cell is None for cell in cells])[positions] for cells in conventions]
    if all(failed.any() for failed in failures):
        row = int(rows[min(failures, key=np.sum).argmax()])
        raise table.bad_row(row, problem.format(column.values[column.codes[row]][:60]))
    return [np.array(cells)[positions] for cells in conventions if None not in cells]


def _days(table: FileTable, column: Column, rows: np.ndarray, order: str) -> np.ndarray:
    def read(text: str) -> list[Any]:
        try:
            readings = readings_of(with_day(_CLOCK.sub("", text[:60])))
        except ValueError:
            readings = []
        days = [date_or_none(*each) for each in readings] or [None]
        both = [
            np.datetime64(day) if day and 1800 <= day.year < 2200 else None for day in (days[0], days[-1])
        ]
        return [both[ORDERS.index(order)]] if order else both

    problem = (
        "{!r} is not a date, or not written like the others. Write 2021-04-03, 2021-04 or 3 Apr 2021, with "
        "all four digits of the year. If the month has a column of its own, name it with --month."
    )
    readings = _readings(table, column, rows, read, problem)
    # Read the wrong way round, the first of each month becomes twelve days of January.
    months = [len(np.unique(period_of(days, "month"))) for days in readings]
    if months[0] == months[-1] and (readings[0] != readings[-1]).any():
        raise table.bad_row(
            int(rows[np.argmax(readings[0] != readings[-1])]),
            "either the day or the month could come first. Say which with --dates dmy or --dates mdy.",
        )
    return readings[int(np.argmax(months))]


def _numbers(table: FileTable, name: str, rows: np.ndarray) -> np.ndarray:
    points = ",." if table.delimiter == ";" else ".,"  # The likelier mark first.

    def under(point: str, text: str) -> float | None:
        if len(text) > 40 or not (_NUMBERS[point].fullmatch(text) and re.search(r"^\D*\d", text)):
            return None
        number = float(re.sub(rf"[^\d{point}eE+-]", "", text).replace(",", "."))
        return number if number < LARGEST_NUMBER else None

    problem = "{!r} is not a number from 0 up, or not written like the others."
    return _readings(
        table, _cells(table, name), rows, lambda text: [under(p, text) for p in points], problem
    )[0]


def findings_data(series: TimeSeries, fit: Fit, made: Forecast | None) -> dict[str, Any]:
    """What `mine series` writes, and what an analysis holds beside its blocks."""

    def ratio(value: float, low: float, high: float) -> dict[str, Any]:
        return {"ratio": value, "low": low, "high": high}

    def name(period: int) -> str:
        return str(first_day(period, series.step))[: 7 if series.step == "month" else 10]

    data: dict[str, Any] = {
        "first": name(series.periods[0]),
        "last": name(series.periods[-1]),
        "trend": ratio(*fit.yearly),
        "season": fit.season and vars(fit.season),
        "dispersion": fit.dispersion,
        "autocorrelation": fit.autocorrelation,
        "change": fit.change and ratio(*fit.change.ratio) | {"cautious": ratio(*fit.change.cautious)},
        "forecast": [],
        "back_test": None,
    }
    if made:
        data["back_test"] = vars(made.back_test) | {"used": "model" if made.repeats is None else "last_year"}
        data["forecast"] = [
            {series.step: name(period)} | dict(zip((series.unit, "low", "high"), limits, strict=True))
            for period, limits in zip(
                made.periods, np.transpose(list(made.values)).round(4).tolist(), strict=True
            )
        ]
    return data
