"""The patients who have a utility pattern."""

from mining.algorithms.confirmation import Holders
from mining.analyses.blocks import Pattern
from mining.analyses.kind import Members
from mining.analyses.study import Study
from patients.warehouse.inputs import findings_at


def members(study: Study, pattern: Pattern) -> Members:
    rows = study.labels.rows
    findings = findings_at(study.snapshot, rows, only=[name.split(":")[0] for name in pattern["items"]])
    if not set(pattern["items"]) <= set(findings.names):
        return Members([])
    holders = Holders(findings.items, findings.offsets, len(findings.names))
    matching = rows.iloc[holders.rows_with([findings.names.index(name) for name in pattern["items"]])]
    return Members(matching.patient.tolist(), matching.event.tolist())
