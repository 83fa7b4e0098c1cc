from patients.models import NoteProposal
from patients.notes.review import read_here
from patients.warehouse.cohorts import EVERYBODY
from tests.access.table import ANY_CLINICIAN, CLINICIAN, Url
from tests.fixtures.records import add_patient


def rows(cast):
    patient = add_patient(cast.hospital, "N-2", {"2021-06-10": {"note": "A beekeeper with diabetes."}})
    read_here(cast.hospital, EVERYBODY)
    proposal, shows = NoteProposal.objects.get(patient=patient).pk, {"beekeeper": CLINICIAN}
    own, line = {"hospital": cast.hospital.pk}, {"variable": "diabetes", "answer": "yes"}
    return [
        Url("notes-search", get=ANY_CLINICIAN, query={"q": "diabetes"}, shows=shows),
        Url("notes-search", get=CLINICIAN, query=own | {"q": "diabetes"}, shows=shows),
        Url("notes-review", get=CLINICIAN, post=CLINICIAN, query=own),
        Url("notes-line", "diabetes", get=ANY_CLINICIAN, query={"answer": "yes"}, shows=shows),
        Url("note-proposal", proposal, post=CLINICIAN, data={"decision": "accept"}),
        Url("api:note-search-list", get=ANY_CLINICIAN, query={"q": "diabetes"}, shows=shows),
        Url("api:note-proposal-list", get=CLINICIAN, post=CLINICIAN, query=own | line, shows=shows),
        Url("api:note-proposal-lines", get=ANY_CLINICIAN, shows={"diabetes": CLINICIAN}),
        *(
            Url(f"api:note-proposal-{each}", proposal, post=CLINICIAN)
            for each in ("accept", "dismiss", "restore")
        ),
    ]
