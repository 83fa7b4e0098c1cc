"""Reads characteristics at the index, as columns with a value for each patient of a cohort.

A patient who has several index events is read once, at the first. Rows are in order of patient.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa

from core.words import capitalised, mid_sentence
from hospitals.gate import Scope
from mining.analyses.baseline.fields import OF_THE_PATIENT, OUTCOMES
from patients.catalogue.spelling import fold_unit, unit_label
from patients.models import Variable
from patients.models.variable import NO, UNKNOWN, YES
from patients.records.display import rounded, usual_unit
from patients.records.entries import ATTACK_TYPES, SEXES
from patients.warehouse.inputs import ROWS_AT_ONCE
from patients.warehouse.snapshot import Snapshot

AGE_EDGES = (40, 50, 60, 70, 80)
AGE_BANDS = {
    f"under_{AGE_EDGES[0]}": f"Under {AGE_EDGES[0]}",
    **{f"{low}-{high - 1}": f"{low} to {high - 1}" for low, high in pairwise(AGE_EDGES)},
    f"{AGE_EDGES[-1]}_or_over": f"{AGE_EDGES[-1]} or over",
}
YES_NO = {NO: NO, YES: YES}
_AT_DISCHARGE = {"discharge_medicines", "discharge_care", "hospital_stay"}

_INDEX = """CREATE OR REPLACE TEMP TABLE first_index AS
    SELECT (row_number() OVER (ORDER BY patient) - 1)::INTEGER AS row, * FROM (
        SELECT DISTINCT ON (p.patient) p.patient, p.hospital, p.sex, p.index_age, p.index_day, p.is_dead,
            p.attacks, e.day AS event_day, e.date, e.encounter, s.discharge_day, s.is_open, a.type,
            coalesce(a.died_in_hospital, s.died_in_hospital) AS died_in_hospital,
            coalesce(a.died_in_30_days, s.died_in_30_days) AS died_in_30_days
        FROM patients p JOIN index_events e USING (patient)
        LEFT JOIN stored_admissions s ON s.patient = e.patient AND s.encounter = e.encounter
        LEFT JOIN stored_attacks a ON a.patient = e.patient
            AND if(s.attack IS NULL, a.day IS NOT DISTINCT FROM e.day, a.ordinal = s.attack)
        ORDER BY p.patient, e.index_day NULLS FIRST, e.encounter, a.ordinal)"""
_SQL = {
    "age": "index_age",
    "age_band": " + ".join(f"(index_age >= {edge})::INTEGER" for edge in AGE_EDGES),
    "sex": f"list_position({[sex for sex in SEXES if sex != UNKNOWN]}, sex) - 1",
    "attack_type": f"list_position({list(ATTACK_TYPES)}, type) - 1",
    "year": "year(date)",
    "death": "is_dead",
    "heart_attack": "attacks > 0",
}


@dataclass(frozen=True)
class Column:
    """`values` are numbers in the canonical unit, or positions in `levels`. NaN is a blank."""

    key: str
    label: str
    values: np.ndarray
    levels: Mapping[str, str] = field(default_factory=dict)  # Labels by code. A number has none.
    unit: str = ""  # The hospital's own, in which it is shown.
    factor: float = 1  # Canonical = shown × factor + offset.
    offset: float = 0
    normal: Sequence[str] = ()  # The levels that others may be compared with. By default, any.
    limits: int = 0  # How many values were given as a limit, such as "<5", and have a substitute.

    @property
    def is_known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def is_yes_no(self) -> bool:
        return bool(self.levels) and self.levels.keys() <= YES_NO.keys()

    @property
    def shown(self) -> np.ndarray:
        """A number's values in `unit`."""
        return (self.values - self.offset) / self.factor

    @property
    def counts(self) -> np.ndarray:
        """The patients at each level."""
        return np.bincount(self.values[self.is_known].astype(int), minlength=len(self.levels))

    @property
    def name(self) -> str:
        """For the middle of a sentence."""
        return mid_sentence(self.label)

    def level_name(self, code: str) -> str:
        """For a heading or a legend: "Female", "Very high", "Diabetes: yes"."""
        text = self.levels[code]
        return f"{self.label}: {text}" if self.is_yes_no else capitalised(text)

    def among(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows])

    def with_levels(self, is_kept: np.ndarray) -> Self:
        """The patients at any other level become blanks."""
        positions = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, np.nan), np.nan)
        levels = {code: text for (code, text), keep in zip(self.levels.items(), is_kept, strict=True) if keep}
        return replace(self, values=positions[np.nan_to_num(self.values, nan=-1).astype(int)], levels=levels)


def read_columns(snapshot: Snapshot, scope: Scope, keys: Sequence[str], graded: bool = False) -> list[Column]:
    """A column for each key. With `graded`, a number that has cut points gives its grades."""
    snapshot.sql.execute(_INDEX)
    built_in = OF_THE_PATIENT | OUTCOMES
    columns = {key: _built_in(snapshot, scope, key, built_in[key]) for key in keys if key in built_in}
    variables = [snapshot.catalogue[key] for key in keys if key not in built_in]
    if variables:
        columns |= _recorded(snapshot, [_empty_column(each, scope, graded) for each in variables])
    return [columns[key] for key in keys]


