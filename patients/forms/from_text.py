"""Fills a visit or an admission from a text: the proposed values, a person's choices, and the saving.

The values pass through the same drafts as typed ones. Nothing is stored, not even the text, before `save`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from core.errors import UserError
from hospitals.gate import Gate
from patients.catalogue.current import Catalogue
from patients.exchange.readers.documents import plain_text
from patients.forms.admission.draft import NEW, AdmissionDraft, Reading
from patients.forms.admission.sheet import attack_variable
from patients.forms.dates import counts_days, format_when
from patients.forms.value_rows import numbered
from patients.forms.values import CheckedValue, TypedValue
from patients.forms.visit import VisitDraft, values_of_the_day
from patients.models import Patient, Variable
from patients.models.variable import UNKNOWN
from patients.notes.identity import strangers_in
from patients.notes.proposals import Proposal, propose, visit_date
from patients.notes.reader import read_findings
from patients.notes.stored import Note, accept, letter_entry, notes_of, vocabulary_of
from patients.notes.times import is_ambiguous
from patients.notes.vocabulary import ASSAYS
from patients.records import stages
from patients.records.dates import date_of, today_in
from patients.records.delete import require_active
from patients.records.display import value_of
from patients.records.encounters import ARRIVED_AT, Encounter
from patients.records.entries import ADMISSION, CLINIC_VISIT, FOLLOW_UP_CONTACT, HEART_ATTACK, Entry
from patients.records.read import read_record
from patients.records.record import Record
from patients.records.times import Instant, instant_of

# What a text can start. Any other target is the key of a stored encounter.
NEW_TARGETS = {"admission": ADMISSION, "visit": CLINIC_VISIT, "follow-up": FOLLOW_UP_CONTACT}
MOST_PROPOSALS = 200  # A form may post 1,000 fields.


class Choice(NamedTuple):
    """What a person did with one proposal. None leaves a part as it was proposed."""

    is_accepted: bool
    text: str | None = None
    at: str | None = None
    replaces: str = ""  # The record's value that they were shown.
    confirms: str | bool = False  # True, or the unlikely amount that they were warned of.


@dataclass
class Line:
    """One proposal, as it stands against the record."""

    name: str
    variable: Variable
    proposal: Proposal
    text: str
    at: str | None
    takes_time: bool
    stored: Entry | None = None
    recorded: str = ""  # `stored` in words.
    differs_from: str = ""  # The answer of an earlier day, in words.
    is_accepted: bool = False
    reading: Reading = field(default_factory=lambda: Reading(TypedValue("")))

    @property
    def is_known(self) -> bool:
        """The record already says the same."""
        entry, stored = self.reading.entry, self.stored
        if not (entry and stored):
            return False
        own, theirs = instant_of(entry), instant_of(stored)
        if own and theirs and not own.clock:
            return own.day == theirs.day
        if entry.variable == HEART_ATTACK and entry.text == "unspecified":
            return stored.text in ("unspecified", "stemi", "nstemi")
        return not stored._replace(text=entry.text, value=entry.value, comparator=entry.comparator).changes(
            stored
        )

    @property
    def is_conflict(self) -> bool:
        return bool(self.differs_from) or (self.stored is not None and not self.is_known)

    @property
    def remark(self) -> str:
        """Why a person has to decide."""
        doubt = self.proposal.doubt if (self.text, self.at) == (self.proposal.text, self.proposal.at) else ""
        return (
            (doubt if self.at == "" else "") or self.reading.error or f"{doubt} {self.reading.doubt}".strip()
        )

    @property
    def understood(self) -> Instant | None:
        """A time whose day or year was worked out."""
        instant = self.reading.instant
        return instant if instant and str(instant.when.date) not in f"{self.text} {self.at}" else None


class TextReview:
    """With no `choices`, every proposal is accepted that is beyond doubt, valid and in no conflict."""

    def __init__(
        self,
        patient: Patient,
        record: Record,
        catalogue: Catalogue,
        text: str,
        target: str,
        choices: Mapping[str, Choice] | None = None,
        *,
        date: str = "",
        date_order: str = "",
    ) -> None:
        require_active(record)
        self.patient, self.record, self.catalogue, self.text = patient, record, catalogue, plain_text(text)
        self._zone, self._choices = patient.hospital.time_zone, choices
        self.encounter = self._encounter(target)
        self.kind = self.encounter.kind if self.encounter else NEW_TARGETS[target]
        self.is_admission = self.kind == ADMISSION
        self.findings = read_findings(self.text, vocabulary_of(catalogue), date_order=date_order)
        self.ambiguous_date = next((each.date for each in self.findings if is_ambiguous(each.date)), "")
        self.strangers = strangers_in(
            self.text, record, list(patient.numbers.values_list("value", flat=True))
        )
        self.asks_date = not self.encounter and (counts_days(record) or not self.is_admission)
        self.date = date if choices is not None or date else self._offered_date()
        self.lines = self._lines()
        if unknown := sorted(set(choices or ()) - {line.name for line in self.lines}):
            raise UserError(f"Nothing was proposed as {unknown[0][:80]}. Read the text again.")
        self._judge()

    @property
    def accepted(self) -> list[Line]:
        return [line for line in self.lines if line.is_accepted]

    @property
    def is_valid(self) -> bool:
        return self._draft.is_valid and not self.overtaken

    @property
    def errors(self) -> list[str]:
        """Those that belong to no one value."""
        others = self._draft.errors if isinstance(self._draft, AdmissionDraft) else []
        return [error for error in (self._draft.date_error, *others) if error]

    def save(self, gate: Gate, *, is_same_patient: bool = False) -> tuple[Encounter, Note]:
        """Records the accepted values and the text, in one batch."""
        if self.strangers and not is_same_patient:
            raise UserError(f"The text may be about another patient. {' '.join(self.strangers)}")
        if not self.is_valid:
            raise UserError("Some of the accepted values cannot be recorded as they are.")
        entries = list(self._draft.entries)
        if all(home is not self.encounter for home, _ in self._homes(self.record)):
            home = self.encounter.id if self.encounter else NEW if self.is_admission else ""
            entries.append(letter_entry(self.catalogue, self.text, self._draft.when)._replace(encounter=home))
        spans = {
            line.reading.entry: line.proposal.span
            for line in self.accepted
            if line.reading.entry and line.proposal.span
        }
        accept(gate, self.patient, self.text, entries, spans, seen_version=self.record.version)
        homes = self._homes(read_record(self.patient.pk))
        return max(
            homes, key=lambda home: (home[0].when.day == self._draft.when.day, home[0].kind == self.kind)
        )

    def _encounter(self, target: str) -> Encounter | None:
        """An admission that this same text began, as by a double click, is not begun again."""
        if target not in NEW_TARGETS:
            return self.record.encounter_with_key(target)
        admissions = [home for home, _ in self._homes(self.record) if home.is_admission]
        return admissions[0] if admissions and target == "admission" else None

    def _homes(self, record: Record) -> list[tuple[Encounter, Note]]:
        """Where the record holds this text."""
        same = [note for note in notes_of(record) if note.text == self.text]
        return [(home, note) for note in same if (home := record.encounter_of(note.entry))]

    def _offered_date(self) -> str:
        if not self.asks_date or counts_days(self.record):
            return ""
        return visit_date(self.findings) or str(date_of(today_in(self._zone)))

    def _lines(self) -> list[Line]:
        is_new_stay = self.is_admission and not self.encounter
        proposals = propose(
            self.findings,
            self.catalogue,
            self.patient.hospital.usual_units,
            is_admission=self.is_admission,
            is_on_arrival=is_new_stay,
            assays=self._assays(),
        )
        if counts_days(self.record):  # Such a record has no calendar to put a time on.
            proposals = [
                each for each in proposals if each.at is None and not self.catalogue.is_time(each.variable)
            ]
        elif is_new_stay and all(each.variable != ARRIVED_AT for each in proposals):
            proposals.insert(0, Proposal(ARRIVED_AT, "", None, doubt="The text gives no time of arrival."))
        if len(proposals) > MOST_PROPOSALS:
            raise UserError(f"The text has more than {MOST_PROPOSALS} values. Paste a part of it at a time.")
        lines = []
        for name, proposal in zip(numbered(each.variable for each in proposals), proposals, strict=True):
            key = proposal.variable
            variable = attack_variable(True, []) if key == HEART_ATTACK else self.catalogue[key]
            takes_time = self.is_admission and stages.is_serial(variable, stages.STAY)
            choice = (self._choices or {}).get(name, Choice(False))
            text = proposal.text if choice.text is None else choice.text.strip()
            at = proposal.at if choice.at is None or not takes_time else choice.at.strip()
            at = None if at == "" and proposal.at != "" else at
            lines.append(Line(name, variable, proposal, text, at, takes_time))
        return lines

    def _assays(self) -> Sequence[str]:
        """The one troponin that the hospital's form asks for, or that the patient has had, or else both."""
        asked = stages.asked_keys(self.patient.hospital_id, self.catalogue)[stages.STAY]
        usual = ([key for key in ASSAYS if key in known] for known in (asked, self.record.by_variable))
        return next((keys for keys in usual if len(keys) == 1), ASSAYS)

    def _judge(self) -> None:
        """Reads every line, so that each has its message, and then those that are accepted."""
        self._read(self.lines)
        if not self.encounter and (same_day := self._same_day()):
            self.encounter = same_day
            self._read(self.lines)
        for line in self.lines:
            line.stored = self._stored(line)
            line.recorded = value_of(line.stored, self.catalogue) if line.stored else ""
            line.differs_from = "" if line.stored else self._other_answer(line)
        self._read(self.lines)
        self.overtaken: list[Line] = []  # The record has changed since their conflict was, or was not, shown.
        for line in (line for line in self.lines if line.text and not line.is_known):
            if self._choices is None:
                line.is_accepted = not (line.proposal.doubt or line.reading.refusal or line.is_conflict)
            elif (choice := self._choices.get(line.name)) and choice.is_accepted:
                line.is_accepted = not line.stored or choice.replaces == line.recorded
                self.overtaken += [] if line.is_accepted else [line]
        self._read(self.accepted)

    def _same_day(self) -> Encounter | None:
        day = self._draft.when.day
        same = (each for each in self.record.encounters if (each.kind, each.when.day) == (self.kind, day))
        return None if day is None else next(same, None)

    def _other_answer(self, line: Line) -> str:
        """A lasting answer that stands from an earlier day, and that this one would overturn."""
        entry, day = line.reading.entry, self._draft.when.day
        answers = self.record.by_variable.get(line.variable.key, []) if line.variable.is_lasting else []
        earlier = [each for each in answers if day is None or (each.day or 0) <= day]
        if not (entry and earlier) or earlier[-1].text in (entry.text, UNKNOWN):
            return ""
        return f"{value_of(earlier[-1], self.catalogue)} ({earlier[-1].when})"

    def _stored(self, line: Line) -> Entry | None:
        encounter, key = self.encounter, line.variable.key
        if encounter is None:
            return None
        if not self.is_admission:
            return next((each for each in values_of_the_day(encounter) if each.variable == key), None)
        if not line.takes_time:
            return encounter.last(key)
        if line.at is None:
            return encounter.on_arrival(key)
        taken = line.reading.instant
        timed = (each for each in encounter.results(key) if stages.has_own_time(each, encounter))
        return next(
            (each for each in timed if taken and (each.day, each.time) == (taken.day, taken.clock)), None
        )

    def _read(self, lines: Sequence[Line]) -> None:
        for line in lines:
            stored = line.stored
            typed = TypedValue(line.variable.key, line.text, line.proposal.unit)
            if stored:  # A correction keeps the stored value's time and sender's id.
                typed = typed._replace(time="" if line.at else stored.time, source_id=stored.source_id)
            confirms = (self._choices or {}).get(line.name, Choice(False)).confirms
            line.reading = Reading(typed, confirms in (True, line.text), stored=stored, at=line.at)
        readings = [line.reading for line in lines if line.text]
        record, encounter = self.record, self.encounter
        self._draft: AdmissionDraft | VisitDraft
        if self.is_admission:
            date = self.date if self.asks_date else ""
            self._draft = AdmissionDraft(
                record, record, self.catalogue, self._zone, readings, encounter, date=date
            )
            return
        replaced = [reading.stored for reading in readings]
        stored_values = values_of_the_day(encounter) if encounter else []
        kept = [CheckedValue(TypedValue.of(each)) for each in stored_values if each not in replaced]
        date = format_when(encounter.when) if encounter else self.date
        self._draft = VisitDraft(
            record, self.catalogue, self._zone, date, [*kept, *readings], encounter, self.kind
        )
