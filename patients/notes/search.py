"""Searches a hospital's notes for a word or phrase, and tells the notes that say it from those that deny it.

The database walks its index of notes from the newest, and stops when a page is full. Only that page's
notes go through the reader.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from django.db.models import BooleanField, Exists, OuterRef, QuerySet
from django.db.models.expressions import RawSQL

from core.errors import UserError
from core.lists import UncountedPage
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.catalogue.current import current_catalogue
from patients.models import Patient, Revision
from patients.notes.findings import ABSENT, FAMILY, HISTORY, PRESENT, UNCERTAIN
from patients.notes.reader import read_findings
from patients.notes.stored import Note, Span, vocabulary_of
from patients.notes.tokens import Text, words_of
from patients.records.entries import Slot
from patients.records.read import IS_NOTE, read_records

NOTES_PER_PAGE, LONGEST_SEARCH, MOST_WORDS = 50, 200, 12
AROUND = 160  # Characters of a long sentence that are quoted on each side.
STATUSES = (PRESENT, HISTORY, UNCERTAIN, FAMILY, ABSENT)  # A note counts under the first that it has.


class Quote(NamedTuple):
    """A sentence of a note, in three parts."""

    before: str
    marked: str
    after: str
    url: str

    @classmethod
    def of(cls, note: Note, span: Span) -> "Quote":
        text, (start, end) = Text(note.text), span
        first = text.sentence_of(text.word_from(start))[0]
        last = text.sentence_of(text.word_from(end) - 1)[1]
        opens, closes = text.starts[first], max(text.ends[last - 1], end)
        before, after = note.text[opens:start], note.text[end:closes].rstrip()
        return cls(
            before if len(before) <= AROUND else f"…{before[-AROUND:]}",
            note.text[start:end],
            after if len(after) <= AROUND else f"{after[:AROUND]}…",
            f"{note.url}#at-{start}",
        )


class Hit(NamedTuple):
    patient: Patient
    note: Note
    status: str
    quote: Quote


def search_notes(gate: Gate, hospital: Hospital, phrase: str, number: int = 1) -> UncountedPage[Hit]:
    """Whole words in their order, in any letter case. The last may be a plural."""
    gate.hospital(hospital.pk, Use.RECORDS)
    phrase = phrase.replace("\0", " ").strip().strip('"“”')
    words = words_of(phrase[:LONGEST_SEARCH])
    if len(phrase) > LONGEST_SEARCH or len(words) > MOST_WORDS or not any(map(str.isalnum, words)):
        raise UserError(f"Search for a word, or for a phrase of up to {MOST_WORDS} words.")
    patients = Patient.objects.visible_to(gate).filter(hospital=hospital)
    window = UncountedPage.window(number, NOTES_PER_PAGE)
    page = UncountedPage.of(
        list(islice(_holding(patients, words), window.start, window.stop)), number, NOTES_PER_PAGE
    )
    found = patients.in_bulk({patient_id for patient_id, _ in page})
    records = {record.patient_id: record for record in read_records(list(found))}
    vocabulary, hits = vocabulary_of(current_catalogue(hospital.pk)), []
    term = f" {phrase}"  # The space keeps it apart from the catalogue's keys.
    pattern = re.compile(_spelled(words), re.IGNORECASE)
    for patient_id, slot in page:
        if patient_id in records and (entry := records[patient_id].entries.get(slot)):
            note = Note(patient_id, entry)
            # To the reader, a line that ends inside the phrase could end its sentence.
            text = pattern.sub(lambda found: re.sub(r"\s", " ", found[0]), note.text)
            said = [each for each in read_findings(text, vocabulary, [term]) if each.variable == term]
            if best := min(said, key=lambda each: STATUSES.index(each.status), default=None):
                hits.append(Hit(found[patient_id], note, best.status, Quote.of(note, (best.start, best.end))))
    audit(gate, "notes.searched", hospital.pk, shown=len(hits))
    return UncountedPage(hits, number, page.has_next)


def note_revisions(patients: QuerySet[Patient]) -> QuerySet[Revision]:
    """Every version of their notes."""
    is_note = RawSQL(f"patients_revision.{IS_NOTE}", [], BooleanField())
    return Revision.objects.filter(is_note, Exists(patients.filter(pk=OuterRef("patient_id"))))


def _spelled(words: list[str]) -> str:
    # A pattern that opens with plain letters is several times faster, so the look behind follows them.
    first, *rest = map(re.escape, words)
    phrase = r"[\s'’‐–-]*".join([rf"{first}(?<![^\W\d_]{first})", *rest])
    return rf"{phrase}(?:e?s)?(?![^\W\d_])"


def _holding(patients: QuerySet[Patient], words: list[str]) -> Iterator[tuple[int, Slot]]:
    """The notes that now hold the words, newest first."""
    rows = note_revisions(patients).filter(batch__number__isnull=False)
    # SQLite knows the case of ASCII letters only, so the others are left to the pattern.
    for piece in re.findall("[a-z0-9]+", " ".join(words)):
        rows = rows.filter(text__icontains=piece)
    slot = ("variable", "encounter", "item")
    later = Revision.objects.filter(
        batch__number__gt=OuterRef("batch__number"), **{name: OuterRef(name) for name in ("patient", *slot)}
    )
    rows = rows.filter(~Exists(later)).order_by("-day", "-pk")
    pattern = re.compile(_spelled(words))
    for patient_id, text, *found in rows.values_list("patient_id", "text", *slot).iterator(100):
        if pattern.search(text.lower()):
            yield patient_id, (found[0], found[1], found[2])
