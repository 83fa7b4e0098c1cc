"""Runs an analysis, and reads its patterns as the API gives them."""

from hospitals.gate import Gate, Use
from mining.analyses.export import as_json
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.analyses.services import run_analysis_here


def with_patterns(analysis):
    analysis.patterns = as_json(analysis)["patterns"]
    return analysis


def analyse(user, hospital, kind, **settings):
    gate = Gate(user)
    scope = gate.scope(hospital and hospital.pk, Use.ANALYSES)
    return with_patterns(run_analysis_here(gate, AnalysisForm(KINDS[kind], scope, settings)))
