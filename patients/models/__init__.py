from patients.models.cohort import SavedCohort
from patients.models.patient import DistinctPair, Patient, SearchTerm
from patients.models.revision import Batch, Change, Ledger, Revision
from patients.models.submission import Submission
from patients.models.variable import Variable

__all__ = [
    "Batch",
    "Change",
    "DistinctPair",
    "Ledger",
    "Patient",
    "Revision",
    "SavedCohort",
    "SearchTerm",
    "Submission",
    "Variable",
]
