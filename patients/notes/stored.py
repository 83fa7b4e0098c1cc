"""The notes in patients' records, and the sentences that accepted values were read from.

A note is an entry like any other: of the variable `note` if it was typed on a form, and of `letter` if it
came whole. So the gate, the audit trail, history, undo, merge, erasure and backups all hold for it.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from core.errors import NotFound
from hospitals.gate import Gate
from patients.catalogue.current import Catalogue
from patients.models import Batch, Citation, Patient
from patients.models.variable import YES
from patients.notes.reader import read_findings
from patients.notes.vocabulary import Vocabulary
from patients.records import batches
from patients.records.dates import When
from patients.records.delete import require_active
from patients.records.entries import LETTER, NOTE, TYPED_NOTE, VISIT, Entry, Slot, in_time_order, key_of
from patients.records.record import Record
from patients.records.save import save_record
from patients.records.values import read_entry

Span = tuple[int, int]
_VOCABULARIES: dict[tuple[object, ...], Vocabulary] = {}
_MOST_VOCABULARIES = 8
_AFTER_DOSE = 12  # Characters. A dose with no unit is known by what follows it: "ramipril 5 od".


class Note(NamedTuple):
    patient_id: int
    entry: Entry

    @property
    def text(self) -> str:
        return self.entry.text

    @property
    def key(self) -> str:
        """Its id in addresses and the API."""
        return key_of(self.patient_id, self.entry.slot)

    @property
    def url(self) -> str:
        return f"/patients/{self.patient_id}/notes/{self.key}/"

    @property
    def digest(self) -> str:
        return digest_of(self.text)


class Source(NamedTuple):
    """Where a recorded value was read."""

    note: Note
    span: Span

    @property
    def url(self) -> str:
        return f"{self.note.url}#at-{self.span[0]}"

    def dose_of(self, entry: Entry) -> str:
        """The medicine and dose for which a "yes" was accepted, such as "atorvastatin 80 mg"."""
        start, end = self.span
        cited = self.note.text[start : end + _AFTER_DOSE] if entry.text == YES else ""
        return next((each.dose for each in read_findings(cited) if each.start == 0), "")


class Link(NamedTuple):
    """What a page shows of a value's source."""

    url: str  # Of its sentence.
    dose: str


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def notes_of(record: Record) -> list[Note]:
    """Oldest first."""
    entries = [*record.by_variable.get(TYPED_NOTE, []), *record.by_variable.get(LETTER, [])]
    return [Note(record.patient_id, entry) for entry in sorted(entries, key=in_time_order)]


def note_with_key(record: Record, key: str) -> Note:
    for note in notes_of(record):
        if note.key == key:
            return note
    raise NotFound


def letter_entry(catalogue: Catalogue, text: str, when: When) -> Entry:
    """Its id comes from its text, so that an encounter holds the same letter only once."""
    entry = read_entry(catalogue, LETTER, text, when)
    return entry._replace(source_id=f"letter-{digest_of(entry.text)[:12]}")


def vocabulary_of(catalogue: Catalogue) -> Vocabulary:
    """With a hospital's own variables, and whatever an admin has changed."""
    state = tuple((key, variable.changed_at) for key, variable in catalogue.items())
    if (vocabulary := _VOCABULARIES.get(state)) is None:
        if len(_VOCABULARIES) >= _MOST_VOCABULARIES:
            _VOCABULARIES.clear()
        fields = {key: vars(variable) | {"parent": variable.parent_id} for key, variable in catalogue.items()}
        vocabulary = _VOCABULARIES[state] = Vocabulary(fields)
    return vocabulary


def accept(
    gate: Gate,
    patient: Patient,
    text: str,
    entries: Sequence[Entry],
    spans: Mapping[Entry, Span],
    *,
    seen_version: int | None = None,
) -> Batch | None:
    """Saves what a person accepted from a note's text, through the usual validator.

    `spans` says where in the text each value stands. Add the `letter_entry` if the note is not stored yet.
    """
    with batches.locked(patient.hospital_id):
        sourced = [entry if entry.variable == VISIT else entry._replace(source=NOTE) for entry in entries]
        batch = save_record(gate, patient, sourced, seen_version=seen_version, source=NOTE)
        digest = digest_of(text)
        Citation.objects.bulk_create(
            Citation(patient=patient, digest=digest, value=_value(entry), start=start, end=end)
            for entry, (start, end) in (spans.items() if batch else ())
        )
    return batch


def remove_note(gate: Gate, patient: Patient, record: Record, note: Note) -> None:
    """The values that were accepted from it stay. History can bring it back."""
    require_active(record)
    save_record(gate, patient, [note.entry.removal()])


def sources_in(record: Record, hospital_id: int) -> dict[Slot, Source]:
    """A value keeps its source for as long as it and the note's text are unchanged, also across a merge."""
    cited = [entry for entry in record.entries.values() if entry.source == NOTE and entry.variable != LETTER]
    notes = {note.digest: note for note in notes_of(record)} if cited else {}
    if not notes:
        return {}
    by_value: dict[str, list[Source]] = {}
    for each in Citation.objects.filter(patient__hospital_id=hospital_id, digest__in=notes).order_by("-pk"):
        by_value.setdefault(each.value, []).append(Source(notes[each.digest], (each.start, each.end)))
    return {
        entry.slot: max(found, key=lambda source: source.note.entry.encounter == entry.encounter)
        for entry in cited
        if (found := by_value.get(_value(entry)))
    }


def links_in(record: Record, hospital_id: int) -> dict[Slot, Link]:
    return {
        slot: Link(source.url, source.dose_of(record.entries[slot]))
        for slot, source in sources_in(record, hospital_id).items()
    }


def _value(entry: Entry) -> str:
    return f"{entry.variable} {entry.comparator}{entry.text} {entry.unit} {entry.time}"[: Citation.LONGEST]
