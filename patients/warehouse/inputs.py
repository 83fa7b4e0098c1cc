"""Gives what was known at the index visit, as columns for a classifier or findings for a miner."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb import ConstantExpression

from patients.models import Variable
from patients.records.entries import AGE
from patients.warehouse.cohorts import Cohort
from patients.warehouse.course import Course, courses_of, courses_sql
from patients.warehouse.findings import AGE_STEPS, FROM, IS, Finding, findings_met
from patients.warehouse.snapshot import Snapshot

ROWS_AT_ONCE = 250_000
DAYS_AFTER_LANDMARK = 30  # A visit hardly ever falls on the landmark itself.


@dataclass(frozen=True)
class Findings:
    """Row `i` has the findings `items[offsets[i]:offsets[i + 1]]`, as ascending indexes into `names`."""

    names: list[str]  # The codes of findings, sorted.
    distances: np.ndarray  # Of each name from normal, 1 to 3.
    items: np.ndarray
    offsets: np.ndarray


def is_at_chosen_event(snapshot: Snapshot, cohort: Cohort, index: pd.DataFrame) -> np.ndarray:
    """For each row of `index`, whether the cohort would choose its day, had it no period and no "first"."""
    any_time = replace(
        cohort, date_from=None, date_to=None, had_attack=None, index_event=f"every_{cohort.unit}"
    )
    days = index[["patient", "index_day"]].astype({"index_day": "Int32"}).assign(row=np.arange(len(index)))
    snapshot.sql.register("asked_days", days)
    slack = DAYS_AFTER_LANDMARK if cohort.landmark_days else 0
    found = snapshot.frame(
        f"""SELECT row FROM asked_days a JOIN ({snapshot.selection(any_time).chosen}) e USING (patient)
        WHERE a.index_day IS NOT DISTINCT FROM e.index_day
            OR a.index_day - e.index_day BETWEEN 0 AND {slack}"""
    )
    return np.isin(days["row"], found["row"])


def known_inputs(
    snapshot: Snapshot,
    index: pd.DataFrame,
    without: str,
    only: Sequence[str] = (),
    *,
    treatments: bool = True,
    courses: bool = False,
) -> str:
    """SQL for the inputs of each `row` of `index`, a frame with `patient` and `index_day`."""
    _register(snapshot, index)
    unwanted = [without, *(() if treatments else sorted(snapshot.catalogue.treatments))]
    is_input = f"NOT is_known_later AND variable NOT IN {ConstantExpression(unwanted)}"
    if only:
        is_input += f" AND variable IN {ConstantExpression(list(only))}"
    facts = f"(FROM facts SEMI JOIN (FROM variables WHERE {is_input}) USING (variable))"
    known = snapshot.known_at("index_rows", facts, key="row, index_day")
    followed = [each for each in courses_of(snapshot.catalogue) if courses and (each.key in only or not only)]
    return f"({known}) UNION ALL BY NAME ({courses_sql('index_rows', followed)})" if followed else known


def _register(snapshot: Snapshot, index: pd.DataFrame) -> None:
    positions = {
        "row": np.arange(len(index), dtype=np.int32),
        "patient": index["patient"].to_numpy(),
        "index_day": index["index_day"].astype("Int32").array,
    }
    snapshot.sql.register("index_rows", pd.DataFrame(positions))


def courses_at(snapshot: Snapshot, index: pd.DataFrame) -> pd.DataFrame:
    """More columns for `features_at`: each slope and change that some row of `index` has."""
    _register(snapshot, index)
    found = snapshot.sql.sql(
        f"""SELECT variable, list(row), list(estimate)
        FROM ({courses_sql("index_rows", courses_of(snapshot.catalogue))}) GROUP BY 1 ORDER BY 1"""
    ).fetchnumpy()
    columns = {}
    for key, rows, values in zip(*found.values(), strict=True):
        columns[key] = np.full(len(index), np.nan)
        columns[key][rows] = values
    return pd.DataFrame(columns, index=index.index)


def features_at(
    snapshot: Snapshot, index: pd.DataFrame, without: str = "", *, treatments: bool = True
) -> pd.DataFrame:
    """A row per row of `index` (which also has `age` and `sex`), a column per variable that anybody has.

    Numbers are floats, answers are categories, and what is missing stays missing. `without` is the outcome.
    """
    variables = snapshot.catalogue.recordable
    answers = [
        {"variable": variable.key, "level": level, "code": code}
        for variable in variables
        if variable.kind != Variable.Kind.NUMBER
        for code, level in enumerate(variable.levels)
    ]
    snapshot.sql.register("answers", pa.Table.from_pylist(answers))
    known = snapshot.sql.sql(
        f"""SELECT position, row, if(kind = 'number', estimate, coalesce(code, -1)) AS cell
        FROM ({known_inputs(snapshot, index, without, treatments=treatments)}) JOIN variables USING (variable)
        LEFT JOIN answers USING (variable, level)"""
    )
    # Memory is taken only as it is touched, so variables that nobody has cost none.
    cells = np.empty((len(variables), len(index)))
    present: set[int] = set()
    for batch in known.to_arrow_reader(ROWS_AT_ONCE):
        positions, rows, values = (column.to_numpy(zero_copy_only=False) for column in batch.columns)
        for position in set(np.flatnonzero(np.bincount(positions)).tolist()) - present:
            cells[position] = np.nan if variables[position].kind == Variable.Kind.NUMBER else -1
            present.add(position)
        cells[positions, rows] = values
    columns = {
        "age": index["age"].to_numpy("float64", na_value=np.nan),
        "sex": pd.Categorical(index["sex"].where(index["sex"] != "unknown"), ["female", "male", "other"]),
    }
    for position in sorted(present):
        variable, column = variables[position], cells[position]
        if variable.kind != Variable.Kind.NUMBER:
            column = pd.Categorical.from_codes(column.astype(int), list(variable.levels))
        columns[variable.key] = column
    return pd.DataFrame(columns, index=index.index)


def findings_at(
    snapshot: Snapshot,
    index: pd.DataFrame,
    without: str = "",
    only: Sequence[str] = (),
    *,
    treatments: bool = False,
) -> Findings:
    """Each row's abnormal answers and every threshold that it meets, of all variables or `only` some.

    Age gives findings too, if `index` has it, and so does a measurement's course. Normal values give none.
    """
    catalogue = snapshot.catalogue
    found = snapshot.sql.sql(
        f"""SELECT variable, level, list(row) AS rows
        FROM ({known_inputs(snapshot, index, without, only, treatments=treatments, courses=True)})
        WHERE distance > 0 GROUP BY ALL"""
    ).fetchnumpy()
    holders: dict[Finding, list[np.ndarray]] = {}
    for key, level, rows in zip(*found.values(), strict=True):
        is_course = Course.named(key, catalogue)
        for finding in [Finding(key, IS, level)] if is_course else findings_met(catalogue[key], level):
            holders.setdefault(finding, []).append(np.asarray(rows, np.int64))
    if AGE in index and (AGE in only or not only):
        for step in AGE_STEPS:
            if len(rows := np.flatnonzero(index[AGE].to_numpy("float64", na_value=np.nan) >= step)):
                holders[Finding(AGE, FROM, str(step))] = [rows]
    findings = sorted(holders, key=lambda finding: finding.code)
    coded = (rows << 32 | item for item, finding in enumerate(findings) for rows in holders[finding])
    pairs = np.sort(np.concatenate([np.empty(0, np.int64), *coded]))
    offsets = np.searchsorted(pairs, np.arange(len(index) + 1) << 32)
    distances = np.array([finding.distance(catalogue) for finding in findings], np.int64)
    return Findings([finding.code for finding in findings], distances, pairs.astype(np.int32), offsets)


def rows_by_finding(snapshot: Snapshot, index: pd.DataFrame, codes: Collection[str]) -> pd.DataFrame:
    """A column for each finding, be it a threshold or exactly one grade: whether each row has it."""
    findings = {code: Finding.read(code) for code in codes}
    variables = [finding.variable for finding in findings.values()]
    known = snapshot.frame(
        f"SELECT row, variable, level FROM ({known_inputs(snapshot, index, '', variables, courses=True)})"
    )
    met = {}
    for code, finding in findings.items():
        if finding.variable == AGE:
            met[code] = index[AGE].to_numpy("float64", na_value=np.nan) >= int(finding.level)
        else:
            is_on_record = finding.variable.partition(".")[0] in snapshot.catalogue
            levels = finding.levels(snapshot.catalogue) if is_on_record else []
            holds = (known.variable == finding.variable) & known.level.isin(levels)
            met[code] = np.isin(np.arange(len(index)), known.row[holds])
    return pd.DataFrame(met, index.index)
