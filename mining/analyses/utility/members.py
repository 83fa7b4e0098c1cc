"""The patients who have a utility pattern."""

from mining.analyses.blocks import Pattern
from mining.analyses.kind import Members
from mining.analyses.study import Study
from patients.warehouse.inputs import rows_by_finding


def members(study: Study, pattern: Pattern) -> Members:
    rows = study.labels.rows
    matching = rows[rows_by_finding(study.snapshot, rows, pattern["items"]).all(axis=1)]
    return Members(matching.patient.tolist(), matching.event.tolist())
