"""Which admissions an audit takes: a period, by the local day of arrival, and groups of patients."""

import calendar
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple, Self

from core.errors import UserError
from patients.records.entries import SEXES

Step = Literal["month", "quarter", "year"]
NOT_RECORDED = "unknown"


class Grouping(NamedTuple):
    label: str
    expression: str
    groups: dict[str, str]  # Labels by code, in the order shown.

    @property
    def sql(self) -> str:
        return f"coalesce({self.expression}, '{NOT_RECORDED}')"

    @property
    def choices(self) -> dict[str, str]:
        return self.groups | {NOT_RECORDED: f"{self.label} not recorded"}


GROUPINGS = {
    "hours": Grouping(
        "Time of arrival",
        "CASE arrival_hour BETWEEN 8 AND 19 WHEN true THEN 'day' WHEN false THEN 'night' END",
        {"day": "Day, 08:00 to 19:59", "night": "Night, 20:00 to 07:59"},
    ),
    "route": Grouping(
        "Route",
        "arrival_route",
        {
            "ambulance": "By ambulance",
            "self": "Came by themselves",
            "inpatient": "Already in hospital",
            "transfer": "Transferred in",
        },
    ),
    "sex": Grouping("Sex", "sex", SEXES),
    "age": Grouping(
        "Age",
        "CASE WHEN age < 65 THEN 'under-65' WHEN age < 80 THEN '65-79' WHEN age >= 80 THEN 'from-80' END",
        {"under-65": "Under 65", "65-79": "65 to 79", "from-80": "80 or over"},
    ),
    "diagnosis": Grouping(
        "Diagnosis",
        "nullif(diagnosis, 'unspecified')",
        {"stemi": "STEMI", "nstemi": "NSTEMI", "unstable_angina": "Unstable angina"},
    ),
}
_MONTHS: dict[Step, int] = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True, order=True)
class Period:
    """A calendar month, quarter or year.

    >>> quarter = Period.named("2025-Q4")
    >>> quarter.label, quarter.last.isoformat(), quarter.shifted(1).name
    ('Q4 2025', '2025-12-31', '2026-Q1')
    """

    first: date
    step: Step

    @classmethod
    def around(cls, day: date, step: Step) -> Self:
        return cls(date(day.year, day.month - (day.month - 1) % _MONTHS[step], 1), step)

    @classmethod
    def named(cls, name: str) -> Self:
        found = re.fullmatch(r"((?:1[89]|2[01])[0-9]{2})(?:-Q([1-4])|-(0[1-9]|1[0-2]))?", name)
        if not found:
            raise UserError("Give a year such as 2025, a quarter such as 2025-Q3 or a month such as 2025-11.")
        year, quarter, month = found.groups()
        step: Step = "quarter" if quarter else "month" if month else "year"
        return cls(date(int(year), 3 * int(quarter) - 2 if quarter else int(month or 1), 1), step)

    def shifted(self, steps: int) -> "Period":
        year, month = divmod(12 * self.first.year + self.first.month - 1 + steps * _MONTHS[self.step], 12)
        return Period(date(year, month + 1, 1), self.step)

    @property
    def last(self) -> date:
        year, month = self.first.year, self.first.month + _MONTHS[self.step] - 1
        return date(year, month, calendar.monthrange(year, month)[1])

    @property
    def name(self) -> str:
        part = {"month": f"-{self.first:%m}", "quarter": f"-Q{self.last.month // 3}", "year": ""}
        return f"{self.first.year}{part[self.step]}"

    @property
    def label(self) -> str:
        part = {"month": f"{self.first:%b} ", "quarter": f"Q{self.last.month // 3} ", "year": ""}
        return f"{part[self.step]}{self.first.year}"


@dataclass(frozen=True)
class Selection:
    """Both days are included. With either, admissions that have no calendar date are left out."""

    first: date | None = None
    last: date | None = None
    groups: Mapping[str, str] = field(default_factory=dict)  # A group's code, by the key of its grouping.

    def __post_init__(self) -> None:
        if self.first and self.last and self.first > self.last:
            raise UserError(f"The period ends on {self.last}, before it starts on {self.first}.")
        for key, code in self.groups.items():
            if code not in GROUPINGS[key].choices:
                raise UserError(f"{GROUPINGS[key].label} is one of: {', '.join(GROUPINGS[key].choices)}.")

    @classmethod
    def of_period(cls, name: str) -> Self:
        period = Period.named(name)
        return cls(period.first, period.last)

    @property
    def sql(self) -> str:
        tests = [f"{GROUPINGS[key].sql} = '{code}'" for key, code in self.groups.items()]
        tests += [f"date {test} DATE '{day}'" for test, day in ((">=", self.first), ("<=", self.last)) if day]
        return " AND ".join(tests) or "true"

    @property
    def period(self) -> Period | None:
        """The month, quarter or year that it spans exactly, if any."""
        around = [Period.around(self.first, step) for step in _MONTHS] if self.first else []
        return next((each for each in around if (each.first, each.last) == (self.first, self.last)), None)

    @property
    def period_text(self) -> str:
        if self.period:
            return self.period.label
        first, last = (day and f"{day.day} {day:%b %Y}" for day in (self.first, self.last))
        if first and last:
            return f"{first} to {last}"
        return f"Since {first}" if first else f"Until {last}" if last else "All years"

    def __str__(self) -> str:
        return "; ".join([self.period_text, *(GROUPINGS[k].choices[code] for k, code in self.groups.items())])


EVERY_ADMISSION = Selection()
