"""The review list: a job fills it from a cohort's notes, and a person accepts or dismisses each proposal.

A row holds a place in a note, and none of its text. The list reads again the notes of a record that has
changed, so an edit, a merge or an undo shows without another job.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from django.db.models import Count, Exists, OuterRef, QuerySet
from django.urls import reverse

from core.bulk_sql import in_chunks
from core.errors import UserError
from core.shortcuts import get_or_not_found
from core.words import mid_sentence
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from patients.catalogue.current import Catalogue, current_catalogue
from patients.models import Change, NoteProposal, Patient, Variable
from patients.models.variable import YES
from patients.notes.gaps import Gap, gaps_in
from patients.notes.identity import strangers_in
from patients.notes.search import Quote, note_revisions
from patients.notes.stored import Note, accept, notes_of
from patients.records import batches
from patients.records.display import value_of
from patients.records.entries import MERGED_INTO
from patients.records.read import read_record, read_records
from patients.records.record import Record
from patients.warehouse.cohorts import EVERYBODY, Cohort
from patients.warehouse.patient_filters import in_cohort

TITLE = "Read the notes"
PER_PAGE, PATIENTS_AT_ONCE = 25, 100
_PLACE = ("patient_id", "variable", "text", "digest", "start", "end")


class Line(NamedTuple):
    """The patients whose records lack one finding."""

    variable: Variable
    answer: str
    patients: int

    @property
    def finding(self) -> str:
        label = mid_sentence(self.variable.label)
        if self.answer in ("", YES):
            return label if self.answer else f"a value for {label}"
        return f"“{label}: {self.variable.levels.get(self.answer, self.answer)}”"

    @property
    def text(self) -> str:
        who = "1 patient has" if self.patients == 1 else f"{self.patients:,} patients have"
        return f"{who} {self.finding} in a note and not in their record"


class Case(NamedTuple):
    """A proposal, with what a person needs to decide it."""

    proposal: NoteProposal
    note: Note
    quote: Quote
    value: str
    warnings: list[str]


def start_reading(gate: Gate, hospital: Hospital, cohort: Cohort = EVERYBODY) -> Job:
    gate.hospital(hospital.pk, Use.RECORDS)
    return read_notes.submit_once(TITLE, owner=gate.user, hospital_id=hospital.pk, cohort=cohort.to_json())


def read_here(hospital: Hospital, cohort: Cohort, watch: Callable[[Run], None] | None = None) -> Job:
    return read_notes.run_here(TITLE, hospital_id=hospital.pk, watch=watch, cohort=cohort.to_json())


@job_kind()
def read_notes(run: Run, cohort: dict[str, Any]) -> dict[str, Any]:
    """What it finds joins the list. The proposals of patients outside the cohort stay."""
    gate = Gate.of_job(run.job)
    hospital = gate.hospital(run.job.hospital_id or 0, Use.RECORDS)
    patients = Patient.objects.visible_to(gate).filter(hospital=hospital)
    ids = set(note_revisions(patients).values_list("patient_id", flat=True))
    if (chosen := Cohort.from_json(cohort)) != EVERYBODY:
        ids &= in_cohort(gate.scope(hospital.pk, Use.RECORDS), current_catalogue(hospital.pk), chosen)
    audit(gate, "notes.read", hospital.pk, patients=len(ids))
    notes, dismissals = 0, _Dismissals(hospital)
    for number, some in enumerate(in_chunks(sorted(ids), PATIENTS_AT_ONCE)):
        run.progress(number * PATIENTS_AT_ONCE / len(ids), "Reading the notes")
        notes += _renew(hospital, some, dismissals)
    url = reverse("notes-review", query={"hospital": hospital.pk})
    return {"patients": len(ids), "notes": notes, "url": url}


def last_reading(hospital: Hospital) -> Job | None:
    done = Job.objects.filter(kind=read_notes.name, hospital_id=hospital.pk, state=Job.State.DONE)
    return done.order_by("finished_at").last()


def lines_of(gate: Gate, hospital: Hospital, *, dismissed: bool = False) -> list[Line]:
    """Those that say yes come first, and then those of the most patients."""
    catalogue = current_catalogue(hospital.pk)
    counts = _listed(gate, hospital, dismissed).values_list("variable", "answer")
    lines = [
        Line(catalogue[key], answer, patients)
        for key, answer, patients in counts.annotate(Count("patient", distinct=True))
        if key in catalogue
    ]
    return sorted(lines, key=lambda line: (line.answer != YES, -line.patients, line.finding))


def cases_of(
    gate: Gate, hospital: Hospital, variable: str, answer: str, *, dismissed: bool = False, after: int = 0
) -> tuple[list[Case], int | None]:
    """One page of a line, and the `after` of the next. Deciding some does not shift the pages."""
    rows = _listed(gate, hospital, dismissed).filter(variable=variable, answer=answer, pk__gt=after)
    found = list(rows.select_related("patient").order_by("pk")[: PER_PAGE + 1])
    shown, catalogue = found[:PER_PAGE], current_catalogue(hospital.pk)
    records = {record.patient_id: record for record in read_records([row.patient_id for row in shown])}
    cases = [case for row in shown if (case := _case(row, records.get(row.patient_id, Record()), catalogue))]
    audit(gate, "patients.searched", hospital.pk, shown=len(cases), report="What notes add")
    return cases, shown[-1].pk if len(found) > PER_PAGE else None


def proposals_for(gate: Gate, patient: Patient) -> list[NoteProposal]:
    """Those that wait for one patient, whose notes are read again if the record has changed since."""
    rows = _visible(gate).filter(patient=patient, is_dismissed=False).order_by("pk")
    if rows.filter(Exists(_changes_since_reading())).exists():
        _renew(patient.hospital, [patient.pk], _Dismissals(patient.hospital))
    return list(rows)


def accept_proposal(gate: Gate, proposal_id: int) -> None:
    """Saves the value with its note's date, if the note still says it and the record still lacks it."""
    hospital = _open(gate, proposal_id).patient.hospital
    with batches.locked(hospital.pk):
        row = _open(gate, proposal_id)
        record, place = read_record(row.patient_id), _place_of(row)
        gaps = gaps_in(record, current_catalogue(hospital.pk), hospital.usual_units)
        gap = next((each for each in gaps if _place_of(_row(record, each)) == place), None)
        if gap is None:
            raise UserError("The record or its note has changed since. Nothing was recorded.")
        accept(gate, row.patient, gap.note.text, [gap.entry], {gap.entry: gap.span})
        audit(gate, "proposal.accepted", hospital.pk, patient_id=row.patient_id)
        row.delete()


