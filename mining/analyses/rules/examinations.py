"""The warehouse as a star: a fact is one test on one day, and each dimension row has its conditions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from accounts.models import User
from mining.analyses.rules.conditions import NO_ATTACK, Vocabulary
from mining.analyses.rules.readings import make_daily_results
from mining.analyses.study import Study

RESULT, STAGE, THERAPY = "result", "stage", "therapy"

# The staging result nearest in time, if it is near enough; the later of two. Undated ones go together.
_STAGES = """
    SELECT d.patient, d.day, arg_min(s.level, (coalesce(abs(s.day - d.day), 0), -s.day)) AS stage
    FROM exam_days d JOIN daily s ON s.patient = d.patient AND s.variable = $stage AND s.level IS NOT NULL
    WHERE coalesce(abs(s.day - d.day) <= $days, s.day IS NULL AND d.day IS NULL) GROUP BY ALL"""
# A treatment lasts to its end date. Without one, a lasting kind goes on until a later answer replaces it.
_TREATED = """
    SELECT patient, index_day AS day FROM ({known}) WHERE level = 'yes'
    UNION SELECT d.patient, d.day FROM exam_days d JOIN facts t ON t.patient = d.patient
    WHERE t.variable = $therapy AND t.level = 'yes' AND d.day BETWEEN t.day AND t.end_day"""


@dataclass(frozen=True)
class Dimension:
    """Fact `f` is in row `links[f]`, and has the conditions `rows[links[f]]`."""

    rows: list[list[str]]
    links: np.ndarray

    def facts_with(self, key: str) -> np.ndarray:
        return np.flatnonzero(np.array([key in row for row in self.rows], np.bool_)[self.links])


@dataclass(frozen=True)
class Examinations:
    patients: pd.DataFrame
    owners: np.ndarray  # Of each fact, ascending: its row in `patients`.
    dimensions: dict[str, Dimension]

    def facts_with(self, key: str) -> np.ndarray:
        holding = (each for each in self.dimensions.values() if any(key in row for row in each.rows))
        return next((each.facts_with(key) for each in holding), np.empty(0, np.int64))


def examinations(study: Study, vocabulary: Vocabulary) -> Examinations:
    snapshot, settings = study.snapshot, study.settings
    _make_fact_table(study, vocabulary)
    patients = snapshot.frame(
        """SELECT patient, hospital, doctor, if(sex = 'unknown', '', 'sex=' || sex) AS sex,
               coalesce('attack_type=' || type, if(attacks = 0, $none, '')) AS attack_type
        FROM patients SEMI JOIN exams USING (patient)
        LEFT JOIN (SELECT patient, type FROM attacks WHERE ordinal = 1) USING (patient) ORDER BY patient""",
        none=NO_ATTACK,
    )
    owners = np.searchsorted(
        patients.patient, snapshot.frame("SELECT patient FROM exams ORDER BY row").patient
    )

    def of_facts(expression: str, **parameters: str) -> Dimension:
        column = snapshot.sql.sql(
            f"SELECT coalesce({expression}, '') FROM exams ORDER BY row", params=parameters
        )
        coded = column.to_arrow_table().column(0).combine_chunks().dictionary_encode()
        return dimension(coded.dictionary.to_pylist(), coded.indices.to_numpy())

    def of_patients(keys: "pd.Series[str]") -> Dimension:
        codes, values = keys.fillna("").factorize()
        return dimension(list(values), codes[owners])

    def dimension(keys: list[str], links: np.ndarray) -> Dimension:
        return Dimension([[key, *vocabulary[key].groups] if key else [] for key in keys], links)

    doctors = User.objects.filter(pk__in=patients.doctor.dropna().unique().tolist()).exclude(name="")
    dimensions = {
        RESULT: of_facts("variable || ':' || level"),
        "year": of_facts("'year=' || year(date)"),
        "age": of_facts("'aged=' || (age // 10 * 10) || ' to ' || (age // 10 * 10 + 9)"),
        "sex": of_patients(patients.sex),
        "attack_type": of_patients(patients.attack_type),
        "hospital": of_patients(
            patients.hospital.map({h.pk: f"hospital={h.name}" for h in study.scope.hospitals})
        ),
        "doctor": of_patients(
            patients.doctor.map({each.pk: f"doctor={each.name}" for each in doctors}).astype("str")
        ),
    }
    if settings["stage"]:
        dimensions[STAGE] = of_facts("'stage=' || $key || ':' || stage", key=settings["stage"])
    if settings["therapy"]:
        dimensions[THERAPY] = of_facts(
            "if(is_treated, 'during=', 'outside=') || $key", key=settings["therapy"]
        )
    return Examinations(patients, owners, dimensions)


def _make_fact_table(study: Study, vocabulary: Vocabulary) -> None:
    snapshot, settings = study.snapshot, study.settings
    tests = [
        f"{variable.key}:{level}"
        for variable in study.catalogue.recordable
        for level in variable.levels
        if vocabulary.branch(variable) == "symptoms_findings" and variable.key != settings["stage"]
    ]
    make_daily_results(snapshot)
    known = snapshot.known_at("exam_days_as_index", "(FROM facts WHERE variable = $therapy)")
    snapshot.rows(
        f"""CREATE OR REPLACE TEMP TABLE exams AS
        WITH tests AS (
            SELECT patient, day, date, age, variable, level FROM daily
            WHERE variable || ':' || level IN (SELECT unnest($tests))),
        exam_days AS (SELECT DISTINCT patient, day FROM tests),
        exam_days_as_index AS (SELECT patient, day AS index_day FROM exam_days)
        SELECT row_number() OVER (ORDER BY e.patient, e.day, variable) AS row, e.*, stage,
               t.patient IS NOT NULL AS is_treated
        FROM tests e
        LEFT JOIN ({_STAGES}) s ON s.patient = e.patient AND s.day IS NOT DISTINCT FROM e.day
        LEFT JOIN ({_TREATED.format(known=known)}) t
            ON t.patient = e.patient AND t.day IS NOT DISTINCT FROM e.day""",
        tests=tests,
        stage=settings["stage"],
        days=settings["stage_days"],
        therapy=settings["therapy"],
    )
