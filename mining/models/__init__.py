from mining.models.analysis import Analysis, PatternRow
from mining.models.calibration_check import CalibrationCheck
from mining.models.mark import RuleMark
from mining.models.ontology import Ontology, Term, TermLink
from mining.models.prediction import Prediction, RiskModel, WorkList, WorkListEntry
from mining.models.upload import Upload

__all__ = [
    "Analysis",
    "CalibrationCheck",
    "Ontology",
    "PatternRow",
    "Prediction",
    "RiskModel",
    "RuleMark",
    "Term",
    "TermLink",
    "Upload",
    "WorkList",
    "WorkListEntry",
]
