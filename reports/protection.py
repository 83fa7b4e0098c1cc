"""Applies the small-count rule to every tally that a release holds.

1. A count is hidden if 1 to 10 patients are in it, are missing from it, or lie outside one hospital.
2. The rest are rounded to 5.
3. A cell keeps what was last published until more than 10 of its patients have changed.
4. A row or column never has just one hidden cell.

A release is made by building its pages from a `Freezer`, which protects each tally that they ask for.
So it holds no other figures, and a new chart needs no protection of its own.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from core.errors import UserError
from core.small_counts import FEW, is_small_when_pooled, rounded
from patients.warehouse.files import Progress
from patients.warehouse.snapshot import Snapshot
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies.tally import Cell, Cells, Key, Kind, Measure, Tally
from reports.tallies.totals import TOTALS
from reports.topics import RELEASED_TOPICS, biochemistry, build_section, outcomes

BUCKETS, PRIME = 256, 251
PATIENTS_AT_ONCE = 100_000
_NOBODY = bytes(BUCKETS).hex()


class Published(NamedTuple):
    """A cell's value, and a trace of the patients behind it when it got that value.

    Patients are dealt into buckets by id, and the trace is a byte of checksum for each. Two traces differ
    in at most as many buckets as patients have changed, so no list of patients has to be kept.
    """

    value: int | None
    patients: int = 0
    trace: str = _NOBODY
    is_as_base: bool = False  # It repeats its base, because only a few patients tell them apart.

    def has_moved_from(self, earlier: "Published") -> bool:
        buckets = sum(
            a != b for a, b in zip(bytes.fromhex(self.trace), bytes.fromhex(earlier.trace), strict=True)
        )
        return max(buckets, abs(self.patients - earlier.patients)) > FEW


Table = dict[Key, dict[str, Published]]


def read_memory(stored: bytes) -> dict[str, Table]:
    tables = json.loads(zlib.decompress(stored)) if stored else {}
    return {
        name: {tuple(key): {measure: Published(*p) for measure, p in cell.items()} for key, cell in rows}
        for name, rows in tables.items()
    }


def write_memory(tables: dict[str, Table]) -> bytes:
    return zlib.compress(json.dumps({name: list(table.items()) for name, table in tables.items()}).encode())


def _columns(measure: Measure) -> list[str]:
    name = measure.name
    checksum = f"(patient // {BUCKETS} % {PRIME - 1} + 1) * ceil({name} * {measure.grain})::BIGINT"
    lacking = [] if measure.kind is Kind.AMOUNT else [f"count_if({b.name} > {name})" for b in measure.bases]
    return [f"sum({name})", f"count_if({name} > 0)", f"sum({checksum} % {PRIME})", *lacking]


class _Sums:
    """A cell's `_columns`, summed by hospital and by bucket."""

    def __init__(self, hospitals: int, columns: int) -> None:
        self.by_hospital, self.by_bucket = np.zeros((hospitals, columns)), np.zeros((BUCKETS, columns))


def _id_ranges(snapshot: Snapshot) -> list[tuple[int, int]]:
    """Each patient has a row in each cell, which for a whole registry is more than memory holds."""
    return snapshot.rows(
        f"""CREATE TEMP TABLE IF NOT EXISTS id_ranges AS SELECT min(patient), max(patient) FROM (
            SELECT patient, (row_number() OVER (ORDER BY patient) - 1) // {PATIENTS_AT_ONCE} AS turn
            FROM patients) GROUP BY turn;
        FROM id_ranges ORDER BY ALL"""
    )


def _as_they_are_now(snapshot: Snapshot, tally: Tally) -> Table:
    if tally.prepare:
        tally.prepare(snapshot)
    keys = "".join(f"{key}, " for key in tally.keys)
    sums = ", ".join(f"coalesce(sum({m.name}::DOUBLE), 0) AS {m.name}" for m in tally.measures)
    columns = [column for measure in tally.measures for column in _columns(measure)]
    hospitals = sorted(snapshot.versions)
    cells: dict[Key, _Sums] = defaultdict(lambda: _Sums(len(hospitals), len(columns)))
    for first, last in _id_ranges(snapshot):
        # A row per cell, which holds a row of numbers for each hospital and bucket.
        for *key, rows in snapshot.rows(
            f"""SELECT {keys} list(numbers) FROM (
                SELECT {keys} [hospital, patient % {BUCKETS}, {", ".join(columns)}]::DOUBLE[] AS numbers
                FROM (SELECT {keys} patient, hospital, {sums} FROM ({tally.members})
                      WHERE patient BETWEEN {first} AND {last} GROUP BY ALL)
                GROUP BY {keys} hospital, patient % {BUCKETS}) GROUP BY ALL HAVING count(*) > 0""",
            **tally.parameters,
        ):
            numbers, cell = np.array(rows), cells[tuple(key)]
            np.add.at(cell.by_hospital, np.searchsorted(hospitals, numbers[:, 0]), numbers[:, 2:])
            np.add.at(cell.by_bucket, numbers[:, 1].astype(int), numbers[:, 2:])
    return {key: _protect_cell(tally, cell) for key, cell in cells.items()}


