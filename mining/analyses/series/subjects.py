"""The figures that can be followed over time. A later app adds its own with `register` when it starts."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from mining.analyses.study import Study

ADMISSION_DAYS = "SELECT hospital, date FROM stored_admissions"


class Subject(NamedTuple):
    """`rows` gives SQL for the cases, with patient, hospital, date and `amount`, which is null if not known.

    A count adds the amounts up, and a median takes their middle. A share divides their sum by that of a
    column `size`. A CUSUM's rows are admissions with `died` and `risk` in place of an amount.
    """

    key: str
    name: str
    group: str
    unit: Literal["count", "share", "median", "cusum"]
    definition: str  # Completes "We followed ...".
    rows: Callable[["Study"], str]
    suffix: str = ""  # After each value.
    recorded_on: str = ADMISSION_DAYS  # SQL for when the hospitals recorded such cases, in any cohort.
    wait_days: int = 0  # How long after its date a case's amount is known.
    is_outcome: bool = False


SUBJECTS: dict[str, Subject] = {}


def register(*subjects: Subject) -> None:
    SUBJECTS.update((subject.key, subject) for subject in subjects)


def _count(key: str, name: str, definition: str, cases: str, recorded_on: str) -> Subject:
    rows = f"SELECT patient, hospital, date, 1 AS amount FROM {cases}"
    return Subject(
        key, name, "Counts", "count", f"the number of {definition}", lambda _: rows, "", recorded_on
    )


def _death_rate(key: str, name: str, when: str, column: str, wait_days: int) -> Subject:
    rows = f"""SELECT patient, hospital, date, {column}::INT AS amount, 1 AS size
        FROM admissions WHERE NOT is_ruled_out"""
    definition = f"the share of admissions with a known outcome that ended in death {when}, by day of arrival"
    return Subject(
        key, name, "Rates", "share", definition, lambda _: rows, "%", wait_days=wait_days, is_outcome=True
    )


_DEATHS = "(SELECT *, if(is_calendar, DATE '1970-01-01' + death_day, NULL) AS date FROM {} WHERE is_dead)"
# fmt: off
register(
    _count("attacks", "Heart attacks", "new heart attacks", "new_attacks", "FROM stored_attacks"),
    _count("admissions", "Admissions", "admissions, by day of arrival", "admissions", ADMISSION_DAYS),
    _count(
        "deaths", "Deaths", "deaths from any cause, by day of death",
        _DEATHS.format("patients"),
        # Deaths alone are too sparse to show on which day the records stop.
        f"SELECT hospital, date FROM {_DEATHS.format('stored_patients')} "
        "UNION SELECT hospital, date FROM stored_visits",
    )._replace(is_outcome=True),
    _count("index_events", "The cohort's index events", "the cohort's index events", "index_events",
           "FROM stored_visits"),
    _death_rate("died_in_hospital", "Death rate in hospital", "in hospital", "died_in_hospital", 0),
    _death_rate("died_in_30_days", "Death rate at 30 days", "within 30 days", "died_in_30_days", 30),
)
# fmt: on
