"""A stored letter is an entry, and so follows the record wherever that goes."""

import pytest

from core.errors import NotFound
from hospitals.gate import Gate, Use
from hospitals.models import AuditEvent
from patients.catalogue.current import current_catalogue
from patients.models import Citation, Revision
from patients.notes.stored import accept, letter_entry, notes_of, sources_in
from patients.records.merge import merge_patients
from patients.records.read import read_record
from patients.records.save import save_record
from patients.warehouse.erase import erase_patient
from patients.warehouse.snapshot import open_snapshot
from tests.fixtures.records import add_patient, entries, when

TEXT = "Seen today, zebra-striped socks. " * 400 + "Known diabetes."


def test_a_letter_and_its_citations_follow_the_gate_a_merge_and_erasure(cast):
    gate, hospital = Gate(cast.doctor), cast.hospital
    kept, patient = add_patient(hospital, "1"), add_patient(hospital, "2")
    visit, diabetes = entries({"2024-03-01": {"diabetes": "yes"}})
    accepted = [visit, diabetes, letter_entry(current_catalogue(), TEXT, when("2024-03-01"))]
    spans = {diabetes: (len(TEXT) - 9, len(TEXT) - 1)}
    with pytest.raises(NotFound):
        accept(Gate(cast.outsider), patient, TEXT, accepted, spans)
    assert accept(gate, patient, TEXT, accepted, spans) and not accept(gate, patient, TEXT, accepted, spans)
    assert (
        AuditEvent.objects.filter(patient_id=patient.pk, action="patient.changed", actor=cast.doctor).count()
        == 1
    )
    assert [note.text for note in notes_of(read_record(patient.pk))] == [TEXT]

    merge_patients(gate, kept.pk, patient.pk)
    record = read_record(kept.pk)
    ((note, span),) = sources_in(record, hospital.pk).values()
    assert (note, note.text[slice(*span)]) == (notes_of(record)[0], "diabetes")
    with open_snapshot(gate.scope(hospital.pk, Use.ANALYSES)) as snapshot:
        assert snapshot.rows("SELECT variable FROM facts") == [("diabetes",)]
    save_record(gate, kept, [record.by_variable["diabetes"][0]._replace(text="no")])
    assert not sources_in(read_record(kept.pk), hospital.pk)

    erase_patient(gate, kept.pk)
    assert not Citation.objects.exists() and not Revision.objects.exists()