def dismiss_proposal(gate: Gate, proposal_id: int) -> None:
    """It is proposed again only if a new or changed note says it."""
    with batches.locked(_open(gate, proposal_id).patient.hospital_id):
        row = _open(gate, proposal_id)
        row.is_dismissed = True
        row.dismissed_for = [note.digest for note in notes_of(read_record(row.patient_id))]
        row.save()
        audit(gate, "proposal.dismissed", row.patient.hospital_id, patient_id=row.patient_id)


def restore_proposal(gate: Gate, proposal_id: int) -> None:
    row = _open(gate, proposal_id)
    NoteProposal.objects.filter(pk=row.pk).update(is_dismissed=False, dismissed_for=[], version=0)
    audit(gate, "proposal.restored", row.patient.hospital_id, patient_id=row.patient_id)


def _visible(gate: Gate) -> QuerySet[NoteProposal]:
    return NoteProposal.objects.filter(
        Exists(Patient.objects.visible_to(gate).filter(pk=OuterRef("patient")))
    )


def _open(gate: Gate, proposal_id: int) -> NoteProposal:
    return get_or_not_found(_visible(gate).select_related("patient__hospital"), pk=proposal_id)


def _listed(gate: Gate, hospital: Hospital, dismissed: bool) -> QuerySet[NoteProposal]:
    gate.hospital(hospital.pk, Use.RECORDS)
    waiting = NoteProposal.objects.filter(patient__hospital=hospital, is_dismissed=False)
    stale = waiting.filter(Exists(_changes_since_reading()))
    if ids := list(stale.values_list("patient_id", flat=True).distinct()[:PATIENTS_AT_ONCE]):
        _renew(hospital, list({*ids, *map(_kept_id, read_records(ids))}), _Dismissals(hospital))
    return _visible(gate).filter(patient__hospital=hospital, is_dismissed=dismissed)


