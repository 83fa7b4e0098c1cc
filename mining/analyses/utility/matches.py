"""Finds the confirmed patterns that a patient has."""

from hospitals.gate import Gate
from mining.analyses.blocks import Pattern
from mining.analyses.utility.definition import UTILITY
from mining.models import Analysis
from patients.catalogue.current import current_catalogue
from patients.records.record import Record
from patients.warehouse.outcomes import FIRST_ATTACK, FIRST_VISIT

# A search with any of these settings answers a question of its own, and so is not the general result.
NARROWING = ["required", "excluded", "treatments"]


def latest_confirmed(gate: Gate, hospital_id: int | None) -> tuple[Analysis | None, list[Pattern]]:
    """The short list of the newest analysis of first heart attacks in all of a hospital's patients."""
    analyses = Analysis.objects.visible_to(gate).filter(
        kind="utility",
        hospital=hospital_id,
        cohort_filters={},
        outcome_fields__event=FIRST_ATTACK,
        outcome_fields__index=FIRST_VISIT,
    )
    if analysis := analyses.exclude(parameters__has_any_keys=NARROWING).first():
        return analysis, UTILITY.patterns(analysis, analysis.pattern_rows.filter(verdict=True, folded=False))
    return None, []


def patterns_matched(record: Record, hospital_id: int, patterns: list[Pattern]) -> list[Pattern]:
    """Those whose findings all held at the patient's latest visit."""
    import pandas as pd

    from patients.warehouse.inputs import rows_by_finding
    from patients.warehouse.snapshot import snapshot_of

    if not (patterns and record.contact_days):
        return []
    day = record.contact_days[-1]
    latest = pd.DataFrame({"patient": [record.patient_id], "index_day": [day], "age": [record.age_on(day)]})
    with snapshot_of([record], hospital_id, current_catalogue(hospital_id)) as snapshot:
        met = rows_by_finding(snapshot, latest, {item for each in patterns for item in each["items"]})
    return [pattern for pattern in patterns if met[pattern["items"]].all(axis=None)]