def read_groups(snapshot: Snapshot, scope: Scope, key: str) -> Column:
    """A characteristic as groups that somebody is in: age in bands, a number by grade, else by quarter."""
    (column,) = read_columns(snapshot, scope, ["age_band" if key == "age" else key], graded=True)
    if not column.levels and column.is_known.any():
        # Two figures, so that an edge is nobody's own value.
        edges = sorted({float(f"{each:.2g}") for each in np.nanpercentile(column.shown, [25, 50, 75])})
        ends = [rounded(edge) for edge in edges]
        spans = [f"up to {ends[0]}", *(f"over {a} to {b}" for a, b in pairwise(ends)), f"over {ends[-1]}"]
        column = replace(
            column,
            values=np.where(column.is_known, np.searchsorted(edges, column.shown.round(9)), np.nan),
            levels={f"band_{n}": f"{span} {column.unit}".strip() for n, span in enumerate(spans, 1)},
            normal=["band_1"],
            limits=0,
        )
    return column.with_levels(column.counts > 0)


def _built_in(snapshot: Snapshot, scope: Scope, key: str, label: str) -> Column:
    query = f"SELECT coalesce(({_SQL.get(key, key)})::DOUBLE, 'NaN') AS cell FROM first_index ORDER BY row"
    column = Column(key, label, snapshot.sql.sql(query).fetchnumpy()["cell"].astype(float))
    if key in ("year", "hospital"):
        found = np.unique(column.values[column.is_known])
        names = {each.pk: each.name for each in scope.hospitals} if key == "hospital" else {}
        positions = np.where(column.is_known, np.searchsorted(found, column.values), np.nan)
        return replace(
            column, values=positions, levels={str(n): names.get(n, str(n)) for n in map(int, found)}
        )
    details: dict[str, dict[str, Any]] = {
        "age": {"unit": "years"},
        "age_band": {"levels": AGE_BANDS},
        "sex": {"levels": {sex: text for sex, text in SEXES.items() if sex != UNKNOWN}, "normal": ["female"]},
        "attack_type": {"levels": ATTACK_TYPES},
    }
    return replace(column, **details.get(key, {"levels": YES_NO, "normal": [NO]}))


def _empty_column(variable: Variable, scope: Scope, graded: bool) -> Column:
    column = Column(variable.key, variable.label, np.empty(0))
    if variable.kind == Variable.Kind.YES_NO:
        return replace(column, levels=YES_NO | variable.levels, normal=[NO])
    if variable.kind == Variable.Kind.CHOICE:
        normal = [code for code in variable.levels if not variable.distance(code)]
        return replace(column, levels=variable.levels, normal=normal)
    if graded and variable.levels:
        return replace(column, levels=variable.levels, normal=["normal"])
    unit = usual_unit(variable, scope.usual_units)
    factor, offset = map(float, variable.conversions[fold_unit(unit)])
    return replace(column, unit=unit_label(unit), factor=factor, offset=offset)


def _recorded(snapshot: Snapshot, columns: Sequence[Column]) -> dict[str, Column]:
    """Fills the columns in one pass over the facts."""
    wanted = [(each.key, n, not each.levels) for n, each in enumerate(columns)]
    codes = [(each.key, level, n) for each in columns for n, level in enumerate(each.levels)] or [("", "", 0)]
    snapshot.sql.register(
        "wanted", pa.table(list(zip(*wanted, strict=True)), ["variable", "place", "is_number"])
    )
    snapshot.sql.register("codes", pa.table(list(zip(*codes, strict=True)), ["variable", "level", "code"]))
    cells = np.full((len(columns), snapshot.value("SELECT count(*) FROM first_index")), np.nan)
    limits = np.zeros(len(columns), int)
    for facts in _fact_queries(snapshot, [snapshot.catalogue[each.key] for each in columns]):
        found = snapshot.sql.sql(
            f"""SELECT place, row, if(is_number, estimate, code) AS cell, is_number AND comparator != ''
            FROM ({facts}) JOIN wanted USING (variable) LEFT JOIN codes USING (variable, level)"""
        )
        for batch in found.to_arrow_reader(ROWS_AT_ONCE):
            places, rows, values, is_limit = (each.to_numpy(zero_copy_only=False) for each in batch.columns)
            cells[places, rows] = values
            limits += np.bincount(places[is_limit], minlength=len(columns))
    return {
        each.key: replace(each, values=values, limits=int(count))
        for each, values, count in zip(columns, cells, limits, strict=True)
    }


def _fact_queries(snapshot: Snapshot, variables: Sequence[Variable]) -> Iterator[str]:
    """SQL for facts with their `row`. Each variable is read in the one way that suits it."""
    has_landmark = bool(snapshot.cohort.landmark_days)
    later = [each.key for each in variables if each.is_known_later]
    others = [each for each in variables if not each.is_known_later]
    # A symptom or a Killip class counts only on its own day, which is the event's and not the landmark's.
    passing = [
        each.key
        for each in others
        if has_landmark and not each.is_lasting and each.kind != Variable.Kind.NUMBER
    ]
    lasting = [each.key for each in others if each.key not in passing]
    for keys, day in ((lasting, "index_day"), (passing, "event_day")):
        if keys:
            index = f"(SELECT row, patient, {day} AS index_day FROM first_index)"
            yield snapshot.known_at(index, f"(FROM facts WHERE variable IN {keys})", "row, index_day")
    if later:
        ancestors = snapshot.catalogue.ancestors
        at_discharge = [key for key in later if _AT_DISCHARGE & {each.key for each in ancestors(key)}]
        by_landmark = f"""known_on <= index_day AND (NOT list_contains({at_discharge}, variable)
            OR NOT coalesce(discharge_day > index_day OR is_open, false))"""
        yield f"""SELECT DISTINCT ON (row, variable) row, variable, comparator, estimate, level
            FROM facts f JOIN first_index i USING (patient)
            WHERE variable IN {later} AND {by_landmark if has_landmark else "true"}
                AND (f.encounter = i.encounter OR f.day IS NOT DISTINCT FROM event_day)
            ORDER BY day DESC, time DESC, level DESC"""
