"""Gives what was known at the index visit, as columns for a classifier or findings for a miner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import ConstantExpression

from patients.models import Variable
from patients.warehouse.cohorts import Cohort
from patients.warehouse.snapshot import Snapshot

ROWS_AT_ONCE = 250_000
DAYS_AFTER_LANDMARK = 30  # A visit hardly ever falls on the landmark itself.


@dataclass(frozen=True)
class Findings:
    """Row `i` has the findings `items[offsets[i]:offsets[i + 1]]`, as ascending indexes into `names`."""

    names: list[str]  # "variable:level", sorted.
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


def known_inputs(snapshot: Snapshot, index: pd.DataFrame, without: str, only: Sequence[str] = ()) -> str:
    """SQL for the inputs of each `row` of `index`, a frame with `patient` and `index_day`."""
    positions = {
        "row": np.arange(len(index), dtype=np.int32),
        "patient": index["patient"].to_numpy(),
        "index_day": index["index_day"].astype("Int32").array,
    }
    snapshot.sql.register("index_rows", pd.DataFrame(positions))
    is_input = f"NOT is_known_later AND variable != {ConstantExpression(without)}"
    if only:
        is_input += f" AND variable IN {ConstantExpression(list(only))}"
    facts = f"(FROM facts SEMI JOIN (FROM variables WHERE {is_input}) USING (variable))"
    return snapshot.known_at("index_rows", facts, key="row, index_day")


def features_at(snapshot: Snapshot, index: pd.DataFrame, without: str = "") -> pd.DataFrame:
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
        FROM ({known_inputs(snapshot, index, without)}) JOIN variables USING (variable)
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
    snapshot: Snapshot, index: pd.DataFrame, without: str = "", only: Sequence[str] = ()
) -> Findings:
    """Each row's abnormal grades and answers, of all variables or `only` some. Normal ones give no item."""
    found = snapshot.sql.sql(
        f"""SELECT row, variable || ':' || level AS name, distance
        FROM ({known_inputs(snapshot, index, without, only)}) WHERE distance > 0"""
    ).to_arrow_table()
    named = found.group_by("name").aggregate([("distance", "max")]).sort_by("name")
    items = pc.index_in(found["name"], named["name"]).to_numpy()
    pairs = np.sort(found["row"].to_numpy().astype(np.int64) << 32 | items)
    offsets = np.searchsorted(pairs, np.arange(len(index) + 1) << 32)
    distances = named["distance_max"].to_numpy().astype(np.int64)
    return Findings(named["name"].to_pylist(), distances, pairs.astype(np.int32), offsets)
