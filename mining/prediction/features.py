"""Builds a classifier's inputs from what was known of patients at their index visits.

Training, a patient's page and the work list all use it, so that they agree.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from mining.algorithms.bayes.columns import HOSPITAL, column_of
from mining.prediction.stages import ARRIVAL, AT_AN_ATTACK, BEFORE, DISCHARGED, LONG_TERM
from patients.models import Variable
from patients.models.variable import NO, YES
from patients.records.encounters import LONGEST_OPEN_DAYS
from patients.warehouse.inputs import courses_at, features_at
from patients.warehouse.outcomes import AT_DISCHARGE, YEAR_ON
from patients.warehouse.snapshot import Snapshot
from patients.warehouse.stays import STATED_ATTACKS, STAYS, YEAR_DAYS, age_on

PREVIOUS_ATTACK = "previous_mi"
KILLIP = "killip_class"
BP_MEDICINE = "bp_medicine"
OTHER_BP_MEDICINES = ("ace_inhibitor_arb", "beta_blocker")
FEW_ROWS = 1000  # Up to here a query's cost is its planning, so one for everything is fastest.
# The visit form asks for the class, while a model may have learnt from the signs that define it.
IMPLIED_BY_KILLIP = {
    "shock_on_admission": {"1": NO, "2": NO, "3": NO, "4": YES},
    "lung_oedema_on_admission": {"1": NO, "2": NO, "3": YES},
}
_UNDATED = "'-inf'::DOUBLE"  # What has no date is taken to come before all that has one.

# A stage goes by the last day of the record and not by today, so an old record keeps its last known stage.
# In a record that has dates, a heart attack without one is history.
STAGED_PATIENTS = f"""SELECT patient, hospital, sex, birth_day, last_day, coalesce(is_dead, false) AS is_dead,
        s.age, arrival_day, left_on, may_go_home,
        CASE WHEN s.patient IS NULL THEN if(h.patient IS NULL, '{BEFORE}', '{LONG_TERM}')
            WHEN NOT is_discharged AND coalesce(last_day <= left_on, last_day IS NULL) THEN '{ARRIVAL}'
            WHEN coalesce(last_day <= left_on + {YEAR_DAYS}, last_day IS NULL) THEN '{DISCHARGED}'
            ELSE '{LONG_TERM}' END AS stage,
        s.patient NOT NULL AS has_attack
    FROM patients LEFT JOIN (FROM ({STAYS}) WHERE is_last) s USING (patient)
    LEFT JOIN ({STATED_ATTACKS}) h USING (patient)"""
_VISITS = """SELECT patient, p.hospital, sex, age, day AS index_day, coalesce(is_dead, false) AS is_dead,
        day IS NOT DISTINCT FROM max(day) OVER (PARTITION BY patient) AS is_latest
    FROM visits JOIN patients p USING (patient)"""
_WHO = "patient, hospital, sex, is_dead, stage, true AS is_latest"
_ARRIVALS = f"""SELECT {_WHO}, age, arrival_day AS index_day, last_day - arrival_day AS followed_for
    FROM ({STAGED_PATIENTS}) WHERE has_attack"""
# In hospital with unstable angina or no diagnosis yet. Their `stage` is the one that they return to.
SUSPECTED = "suspected"
_SUSPECTED = f"""SELECT {_WHO}, a.age, a.day AS index_day
    FROM ({STAGED_PATIENTS}) JOIN (
        SELECT DISTINCT ON (patient) patient, day, age, is_open, attack, is_ruled_out
        FROM stored_admissions ORDER BY day DESC, arrived_at DESC
    ) a USING (patient)
    WHERE is_open AND attack IS NULL AND NOT is_ruled_out AND last_day <= a.day + {LONGEST_OPEN_DAYS}
        AND stage != '{ARRIVAL}' AND coalesce(arrival_day < a.day, true)"""
_MOMENTS = {
    SUSPECTED: _SUSPECTED,
    **dict.fromkeys(AT_AN_ATTACK, _ARRIVALS),
    AT_DISCHARGE: f"""SELECT {_WHO}, age, left_on AS index_day, arrival_day FROM ({STAGED_PATIENTS})
        WHERE has_attack AND may_go_home AND stage != '{ARRIVAL}'""",
    YEAR_ON: f"""SELECT {_WHO}, greatest(seen_on, left_on + {YEAR_DAYS}) AS index_day,
            if(index_day IS NOT DISTINCT FROM seen_on, seen_age, {age_on("index_day")}) AS age
        FROM ({STAGED_PATIENTS}) LEFT JOIN (
            SELECT patient, max(day) AS seen_on, max(age) AS seen_age FROM visits GROUP BY patient
        ) USING (patient) WHERE stage = '{LONG_TERM}'""",
}


def scoring_rows(snapshot: Snapshot, index: str, *, latest_only: bool) -> pd.DataFrame:
    """The moments that a model with this kind of index can score, oldest first for each patient.

    A model that counts from a heart attack, or from its discharge, scores the latest one.
    """
    return snapshot.frame(
        f"""SELECT *, patient IN (SELECT patient FROM ({_SUSPECTED})) AS is_suspected
        FROM ({_MOMENTS.get(index, _VISITS)}) WHERE is_latest OR NOT $latest_only
        ORDER BY patient, index_day""",
        latest_only=latest_only,
    )


def _answers(features: pd.DataFrame, key: str) -> pd.Series:
    stated = column_of(features, key)
    return stated if key in features else stated.astype(pd.CategoricalDtype([YES, NO]))


class IndexVisits:
    """`rows` has patient, hospital, sex, age and index_day. Training names its `outcome`, to keep it out.

    Rows that also have `arrival_day` are discharges, at which the course of the stay is known too.
    """

    def __init__(self, snapshot: Snapshot, rows: pd.DataFrame, outcome: str = "") -> None:
        self.snapshot, self.catalogue = snapshot, snapshot.catalogue
        self.rows, self._outcome = rows.reset_index(drop=True), outcome
        self.days = self.rows["index_day"].to_numpy("float64", na_value=-np.inf)

    @cached_property
    def features(self) -> pd.DataFrame:
        """A classifier's inputs. An attack in the registry is history at every later visit."""
        features, began = features_at(self.snapshot, self.rows, self._outcome), self.days
        if "arrival_day" in self.rows:
            features = features.assign(**self._answers_in_stay())
            began = self.rows["arrival_day"].to_numpy("float64", na_value=-np.inf)
        is_treated = np.any([column_of(features, key) == YES for key in OTHER_BP_MEDICINES], axis=0)
        for key, is_implied in ((PREVIOUS_ATTACK, self.attack_days < began), (BP_MEDICINE, is_treated)):
            if is_implied.any() and self._outcome != key:
                features[key] = _answers(features, key).mask(is_implied, YES)
        if KILLIP in features and not self._outcome:
            for key, implied in IMPLIED_BY_KILLIP.items():
                features[key] = _answers(features, key).fillna(features[KILLIP].astype(object).map(implied))
        features[HOSPITAL] = pd.Categorical(self.rows["hospital"])
        return features.join(courses_at(self.snapshot, self.rows))

    @cached_property
    def attack_days(self) -> np.ndarray:
        """The day of each row's first heart attack in the registry; NaN if there is none."""
        attacks = "(SELECT *, 'attack' AS variable FROM attacks)"
        return self._first_days(attacks, ["attack"])["attack"].to_numpy()

    @cached_property
    def any_attack_days(self) -> np.ndarray:
        """The same, counting a stated history of one."""
        return np.fmin(self.attack_days, self.yes_days([PREVIOUS_ATTACK])[PREVIOUS_ATTACK].to_numpy())

    def yes_days(self, keys: Sequence[str]) -> pd.DataFrame:
        """For each row and variable, the first day on which it was a yes; NaN if it never was."""
        return self._first_days("(FROM facts WHERE level = 'yes')", keys)

    def known(self, keys: Sequence[str]) -> pd.DataFrame:
        """The row, variable, day, comparator and level of the facts behind these inputs."""
        if len(self.rows) > FEW_ROWS:
            return self._query_known(keys)
        return self._all_known[self._all_known["variable"].isin(keys)]

    def query(self, sql: str, **parameters: object) -> pd.DataFrame:
        """Runs SQL that reads these rows as `scored_visits`, in which `row` numbers them."""
        days = dict.fromkeys(self.rows.columns.intersection(["index_day", "arrival_day"]), "Int32")
        positions = self.rows[["patient", *days]].astype(days).assign(row=self.rows.index)
        self.snapshot.sql.register("scored_visits", positions)
        return self.snapshot.frame(sql, **parameters)

    @cached_property
    def _all_known(self) -> pd.DataFrame:
        return self._query_known(list(self.catalogue))

    def _query_known(self, keys: Sequence[str]) -> pd.DataFrame:
        known = self.snapshot.known_at("scored_visits", "(FROM facts WHERE variable IN $keys)", key="row")
        return self.query(f"SELECT row, variable, day, comparator, level FROM ({known})", keys=[*keys, ""])

    def _answers_in_stay(self) -> dict[str, pd.Series]:
        """The worst answer of the stay for the state on arrival and the complications, which do not last."""
        keys = [
            variable.key
            for variable in self.catalogue.recordable
            if variable.kind in (Variable.Kind.YES_NO, Variable.Kind.CHOICE)
            and not (variable.is_lasting or variable.key in self.catalogue.treatments)
        ]
        found = self.query(
            """SELECT row, variable, arg_max(level, (distance, level)) AS level
            FROM facts JOIN scored_visits USING (patient)
            WHERE variable IN $keys
                AND coalesce(day BETWEEN arrival_day AND index_day, day IS NULL AND index_day IS NULL)
            GROUP BY ALL""",
            keys=keys,
        )
        answers = found.pivot(index="row", columns="variable", values="level").reindex(self.rows.index)
        return {
            key: answers[key].astype(pd.CategoricalDtype(list(self.catalogue[key].levels))) for key in answers
        }

    def _first_days(self, source: str, keys: Sequence[str]) -> pd.DataFrame:
        found = self.snapshot.frame(
            f"""SELECT patient, variable, min(coalesce(day, {_UNDATED})) AS day FROM {source}
            WHERE variable IN $keys GROUP BY patient, variable""",
            keys=list(keys),
        )
        days = found.pivot(index="patient", columns="variable", values="day")
        return days.reindex(index=self.rows["patient"], columns=keys).astype("float64")
