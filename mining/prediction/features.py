"""Builds a classifier's inputs from what was known of patients at their index visits.

Training, a patient's page and the work list all use it, so that they agree.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from mining.algorithms.bayes.columns import HOSPITAL, column_of
from patients.models.variable import NO, YES
from patients.warehouse.inputs import features_at
from patients.warehouse.outcomes import AT_FIRST_ATTACK
from patients.warehouse.snapshot import Snapshot

PREVIOUS_ATTACK = "previous_mi"
KILLIP = "killip_class"
FEW_ROWS = 1000  # Up to here a query's cost is its planning, so one for everything is fastest.
# The visit form asks for the class, while a model may have learnt from the signs that define it.
IMPLIED_BY_KILLIP = {
    "shock_on_admission": {"1": NO, "2": NO, "3": NO, "4": YES},
    "lung_oedema_on_admission": {"1": NO, "2": NO, "3": YES},
}
_UNDATED = "'-inf'::DOUBLE"  # What has no date is taken to come before all that has one.

_VISITS = """SELECT patient, p.hospital, sex, age, day AS index_day, coalesce(is_dead, false) AS is_dead,
        day IS NOT DISTINCT FROM max(day) OVER (PARTITION BY patient) AS is_latest
    FROM visits JOIN patients p USING (patient)"""
_FIRST_ATTACKS = """SELECT patient, p.hospital, sex, age, day AS index_day,
        last_day - day AS followed_for, coalesce(is_dead, false) AS is_dead, true AS is_latest
    FROM attacks JOIN patients p USING (patient) WHERE ordinal = 1"""


def scoring_rows(snapshot: Snapshot, index: str, *, latest_only: bool) -> pd.DataFrame:
    """The visits that a model with this kind of index can score, oldest first for each patient."""
    visits = _FIRST_ATTACKS if index == AT_FIRST_ATTACK else _VISITS
    return snapshot.frame(
        f"FROM ({visits}) WHERE is_latest OR NOT $latest_only ORDER BY patient, index_day",
        latest_only=latest_only,
    )


def _answers(features: pd.DataFrame, key: str) -> pd.Series:
    stated = column_of(features, key)
    return stated if key in features else stated.astype(pd.CategoricalDtype([YES, NO]))


class IndexVisits:
    """`rows` has patient, hospital, sex, age and index_day. Training names its `outcome`, to keep it out."""

    def __init__(self, snapshot: Snapshot, rows: pd.DataFrame, outcome: str = "") -> None:
        self.snapshot, self.catalogue = snapshot, snapshot.catalogue
        self.rows, self._outcome = rows.reset_index(drop=True), outcome
        self.days = self.rows["index_day"].to_numpy("float64", na_value=-np.inf)

    @cached_property
    def features(self) -> pd.DataFrame:
        """A classifier's inputs. An attack in the registry is history at every later visit."""
        features = features_at(self.snapshot, self.rows, self._outcome)
        earlier = self.attack_days < self.days
        if earlier.any() and self._outcome != PREVIOUS_ATTACK:
            features[PREVIOUS_ATTACK] = _answers(features, PREVIOUS_ATTACK).mask(earlier, YES)
        if KILLIP in features and not self._outcome:
            for key, implied in IMPLIED_BY_KILLIP.items():
                features[key] = _answers(features, key).fillna(features[KILLIP].astype(object).map(implied))
        features[HOSPITAL] = pd.Categorical(self.rows["hospital"])
        return features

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

    @cached_property
    def _all_known(self) -> pd.DataFrame:
        return self._query_known(list(self.catalogue))

    def _query_known(self, keys: Sequence[str]) -> pd.DataFrame:
        positions = self.rows[["patient", "index_day"]].astype({"index_day": "Int32"})
        self.snapshot.sql.register("scored_visits", positions.assign(row=self.rows.index))
        known = self.snapshot.known_at("scored_visits", "(FROM facts WHERE variable IN $keys)", key="row")
        return self.snapshot.frame(
            f"SELECT row, variable, day, comparator, level FROM ({known})", keys=[*keys, ""]
        )

    def _first_days(self, source: str, keys: Sequence[str]) -> pd.DataFrame:
        found = self.snapshot.frame(
            f"""SELECT patient, variable, min(coalesce(day, {_UNDATED})) AS day FROM {source}
            WHERE variable IN $keys GROUP BY patient, variable""",
            keys=list(keys),
        )
        days = found.pivot(index="patient", columns="variable", values="day")
        return days.reindex(index=self.rows["patient"], columns=keys).astype("float64")
