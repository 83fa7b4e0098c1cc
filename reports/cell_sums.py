"""Sums a tally's patients in each cell, by hospital and by bucket, which is what protecting a cell needs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from core.coded_columns import Coded
from patients.warehouse.snapshot import Snapshot
from reports.tallies.tally import Key, Kind, Measure, Tally

BUCKETS, PRIME = 256, 251
PATIENTS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Sums:
    """Of one cell. Those of different patients add up."""

    # For each measure: its amount, its patients, and for each base those patients who lack it.
    by_hospital: np.ndarray
    checksums: np.ndarray  # For each measure, by bucket.

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.by_hospital + other.by_hospital, (self.checksums + other.checksums) % PRIME)


def lacked_bases(measure: Measure) -> list[Measure]:
    return [] if measure.kind is Kind.AMOUNT else measure.bases


def cell_sums(snapshot: Snapshot, tally: Tally) -> dict[Key, Sums]:
    if tally.prepare:
        tally.prepare(snapshot)
    amounts = [
        f"coalesce({m.name}::{'DOUBLE' if m.kind is Kind.AMOUNT else 'TINYINT'}, 0) AS of_{m.name}"
        for m in tally.measures
    ]
    query = f"SELECT {', '.join([*tally.keys, 'patient', 'hospital', *amounts])} FROM ({tally.members_today})"
    return added(
        found
        for first, last in _id_ranges(snapshot)
        for rows in [
            snapshot.sql.sql(f"{query} WHERE patient BETWEEN {first} AND {last}", params=tally.parameters)
        ]
        for found in _sums_of(tally, rows.to_arrow_table(), sorted(snapshot.versions))
    )


def added(parts: Iterator[tuple[Key, Sums]]) -> dict[Key, Sums]:
    cells: dict[Key, Sums] = {}
    for key, sums in parts:
        cells[key] = cells[key] + sums if key in cells else sums
    return cells


def _id_ranges(snapshot: Snapshot) -> list[tuple[int, int]]:
    """Each patient has a row in each cell, which for a whole registry is more than memory holds."""
    return snapshot.rows(
        f"""CREATE TEMP TABLE IF NOT EXISTS id_ranges AS SELECT min(patient), max(patient) FROM (
            SELECT patient, (row_number() OVER (ORDER BY patient) - 1) // {PATIENTS_AT_ONCE} AS turn
            FROM patients) GROUP BY turn;
        FROM id_ranges ORDER BY ALL"""
    )


def _numbered_cells(tally: Tally, rows: pa.Table) -> tuple[list[Key], np.ndarray]:
    """The keys that occur, and the place among them of each row's."""
    keys: list[Key] = [()]
    places = np.zeros(len(rows), np.int64)
    for name in tally.keys:
        coded = Coded.of(rows[name].combine_chunks())
        values = coded.values.to_pylist()
        places = places * len(values) + coded.codes
        occurs = np.bincount(places) > 0
        keys = [(*keys[n // len(values)], values[n % len(values)]) for n in np.flatnonzero(occurs)]
        places = (np.cumsum(occurs) - 1)[places]
    return keys, places


def _sums_of(tally: Tally, rows: pa.Table, hospitals: list[int]) -> Iterator[tuple[Key, Sums]]:
    # NumPy does this in a quarter of the time that DuckDB takes to group by patient and then by bucket.
    if not len(rows):
        return
    keys, cells = _numbered_cells(tally, rows)
    pairs = rows["patient"].to_numpy() * len(keys) + cells
    order = np.argsort(pairs, kind="stable")
    is_first = np.diff(pairs[order], prepend=-1) != 0
    firsts, others, owners = order[is_first], order[~is_first], np.cumsum(is_first)[~is_first] - 1

    def of_each_patient(measure: Measure) -> np.ndarray:
        values = rows[f"of_{measure.name}"].to_numpy()
        amounts = values[firsts].astype(float)
        np.add.at(amounts, owners, values[others].astype(float))
        return amounts

    def summed(places: np.ndarray, width: int, values: np.ndarray) -> np.ndarray:
        return np.bincount(places, values, len(keys) * width).reshape(len(keys), width)

    cells, (turns, buckets) = cells[firsts], np.divmod(rows["patient"].to_numpy()[firsts], BUCKETS)
    sites = cells * len(hospitals) + np.searchsorted(hospitals, rows["hospital"].to_numpy()[firsts])
    buckets, weights = cells * BUCKETS + buckets, (turns % (PRIME - 1) + 1).astype(float)
    amounts = {measure.name: of_each_patient(measure) for measure in tally.measures}
    by_hospital, checksums = [], []
    for measure in tally.measures:
        own = amounts[measure.name]
        lacking = [amounts[base.name] > own for base in lacked_bases(measure)]
        by_hospital += [summed(sites, len(hospitals), values) for values in (own, own > 0, *lacking)]
        checksums.append(summed(buckets, BUCKETS, weights * np.ceil(own * measure.grain)) % PRIME)
    sums = map(Sums, np.stack(by_hospital, axis=1), np.stack(checksums, axis=1).astype(np.int16))
    yield from zip(keys, sums, strict=True)
