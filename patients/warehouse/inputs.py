"""What was known at the index visit: as columns for a classifier, and as findings for a miner."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from patients.models import Variable
from patients.warehouse.snapshot import Snapshot


@dataclass(frozen=True)
class Findings:
    """Row `i` has the findings `items[offsets[i]:offsets[i + 1]]`, as ascending indexes into `names`."""

    names: list[str]  # "variable:level", sorted.
    distances: np.ndarray  # Of each name from normal, 1 to 3.
    items: np.ndarray
    offsets: np.ndarray


def known_inputs(snapshot: Snapshot, index: pd.DataFrame, without: str) -> str:
    """SQL for the inputs of each `row` of `index`, a frame with `patient` and `index_day`."""
    positions = (
        index[["patient", "index_day"]].astype({"index_day": "Int32"}).assign(row=np.arange(len(index)))
    )
    snapshot.sql.register("index_rows", positions)
    inputs = [v.key for v in snapshot.catalogue.recordable if not v.is_known_later and v.key != without]
    snapshot.rows("CREATE OR REPLACE TEMP TABLE inputs AS SELECT unnest($keys) AS variable", keys=inputs)
    facts = "(FROM facts SEMI JOIN inputs USING (variable))"
    return f"""SELECT i.row::INTEGER AS row, k.* FROM ({snapshot.known_at("index_rows", facts)}) k
        JOIN index_rows i ON i.patient = k.patient AND i.index_day IS NOT DISTINCT FROM k.index_day"""


def features_at(snapshot: Snapshot, index: pd.DataFrame, without: str = "") -> pd.DataFrame:
    """A row per row of `index` (which also has `age` and `sex`), a column per variable that anybody has.

    Numbers are floats, answers are categories, and what is missing stays missing. `without` is the outcome.
    """
    known = known_inputs(snapshot, index, without)
    snapshot.rows(
        f"""CREATE OR REPLACE TEMP TABLE known AS
        SELECT row, variable, estimate, level FROM ({known}) ORDER BY variable"""
    )
    present = {key for (key,) in snapshot.rows("SELECT DISTINCT variable FROM known")}
    columns = {
        "age": index["age"].to_numpy("float64", na_value=np.nan),
        "sex": pd.Categorical(index["sex"].where(index["sex"] != "unknown"), ["female", "male", "other"]),
    }
    for variable in (variable for variable in snapshot.catalogue.recordable if variable.key in present):
        is_number, levels = variable.kind == Variable.Kind.NUMBER, list(variable.levels)
        cell = "estimate" if is_number else "coalesce(list_position($levels, level), 0) - 1"
        parameters = {"key": variable.key} | ({} if is_number else {"levels": levels})
        found = snapshot.sql.execute(
            f"SELECT row, {cell} AS cell FROM known WHERE variable = $key", parameters
        ).fetchnumpy()
        column = np.full(len(index), np.nan if is_number else -1)
        column[found["row"]] = found["cell"]
        columns[variable.key] = column if is_number else pd.Categorical.from_codes(column, levels)
    snapshot.rows("DROP TABLE known")
    return pd.DataFrame(columns, index=index.index)


def findings_at(snapshot: Snapshot, index: pd.DataFrame, without: str = "") -> Findings:
    """Each row's abnormal grades and answers. Normal values give no item."""
    snapshot.rows(
        f"""CREATE OR REPLACE TEMP TABLE found AS SELECT row, variable || ':' || level AS name, distance
        FROM ({known_inputs(snapshot, index, without)}) WHERE distance > 0"""
    )
    distances = dict(snapshot.rows("SELECT name, max(distance) FROM found GROUP BY name ORDER BY name"))
    pairs = snapshot.sql.execute(
        """SELECT row, item::INTEGER AS item FROM found
        JOIN (SELECT name, row_number() OVER (ORDER BY name) - 1 AS item FROM found GROUP BY name)
        USING (name) ORDER BY row, item"""
    ).fetchnumpy()
    snapshot.rows("DROP TABLE found")
    offsets = np.searchsorted(pairs["row"], np.arange(len(index) + 1))
    return Findings(
        list(distances), np.array(list(distances.values()), np.int64), np.asarray(pairs["item"]), offsets
    )
