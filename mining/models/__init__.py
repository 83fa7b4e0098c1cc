from mining.models.analysis import Analysis
from mining.models.ontology import Ontology, Term, TermLink
from mining.models.prediction import Prediction, RiskModel, WorkList, WorkListEntry
from mining.models.upload import Upload

__all__ = [
    "Analysis",
    "Ontology",
    "Prediction",
    "RiskModel",
    "Term",
    "TermLink",
    "Upload",
    "WorkList",
    "WorkListEntry",
]