def _changes_since_reading() -> QuerySet[Change]:
    return Change.objects.filter(patient_id=OuterRef("patient"), batch__number__gt=OuterRef("version"))


def _kept_id(record: Record) -> int:
    while merged_into := record.text(MERGED_INTO):
        record = read_record(int(merged_into))
    return record.patient_id


class _Dismissals:
    """A dismissal also holds for the record that its own was merged into."""

    def __init__(self, hospital: Hospital) -> None:
        self._rows = NoteProposal.objects.filter(patient__hospital=hospital, is_dismissed=True)
        merged = self._rows.filter(patient__state=Patient.State.MERGED).values_list("patient_id", flat=True)
        self._kept = {record.patient_id: _kept_id(record) for record in read_records(list(set(merged)))}

    def of(self, ids: Collection[int]) -> set[tuple[int, str, str, str]]:
        """Each as its patient, variable, answer and the digest of a note."""
        absorbed = [own for own, kept in self._kept.items() if kept in ids]
        return {
            (self._kept.get(row.patient_id, row.patient_id), row.variable, row.answer, digest)
            for row in self._rows.filter(patient_id__in=[*ids, *absorbed])
            for digest in row.dismissed_for
        }


def _renew(hospital: Hospital, ids: list[int], dismissals: _Dismissals) -> int:
    """Leaves one proposal for each finding that a record lacks, and returns how many notes it read."""
    catalogue, version = current_catalogue(hospital.pk), batches.version_of(hospital.pk)
    records = list(read_records(ids))
    found = [_row(each, gap) for each in records for gap in gaps_in(each, catalogue, hospital.usual_units)]
    with batches.locked(hospital.pk):
        unerased = set(Patient.objects.filter(pk__in=ids).values_list("pk", flat=True))
        dismissed, firsts = dismissals.of(unerased), dict[tuple[int, str, str], NoteProposal]()
        for row in found:
            finding = (row.patient_id, row.variable, row.answer)
            if row.patient_id in unerased and (*finding, row.digest) not in dismissed:
                firsts.setdefault(finding, row)
        wanted = {_place_of(row): row for row in firsts.values()}
        waiting = NoteProposal.objects.filter(patient_id__in=ids, is_dismissed=False)
        # An unchanged one keeps its id, which an open page will send.
        for some in in_chunks([row.pk for row in waiting if not wanted.pop(_place_of(row), None)]):
            waiting.filter(pk__in=some).delete()
        NoteProposal.objects.bulk_create(wanted.values())
        waiting.update(version=version)
    return sum(len(notes_of(record)) for record in records)


def _row(record: Record, gap: Gap) -> NoteProposal:
    return NoteProposal(
        patient_id=record.patient_id,
        variable=gap.entry.variable,
        answer=gap.answer,
        text=gap.text,
        digest=gap.note.digest,
        start=gap.span[0],
        end=gap.span[1],
    )


def _place_of(row: NoteProposal) -> tuple[object, ...]:
    return tuple(getattr(row, name) for name in _PLACE)


def _case(row: NoteProposal, record: Record, catalogue: Catalogue) -> Case | None:
    note = next((each for each in notes_of(record) if each.digest == row.digest), None)
    if note is None or row.variable not in catalogue:
        return None
    signs = strangers_in(note.text, record, list(row.patient.numbers.values_list("value", flat=True)))
    warnings = [f"The note may be about somebody else. {' '.join(signs)}"] if signs else []
    home, stored = record.encounter_of(note.entry), record.by_variable.get(row.variable, [])
    beside = home.results(row.variable) if home else []
    if replaced := [each for each in beside if each in stored and not (each.time or each.source_id)]:
        warnings.append(f"It replaces “{value_of(replaced[0], catalogue)}” of {replaced[0].when}.")
    if stored and stored[-1] not in replaced:
        warnings.append(f"The record says “{value_of(stored[-1], catalogue)}” on {stored[-1].when}.")
    value = catalogue[row.variable].levels.get(row.answer, row.text)
    return Case(row, note, Quote.of(note, (row.start, row.end)), value, warnings)
