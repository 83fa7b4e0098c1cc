"""Turns a cohort's cases into a series of whole months or weeks, and says who is in it."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from django.utils.crypto import salted_hmac

from core.errors import UserError
from core.small_counts import ROUND_TO, rounded_at_random, rows_to_hide
from mining.algorithms.series.periods import (
    PER_YEAR,
    Step,
    TimeSeries,
    first_day,
    period_name,
    period_of,
    whole_periods,
)
from mining.analyses.blocks import Measure
from mining.analyses.series.subjects import Subject
from mining.analyses.study import Study

LONGEST_GAP_DAYS = 366
_VALUES = {
    "count": ("sum(amount)", "count(*)", "count(DISTINCT patient)"),
    "median": ("median(amount)", "count(*)", "count(DISTINCT patient)"),
    # A share tells of those who met it and of those who did not, so it rests on the fewer.
    "share": (
        "sum(amount) / sum(size)",
        "sum(size)",
        """least(nullif(count(DISTINCT patient) FILTER (amount > 0), 0),
            nullif(count(DISTINCT patient) FILTER (amount < size), 0))""",
    ),
}


@dataclass(frozen=True, eq=False)
class Counted:
    series: TimeSeries
    behind: list[int]  # For each period, the patients that the small-count rule goes by.
    patients: int
    left_out: dict[str, Measure]


def count_series(study: Study, subject: Subject) -> Counted:
    snapshot, step = study.snapshot, study.settings["step"]
    periods = _periods(study, subject, step)
    first, stop = first_day(np.array([periods.start, periods.stop]), step)
    rows, is_within = subject.rows(study), f"date >= '{first}' AND date < '{stop}'"
    values, sizes, behind = np.zeros((3, len(periods)))
    for day, *cells in snapshot.rows(
        f"""SELECT date_trunc('{step}', date)::DATE, {", ".join(_VALUES[subject.unit])}
        FROM ({rows}) WHERE {is_within} AND amount IS NOT NULL GROUP BY 1"""
    ):
        at = period_of(day, step) - periods.start
        values[at], sizes[at], behind[at] = cells
    if study.scope.verified_only:
        filled = np.flatnonzero(behind)
        hidden = filled[sorted(rows_to_hide([[count] for count in behind[filled]]))]
        behind[hidden] = 1
        if subject.unit == "count" and len(hidden):
            values[hidden] = [_blurred(values[at], f"{step} {periods[at]}") for at in hidden]
            study.notes.append(
                f"Each hidden {step}'s count enters the model rounded at random to {ROUND_TO}."
            )
    if subject.unit == "count":
        series = TimeSeries.of_counts(periods.start, step, values)
    else:
        assert subject.unit != "cusum"
        series = TimeSeries(periods.start, step, values, sizes, subject.unit)
    patients, left_out = who_is_in(study, rows, is_within, "amount IS NOT NULL")
    return Counted(series, behind.astype(int).tolist(), patients, left_out)


def _blurred(count: float, period: str) -> int:
    """Every estimate is an equation in the counts, from which an exact hidden one could be solved.

    The draw is the same in each run, so that repeating the analysis tells nothing more.
    """
    secret = salted_hmac("series rounding", f"{period} {count:.0f}", algorithm="sha256")
    return rounded_at_random(count, int.from_bytes(secret.digest()[:4]) / 2**32)


def who_is_in(study: Study, rows: str, is_within: str, is_known: str) -> tuple[int, dict[str, Measure]]:
    """How many of the cohort's patients have a case in the series, and why the others have none."""
    furthest = dict(
        study.snapshot.rows(
            f"""SELECT coalesce(stage, 0), count(*) FROM patients LEFT JOIN (
                SELECT patient, max(CASE WHEN {is_within} THEN 2 + ({is_known})::INT ELSE 1 END) AS stage
                FROM ({rows}) GROUP BY patient
            ) USING (patient) GROUP BY 1"""
        )
    )
    reasons = (
        "had no event of the kind that was followed",
        "had one only outside the series, or without a date",
        "lacked a value that was needed",
    )
    left_out = {reason: Measure.count(furthest[n]) for n, reason in enumerate(reasons) if n in furthest}
    return furthest.get(3, 0), left_out


def last_saved_on(study: Study) -> date:
    """It stands in for today, so that the same version of the records gives the same result on any day."""
    saved, hospital = study.snapshot.last_saved_at or datetime.now(UTC), study.scope.hospital
    return saved.astimezone(ZoneInfo(hospital.time_zone if hospital else "UTC")).date()


def _periods(study: Study, subject: Subject, step: Step) -> range:
    """Those that the records and the cohort's dates cover whole."""
    snapshot, cohort, hospital = study.snapshot, study.snapshot.cohort, study.scope.hospital
    found = snapshot.rows(f"SELECT DISTINCT date FROM ({subject.recorded_on}) WHERE date NOT NULL ORDER BY 1")
    if not found:
        raise UserError(
            "The records hold no such case with a calendar date, so there is no series. Follow something "
            "else, or import records that have dates."
        )
    days = np.array([day for (day,) in found], "datetime64[D]")
    # A few old attacks from patients' histories do not mean that the registry was counting then.
    stretches = np.split(days, np.flatnonzero(np.diff(days).astype(int) > LONGEST_GAP_DAYS) + 1)
    if len(stretches) > 1:
        days = max(reversed(stretches), key=len)
        study.notes.append("The records have a gap of over a year, so this is about their fullest stretch.")
    whole = whole_periods(days, step, last_saved_on(study) - timedelta(subject.wait_days))
    start, stop = whole.start, whole.stop
    if cohort.date_from and cohort.date_from > date.min:
        start = max(start, int(period_of(cohort.date_from - timedelta(1), step)) + 1)
    if cohort.date_to and cohort.date_to < date.max:
        stop = min(stop, int(period_of(cohort.date_to + timedelta(1), step)))
    if stop == whole.stop <= period_of(days[-1], step):
        study.notes.append(
            f"The series stops before {period_name(stop, step)}, whose records are not complete yet."
        )
    start = max(start, stop - study.settings["years"] * PER_YEAR[step])
    if subject.unit == "count" and not hospital and _joined_or_left(study, subject, step, start, stop):
        study.notes.append(
            "Not every hospital has records from the start of this series to its end, which by itself moves "
            "the count. To avoid that, choose hospitals or dates."
        )
    return range(start, max(start, stop))


def _joined_or_left(study: Study, subject: Subject, step: Step, start: int, stop: int) -> bool:
    margin = PER_YEAR[step] // 2
    return any(
        period_of(first, step) > start + margin or period_of(last, step) < stop - margin
        for first, last in study.snapshot.rows(
            f"SELECT min(date), max(date) FROM ({subject.recorded_on}) WHERE date NOT NULL GROUP BY hospital"
        )
    )
