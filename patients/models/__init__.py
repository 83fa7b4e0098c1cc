"""The app's database models."""

from patients.models.cohort import ListedPatient, PatientList, SavedCohort
from patients.models.feed import Feed, HeldCode, HeldMessage, HeldNumber
from patients.models.form_layout import FormLayout, Occasion
from patients.models.note import Citation, NoteProposal
from patients.models.patient import DistinctPair, Patient, PatientNumber, Reminder, SearchTerm
from patients.models.revision import Batch, Change, Ledger, Repeat, Revision
from patients.models.submission import Submission
from patients.models.transfer import Delivery, FhirIdentity, SavedMapping, StoredFile, Transfer
from patients.models.variable import Variable

__all__ = [
    "Batch",
    "Change",
    "Citation",
    "Delivery",
    "DistinctPair",
    "Feed",
    "FhirIdentity",
    "FormLayout",
    "HeldCode",
    "HeldMessage",
    "HeldNumber",
    "Ledger",
    "ListedPatient",
    "NoteProposal",
    "Occasion",
    "Patient",
    "PatientList",
    "PatientNumber",
    "Reminder",
    "Repeat",
    "Revision",
    "SavedCohort",
    "SavedMapping",
    "SearchTerm",
    "StoredFile",
    "Submission",
    "Transfer",
    "Variable",
]
