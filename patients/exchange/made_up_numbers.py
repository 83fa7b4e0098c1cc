"""Record numbers for a file that has none. They come from what a row says, never from the file's name."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import sha256

from django.db.models import Q

from hospitals.models import Hospital
from patients.exchange.readers.sheets import Row
from patients.models import Patient
from patients.records import entries as fields
from patients.records.read import read_records
from patients.records.record import Record
from patients.records.search_terms import fold

PREFIX = "row-"
FEWEST_VALUES = 4  # With fewer, different people agree by chance.


class RowNumbers:
    """Rows with one name and birth date are one person. Without names, each row is a person of its own."""

    def __init__(self, naming: Sequence[int], is_dated: bool) -> None:
        """`naming` has the places of the columns of name and birth date, if the sheet has both."""
        self._naming, self._is_dated = naming, is_dated
        self._first_row = ""
        self._seen: Counter[str] = Counter()

    def __call__(self, row: Row) -> str:
        cells = row[1]
        who = [fold(cells[index]) for index in self._naming if index < len(cells)]
        if who and all(who):
            return _number(*sorted(who))
        said = "\t".join(cell.strip() for cell in cells).rstrip()
        self._first_row = self._first_row or said
        # Undated rows of two files can be equal by chance, so each file's first row sets its own apart.
        number = _number(said, "" if self._is_dated else self._first_row)
        self._seen[number] += 1
        return number if self._seen[number] == 1 else f"{number}-{self._seen[number]}"


class EarlierRows:
    """Finds the patient of an earlier unnumbered file who differs from a new one by a value at most."""

    def __init__(self, hospital: Hospital, in_these_files: Container[str]) -> None:
        # Numbers that were made from a file's name and a row, as in "ward.csv:0007", are still stored.
        is_made_up = Q(record_number__startswith=PREFIX) | Q(record_number__regex=r":[0-9]{4,}$")
        patients = Patient.objects.filter(is_made_up, hospital=hospital, state=Patient.State.ACTIVE)
        self._ids = [
            pk for pk, number in patients.values_list("pk", "record_number") if number not in in_these_files
        ]

    def __getstate__(self) -> dict[str, object]:
        return {"_ids": self._ids}  # Each process hashes differently.

    @cached_property
    def _numbers(self) -> dict[int, str]:
        records = read_records(self._ids)
        return {key: record.text(fields.RECORD_NUMBER) for record in records for key in _keys(record)}

    def number_like(self, record: Record) -> str:
        keys = _keys(record) if self._numbers else ()
        return next((self._numbers[key] for key in keys if key in self._numbers), "")


def _number(*parts: str) -> str:
    return PREFIX + sha256(repr(parts).encode()).hexdigest()[:14]


def _keys(record: Record) -> Iterator[int]:
    """A hash of all its values, and of all but each one."""
    hashes = list(map(hash, _values(record.entries.values())))
    if len(hashes) >= FEWEST_VALUES:
        whole = sum(hashes)
        yield from (whole - left_out for left_out in (0, *hashes))


def _values(entries: Iterable[fields.Entry]) -> Iterator[tuple[object, ...]]:
    for entry in entries:
        if entry.variable in (fields.VISIT, *fields.DATE_FIELDS):
            yield entry.variable, entry.day
        elif entry.variable != fields.RECORD_NUMBER:
            yield entry.variable, entry.text if entry.value is None else entry.value
