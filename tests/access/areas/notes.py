from hospitals.gate import Gate
from patients.catalogue.current import current_catalogue
from patients.notes.stored import letter_entry, notes_of
from patients.records.read import read_record
from patients.records.save import save_record
from tests.access.table import CLINICIAN, Url
from tests.fixtures.records import add_patient, when


def rows(cast):
    patient = add_patient(cast.hospital, "N-1", {"2021-06-10": {"sbp": "130 mmHg"}})
    letter = letter_entry(current_catalogue(), "Keeps bees. No diabetes.", when("2021-06-10"))
    save_record(Gate(cast.doctor), patient, [letter])
    record, shows = read_record(patient.pk), {"Keeps bees": CLINICIAN}
    note, visit = (patient.pk, notes_of(record)[0].key), record.encounters[0].key
    text = {"text": "Known asthma.", "target": visit}
    return [
        Url("from-text", (patient.pk, "admission"), get=CLINICIAN, post=CLINICIAN, data=text),
        Url(
            "from-text",
            (patient.pk, visit),
            query={"note": note[1]},
            get=CLINICIAN,
            post=CLINICIAN,
            shows=shows,
        ),
        Url("note", note, get=CLINICIAN, post=CLINICIAN, shows=shows),
        Url(
            "api:note-list",
            patient.pk,
            get=CLINICIAN,
            post=CLINICIAN,
            data=text | {"accept": []},
            shows=shows,
        ),
        Url("api:note-read", patient.pk, post=CLINICIAN, data=text),
        Url("api:note-detail", note, get=CLINICIAN, delete=CLINICIAN, shows=shows),
    ]
