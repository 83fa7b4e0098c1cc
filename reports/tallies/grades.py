"""The tally of outcomes by the grade of each patient's first result.

DuckDB reads three tables and NumPy joins them, which takes half the time of one query.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from patients.catalogue.grades import GRADES
from patients.models import Variable
from patients.warehouse.facts import AFTER_ALL_DAYS, BEFORE_ALL_DAYS
from patients.warehouse.running_totals import ROWS, RunningTotals
from patients.warehouse.snapshot import Snapshot
from reports.narrowing import NOT_MEASURED, UNGRADED
from reports.tallies.followed import END_OF_STAY, NEW_ATTACKS, first_results
from reports.tallies.tally import ATTACKS_KNOWN, DEATHS, HEART_ATTACKS, PATIENTS, SURVIVAL_KNOWN, Cells, Tally

_MEASURES = (PATIENTS, ATTACKS_KNOWN, HEART_ATTACKS, SURVIVAL_KNOWN, DEATHS)
_NAMES = [*(GRADES[grade] for grade in sorted(GRADES)), UNGRADED, NOT_MEASURED]

Columns = dict[str, np.ndarray]


def grade_tally(variable: Variable) -> Tally:
    """A result from after the chosen period counts only if it belongs to a heart attack in that period.

    Live cells also have `limits`: the results that were beyond the measuring limit.
    """
    name = f"grades {variable.key}"
    return Tally(
        name,
        ("grade",),
        "FROM graded_patients",
        _MEASURES,
        fixed={"grade": [*variable.levels, UNGRADED, NOT_MEASURED]},
        prepare=partial(_define_members, variable.key),
        count_live=partial(_count_live, name, variable.key),
        grades_of=variable.key,
    )


def _read(snapshot: Snapshot, columns: str, rows: str) -> Columns:
    return snapshot.sql.execute(f"SELECT patient, {columns} {rows}").fetchnumpy()


def _graded(variable: str, snapshot: Snapshot, column: str) -> tuple[Columns, np.ndarray, Columns]:
    """For each patient: `patient` and one more column, the grade's place in _NAMES, and the counts."""
    patients = _read(
        snapshot,
        f"""{column}, coalesce(until, {AFTER_ALL_DAYS}) AS until,
            coalesce(attacks, -1) AS attacks, coalesce(is_dead::TINYINT, -1) AS deaths""",
        "FROM followed",
    )
    results = _read(
        snapshot,
        f"""coalesce(day, {BEFORE_ALL_DAYS}) AS day, comparator != '' AS is_limit,
            coalesce(grade + {-min(GRADES)}, {_NAMES.index(UNGRADED)}) AS grade""",
        first_results(variable),
    )
    stays = _read(snapshot, f"coalesce({END_OF_STAY}, {BEFORE_ALL_DAYS}) AS last_day", f"FROM {NEW_ATTACKS}")

    order = np.argsort(patients["patient"], kind="stable")
    ids, unmeasured = patients["patient"][order], _NAMES.index(NOT_MEASURED)

    def greatest(rows: Columns, **blanks: int) -> Iterator[np.ndarray]:
        """Of each named column, for each patient. Rows of those who are not followed go to a spare place."""
        found = np.searchsorted(ids, rows["patient"])
        places = np.where(np.append(ids, 0)[found] == rows["patient"], np.append(order, -1)[found], -1)
        for name, blank in blanks.items():
            values = np.full(len(ids) + 1, blank, rows[name].dtype)
            np.maximum.at(values, places, rows[name])
            yield values[:-1]

    day, grade, is_limit = greatest(results, day=BEFORE_ALL_DAYS, grade=-1, is_limit=False)
    (stay_ended,) = greatest(stays, last_day=BEFORE_ALL_DAYS)
    is_unmeasured = (grade < 0) | ((day > patients["until"]) & (day > stay_ended))
    is_from_then_on = is_unmeasured | (stay_ended >= day) | (stay_ended == BEFORE_ALL_DAYS)
    counts = {
        "patients": np.ones(len(ids), bool),
        "attacks_known": patients["attacks"] >= 0,
        "heart_attacks": (patients["attacks"] > 0) & is_from_then_on,
        "survival_known": patients["deaths"] >= 0,
        "deaths": patients["deaths"] > 0,
        "limits": is_limit,
    }
    return patients, np.where(is_unmeasured, unmeasured, grade), counts


def _define_members(variable: str, snapshot: Snapshot) -> None:
    patients, grades, counts = _graded(variable, snapshot, "hospital")
    keys = {
        "patient": patients["patient"],
        "hospital": patients["hospital"],
        "grade": pa.array(_NAMES).take(grades),
    }
    snapshot.sql.register("graded_patients", pa.table(keys | counts))


def _count(variable: str, snapshot: Snapshot) -> pa.Table:
    patients, grades, counts = _graded(variable, snapshot, f"{snapshot.is_old} AS is_old")
    # With a bit for each count, one pass finds how many patients there are of each kind.
    kinds = 2 * grades.astype(np.int16) + patients["is_old"]
    for is_counted in reversed(counts.values()):
        kinds = 2 * kinds + is_counted
    groups, patterns = np.arange(2 * len(_NAMES)), np.arange(2 ** len(counts))
    sizes = np.bincount(kinds, minlength=len(groups) * len(patterns)).reshape(len(groups), -1)
    totals = {name: sizes @ (patterns >> bit & 1) for bit, name in enumerate(counts)}
    keys = {"is_old": groups % 2 == 1, "grade": pa.array(_NAMES).take(groups // 2)}
    return pa.table(keys | totals | {ROWS: totals["patients"]})


def _count_live(name: str, variable: str, totals: RunningTotals) -> Cells:
    table = totals.counted(name, ["grade"], partial(_count, variable))
    return Cells.of(
        table, ["grade"], {name: name for name in table.column_names if name not in ("grade", ROWS)}
    )
