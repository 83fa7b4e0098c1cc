"""Reads many records at once as arrays of their entries' fields, for work on whole columns."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.coded_columns import NONE, Coded, combined, last_of_each
from core.column_reads import SEPARATOR, Column, Joined, select_by_rows, select_joined
from patients.records import entries as fields
from patients.records.encounters import ARRIVED_AT, DISCHARGE_STATUS, DISCHARGED_AT
from patients.records.entries import Entry
from patients.records.read import IS_NOTE, REVISION_COLUMNS, entries_of, revisions_of
from patients.records.record import Record

_TEXT_UNLESS_NOTE = Column(f"CASE WHEN r.{IS_NOTE} THEN '' ELSE r.text END", str)
_TYPES = {
    str: pa.string(),
    bool: pa.bool_(),
    int: pa.int64(),
    int | None: pa.int64(),
    float | None: pa.float64(),
}


class EntryTable(dict[str, Coded]):
    """What `read_records` gives as each record's `entries`, in the same order.

    It has a column for each field of `Entry`, and `patient`, whose codes count up from 0. `visits` has the
    row of the entry that dates each row's encounter, or NONE.
    """

    def __init__(
        self, patient_ids: Sequence[int], version: int, verified: bool = False, *, with_notes: bool = True
    ) -> None:
        """Without notes, their texts are blank. They may be most of a hospital's bytes."""
        columns = REVISION_COLUMNS if with_notes else REVISION_COLUMNS | {"text": _TEXT_UNLESS_NOTE}
        written, order = _read([*columns.values()], *revisions_of(patient_ids, version, verified))
        slots = combined(*(written[name] for name in ("patient", "variable", "encounter", "item")))[order]
        rows = order[_standing(slots, written["is_removal"].is_in(True)[order])]
        super().__init__({name: column.at(rows) for name, column in written.items()})
        self["patient"] = Coded.of(self["patient"].to_array())
        encounters = combined(self["patient"], self["encounter"])
        self.visits = last_of_each(encounters, self["variable"].is_in(fields.VISIT))[encounters]
        self._follows = (self.visits != NONE) & self["has_own_date"].is_in(False)
        dating = np.where(self._follows, self.visits, np.arange(len(rows)))
        self["basis"], self["day"] = self["basis"].at(dating), self["day"].at(dating)

    def outlines(self, *also: str) -> np.ndarray:
        """Marks the rows that give a record the same dates, ages, outcomes and admissions.

        They leave out names, and the results of plain visits unless they are of the variables in `also`.
        """
        variables = self["variable"]
        is_needed = variables.is_in(*fields.FIELD_LABELS, *also) | ~self._follows
        is_needed |= _shared(self.visits - NONE, self._is_of_course)
        return is_needed & ~variables.is_in(fields.FAMILY_NAME, fields.GIVEN_NAME)

    def is_plain(self) -> np.ndarray:
        """Marks the rows of patients with no heart attack, admission or stated age.

        Those bring in the rules that count days. The other rules only compare them.
        """
        return ~_shared(self["patient"].codes, self._is_of_course | self["variable"].is_in(fields.AGE))

    @cached_property
    def _is_of_course(self) -> np.ndarray:
        """The rows that may tell of a heart attack or an admission."""
        variables = self["variable"]
        return variables.is_in(ARRIVED_AT, DISCHARGED_AT, DISCHARGE_STATUS) | (
            variables.is_in(fields.VISIT, fields.HEART_ATTACK, fields.DEATH_CAUSE)
            & self["text"].is_in(fields.ADMISSION, *fields.ATTACK_TYPES, "mi")
        )

    def records(self, rows: np.ndarray) -> Iterator[Record]:
        """Of these rows, for what columns cannot say."""
        cells = {name: self[name].at(rows).to_list() for name in Entry._fields}
        slots = zip(cells["variable"], cells["encounter"], cells["item"], strict=True)
        pairs = zip(slots, entries_of([*cells.values()]), strict=True)
        ids, codes = self["patient"]
        numbers, counts = np.unique(codes[rows], return_counts=True)
        for patient_id, count in zip(ids.take(numbers).to_pylist(), counts.tolist(), strict=True):
            record = Record(patient_id)
            record.entries = dict(islice(pairs, count))  # They have their encounters' dates already.
            yield record


def columns_of(records: Sequence[Record], names: Sequence[str]) -> dict[str, Coded]:
    """These fields of the records' entries, and `patient`, as in an EntryTable."""
    entries = [entry for record in records for entry in record.entries.values()]
    columns = {
        name: Coded.of(pa.array(map(attrgetter(name), entries), _TYPES[REVISION_COLUMNS[name].type]))
        for name in names
    }
    ids = pa.array([record.patient_id for record in records], pa.int64())
    places = np.repeat(np.arange(len(records)), np.array([len(record.entries) for record in records], int))
    return columns | {"patient": Coded(ids, places)}


def _shared(groups: np.ndarray, is_marked: np.ndarray) -> np.ndarray:
    """Marks every row of a group that has a marked one."""
    return (last_of_each(groups, is_marked) != NONE)[groups]


def _standing(slots: np.ndarray, is_removal: np.ndarray) -> np.ndarray:
    """The last row of each slot unless it is a removal, in the order in which the slots were filled."""
    rows = np.arange(len(slots))
    if slots.max(initial=NONE) + 1 == len(slots):  # None was written twice.
        return rows[~is_removal]
    stands = rows > last_of_each(slots, is_removal)[slots]
    return last_of_each(slots)[pc.unique(slots[stands]).to_numpy()]


def _read(columns: list[Column], *query: Any) -> tuple[dict[str, Coded], np.ndarray]:
    """The revisions, and their rows in order of patient and then as they were written."""
    if joined := select_joined(columns, *query):
        ids, patients, versions = (_split(each.values, int) for each in joined[:3])
        coded = [_coded(*each, ids) for each in zip(columns[3:], joined[3:], strict=True)]
    else:
        lists = zip(columns, select_by_rows(columns, *query), strict=True)
        ids, patients, versions, *others = (pa.array(cells, _TYPES[column.type]) for column, cells in lists)
        coded = list(map(Coded.of, others))
    written = dict(zip(Entry._fields, coded, strict=True)) | {"patient": Coded.of(patients)}
    return written, np.lexsort([ids, versions, patients])


def _coded(column: Column, joined: Joined, ids: pa.Array) -> Coded:
    if not column.is_sparse:
        return Coded.of(_split(joined.values, column.type))
    blank = pa.array([column.blank], _TYPES[column.type])
    if not joined.rows:
        return Coded(blank, np.zeros(len(ids), np.int32))
    places = pc.index_in(ids, _split(joined.keys, int)).fill_null(joined.rows).to_numpy()
    return Coded.of(pa.concat_arrays([_split(joined.values, column.type), blank])).at(places)


def _split(values: str, kind: Any) -> pa.Array:
    cells = pc.split_pattern(pa.scalar(values), SEPARATOR if kind is str else ",").values
    if isinstance(None, kind):
        cells = pc.if_else(pc.equal(cells, "null"), None, cells)
    return cells.cast(_TYPES[kind])
