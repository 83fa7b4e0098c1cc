"""From confirmed patterns to patients, and back."""

from functools import lru_cache

from hospitals.gate import Gate, Scope
from mining.analyses.kind import Pattern
from mining.models import Analysis
from patients.catalogue.current import current_catalogue
from patients.records.record import Record
from patients.warehouse.outcomes import FIRST_ATTACK, FIRST_VISIT


def latest_confirmed(gate: Gate, hospital_id: int | None) -> tuple[Analysis | None, list[Pattern]]:
    """The short list of the newest analysis of first heart attacks in all of a hospital's patients."""
    analyses = Analysis.objects.visible_to(gate).filter(
        kind="utility",
        hospital=hospital_id,
        cohort_filters={},
        outcome_fields__event=FIRST_ATTACK,
        outcome_fields__index=FIRST_VISIT,
    )
    analysis = analyses.defer("patterns").first()
    return analysis, _short_list(analysis, analysis.job_id) if analysis else []


@lru_cache(maxsize=64)
def _short_list(analysis: Analysis, job_id: object) -> list[Pattern]:
    """A stored result never changes. Its job tells it from a later one that was given the same id."""
    return [pattern for pattern in analysis.patterns if pattern["confirmed"] and not pattern["folded"]]


def patterns_matched(record: Record, hospital_id: int, patterns: list[Pattern]) -> list[Pattern]:
    """Those whose findings all held at the patient's latest visit."""
    import pandas as pd

    from patients.warehouse.inputs import findings_at
    from patients.warehouse.snapshot import snapshot_of

    if not (patterns and record.contact_days):
        return []
    latest = pd.DataFrame({"patient": [record.patient_id], "index_day": [record.contact_days[-1]]})
    with snapshot_of([record], hospital_id, current_catalogue()) as snapshot:
        held = set(findings_at(snapshot, latest).names)
    return [pattern for pattern in patterns if held.issuperset(pattern["items"])]


def patients_matching(scope: Scope, analysis: Analysis, pattern: Pattern) -> dict[int, bool]:
    """Today's patients of the analysis who have the pattern, and whether each had the event. Events first."""
    from mining.algorithms.confirmation import Holders
    from patients.warehouse.inputs import findings_at
    from patients.warehouse.labels import label
    from patients.warehouse.snapshot import open_snapshot

    assert analysis.outcome is not None
    with open_snapshot(scope, analysis.cohort) as snapshot:
        rows = label(snapshot, analysis.outcome).rows
        findings = findings_at(snapshot, rows, only=[name.split(":")[0] for name in pattern["items"]])
    if not set(pattern["items"]) <= set(findings.names):
        return {}
    holders = Holders(findings.items, findings.offsets, len(findings.names))
    matching = rows.iloc[holders.rows_with([findings.names.index(name) for name in pattern["items"]])]
    matching = matching.sort_values("event", ascending=False, kind="stable")
    return dict(zip(matching.patient.tolist(), matching.event.tolist(), strict=True))
