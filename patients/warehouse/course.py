"""The course of a patient's repeated measurements before the index, as inputs and as findings.

    sbp.slope    the least-squares slope a year, of results that span a year or more
    sbp.change   the last result less the one before it

Only days before the index count, and of an admission only its arrival values. A day's results are averaged.
A course is a finding, such as `sbp.slope:up`, once it passes its threshold in a direction of concern.
"""

from collections.abc import Collection, Mapping
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import unit_label
from patients.models import Variable
from patients.records.dates import DAYS_PER_YEAR
from patients.records.display import rounded, usual_unit

SLOPE, CHANGE = "slope", "change"
UP, DOWN = "up", "down"
FEWEST_DAYS_FOR_SLOPE = 365
YEARS_PER_GRADE = 4  # A slope is a finding if it would cross a grade in this time.
SHARE_OF_LONE_CUT = 0.2


class Course(NamedTuple):
    variable: Variable
    measure: str

    @classmethod
    def named(cls, key: str, catalogue: Catalogue) -> "Course | None":
        name, _, measure = key.partition(".")
        return cls(catalogue[name], measure) if measure in (SLOPE, CHANGE) and name in catalogue else None

    @property
    def key(self) -> str:
        return f"{self.variable.key}.{self.measure}"

    @property
    def name(self) -> str:
        return f"{self.variable.label}: {'earlier trend' if self.measure == SLOPE else 'last earlier change'}"

    @property
    def threshold(self) -> float:
        """For a change, the usual width of the variable's grades."""
        points = [cuts for _, cuts in self.variable.cut_points if cuts]
        widths = [high - low for cuts in points for low, high in pairwise(cuts)]
        width = median(widths or [SHARE_OF_LONE_CUT * abs(cuts[0]) for cuts in points] or [0])
        return width / YEARS_PER_GRADE if self.measure == SLOPE else width

    @property
    def codes(self) -> list[str]:
        """Those of its findings."""
        directions = {"high": [UP], "low": [DOWN], "both": [UP, DOWN], "none": []}[self.variable.concern]
        return [f"{self.key}:{direction}" for direction in directions]

    def amount(self, canonical: float, units: Mapping[str, str]) -> str:
        """Such as "5 mmHg a year", given the hospital's usual units. A difference ignores a unit's offset."""
        unit = usual_unit(self.variable, units)
        size = self.variable.in_unit(canonical, unit) - self.variable.in_unit(0, unit)
        return f"{rounded(size)} {unit_label(unit)}".strip() + (" a year" if self.measure == SLOPE else "")

    def finding(self, direction: str, units: Mapping[str, str]) -> str:
        rose, fell = ("rising", "falling") if self.measure == SLOPE else ("last rose", "last fell")
        amount = self.amount(self.threshold, units)
        return f"{self.variable.label} {rose if direction == UP else fell} ≥ {amount}"


def courses_of(catalogue: Catalogue) -> list[Course]:
    """Of every graded measurement that may be an input."""
    courses = (
        Course(variable, measure)
        for variable in catalogue.recordable
        if variable.kind == Variable.Kind.NUMBER
        and not (variable.is_known_later or variable.key in catalogue.treatments)
        for measure in (SLOPE, CHANGE)
    )
    return [course for course in courses if course.threshold > 0]


def courses_sql(index: str, courses: Collection[Course]) -> str:
    """SQL for row, variable, estimate, level and distance. `index` has `row`, `patient` and `index_day`."""
    # Keys are slugs, so they are safe to write out.
    wanted = [
        f"('{each.variable.key}', '{each.key}', {each.threshold}::DOUBLE, {each.codes}::TEXT[])"
        for each in courses
    ]
    measured = sorted({each.variable.key for each in courses})
    return f"""
        WITH days AS (
            SELECT row, variable, day, avg(estimate) AS value
            FROM facts JOIN (SELECT row, patient, index_day FROM {index}) USING (patient)
            WHERE variable IN {measured or [""]} AND day < index_day AND known_on <= index_day
                AND coalesce(is_on_arrival, true)
            GROUP BY ALL),
        fitted AS (
            SELECT row, variable AS measured, arg_max(value, day, 2) AS latest,
                if(max(day) - min(day) >= {FEWEST_DAYS_FOR_SLOPE}, regr_slope(value, day), NULL) AS daily
            FROM days GROUP BY row, variable HAVING count(*) > 1)
        SELECT row, key AS variable,
            round(if(key LIKE '%.{SLOPE}', daily * {DAYS_PER_YEAR}, latest[1] - latest[2]), 6) AS estimate,
            CASE WHEN abs(estimate) < round(threshold, 6) THEN 'steady'
                WHEN estimate > 0 THEN '{UP}' ELSE '{DOWN}' END AS level,
            list_contains(codes, key || ':' || level)::TINYINT AS distance
        FROM fitted JOIN (VALUES {", ".join(wanted) or "('', '', 0, [''])"})
            c(measured, key, threshold, codes) USING (measured)
        WHERE estimate IS NOT NULL"""