def _protect_cell(tally: Tally, sums: _Sums) -> dict[str, Published]:
    columns = iter(range(sums.by_bucket.shape[1]))
    cell: dict[str, Published] = {}
    too_few: set[str] = set()
    for measure in tally.measures:
        own = [next(columns) for _ in _columns(measure)]
        amounts, members, _, *lacking = sums.by_hospital[:, own].T
        trace = (sums.by_bucket[:, own[2]] % PRIME).astype(np.uint8).tobytes().hex()
        is_nearly_all = [is_small_when_pooled(others) for others in lacking]
        is_as_base = measure.kind is Kind.KNOWN and is_nearly_all[0]
        # Even a zero would tell something of a base that is only a few patients.
        if is_small_when_pooled(members) or any(base.name in too_few for base in measure.bases):
            too_few.add(measure.name)
        is_hidden = measure.name in too_few or (any(is_nearly_all) and not is_as_base)
        value = None if is_hidden else rounded(amounts.sum())
        cell[measure.name] = Published(value, int(members.sum()), trace, is_as_base and not is_hidden)
    return cell


def _grid(tally: Tally, found: list[Key]) -> list[Key]:
    """Every combination of key values, in an order that does not depend on the patients."""
    values = [
        sorted({*tally.fixed.get(name, ()), *(key[n] for key in found)}, key=lambda v: (v is None, v))
        for n, name in enumerate(tally.keys)
    ]
    return list(product(*values))


def _lines(tally: Tally, keys: list[Key]) -> Iterator[list[Key]]:
    """The sets of cells whose total somebody may know."""
    lines: dict[Any, list[Key]] = defaultdict(list)
    for key in keys:
        for n, name in enumerate(tally.keys):
            if name not in tally.separate:
                lines[n, key[:n] + key[n + 1 :]].append(key)
        if tally.subtotal:
            lines["subtotal", tally.subtotal(key)].append(key)
    return (line for line in lines.values() if len(line) > 1)


def _hide_second_cells(
    table: Table, measure: str, lines: list[list[Key]], kept: set[tuple[Key, str]]
) -> None:
    """The smallest other cell goes, though one that readers have seen already is the last choice."""
    is_settled = False
    while not is_settled:
        is_settled = True
        for line in lines:
            visible = [key for key in line if table[key][measure].value is not None]
            if len(visible) == len(line) - 1:
                alone = next(n for n, key in enumerate(line) if key not in visible)
                nearest_first = sorted(visible, key=lambda key: abs(line.index(key) - alone))
                second = min(
                    nearest_first, key=lambda key: ((key, measure) in kept, table[key][measure].value)
                )
                table[second][measure] = table[second][measure]._replace(value=None, is_as_base=False)
                is_settled = False


def _beside_its_base(measure: Measure, part: Published, whole: int | None) -> Published:
    if part.is_as_base:
        return part._replace(value=whole)
    # A zero would tell an empty cell from the small one that it was hidden to cover.
    is_telling = whole is None and part.value == 0
    # This happens when one of the two was kept, and the other not.
    is_impossible = measure.kind is not Kind.AMOUNT and whole is not None and (part.value or 0) > whole
    return part._replace(value=None) if is_telling or is_impossible else part


def protect(snapshot: Snapshot, tally: Tally, earlier: Table) -> Table:
    now, table, kept = _as_they_are_now(snapshot, tally), {}, set()
    for key in _grid(tally, [*now, *earlier]):
        table[key] = cell = now.get(key) or {measure.name: Published(0) for measure in tally.measures}
        for name, before in earlier.get(key, {}).items():
            if name in cell and not cell[name].has_moved_from(before):
                cell[name] = before
                kept.add((key, name))
    lines = list(_lines(tally, list(table)))
    for measure in tally.measures:
        for cell in table.values() if measure.base else ():
            cell[measure.name] = _beside_its_base(
                measure, cell[measure.name], cell[measure.bases[0].name].value
            )
        _hide_second_cells(table, measure.name, lines, kept)
    return table


def values_of(table: Table) -> Cells:
    return Cells((key, Cell((name, p.value) for name, p in cell.items())) for key, cell in table.items())


class Freezer(Figures):
    is_release = True
    title = freshness = ""

    def __init__(self, snapshot: Snapshot, earlier: dict[str, Table]) -> None:
        self.catalogue, self.hospitals, self.units = snapshot.catalogue, {}, {}
        self.tables: dict[str, Table] = {}
        self._snapshot, self._earlier = snapshot, earlier

    def cells(self, tally: Tally) -> Cells:
        if tally.name not in self.tables:
            self.tables[tally.name] = protect(self._snapshot, tally, self._earlier.get(tally.name, {}))
        return values_of(self.tables[tally.name])


def _pages(figures: Figures) -> Iterator[tuple[str, Focus]]:
    yield from ((topic, Focus()) for topic in RELEASED_TOPICS)
    yield "age", Focus(band=0)  # Any band asks for all the five-year bands.
    yield from (("biochemistry", Focus(variable=variable.key)) for variable in biochemistry.measured(figures))


def freeze(snapshot: Snapshot, earlier: dict[str, Table], progress: Progress) -> dict[str, Table]:
    freezer = Freezer(snapshot, earlier)
    if not freezer.total(TOTALS)["patients"]:
        raise UserError(
            f"There is nothing that can be published yet. A release needs more than {FEW} patients and, "
            f"once a second hospital has any, more than {FEW} outside the largest."
        )
    outcomes.coronary_death_note(freezer)
    pages = list(_pages(freezer))
    for done, (topic, focus) in enumerate(pages):
        progress(done / len(pages))
        build_section(topic, freezer, focus)
    return freezer.tables
