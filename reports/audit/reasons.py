"""The reason why an admission missed an indicator. It never changes a rate.

A reason is an entry of its admission, so it has a history, and follows a merge, its undoing and an erasure.
"""

from core.errors import NotFound, UserError
from core.words import capitalised
from hospitals.gate import Gate
from patients.catalogue.current import Catalogue, current_catalogue
from patients.records.delete import require_active
from patients.records.encounters import Encounter
from patients.records.entries import Entry
from patients.records.read import open_record
from patients.records.record import Record
from patients.records.save import save_record
from patients.warehouse.admissions import MISSED_CARE_REASON
from patients.warehouse.running_totals import ROWS
from reports.audit.engine import Audit, judge_record
from reports.audit.indicators import INDICATORS, MISSED, Indicator

NO_REASON = "none"


def reason_choices(catalogue: Catalogue) -> dict[str, str]:
    return {code: capitalised(label) for code, label in catalogue[MISSED_CARE_REASON].levels.items()}


def reason_sql(indicator: Indicator) -> str:
    found = f"regexp_extract(missed_care_reasons, '(?:^| ){indicator.key}=([^ ]+)', 1)"
    return f"coalesce(nullif({found}, ''), '{NO_REASON}')"


def reasons_of(admission: Encounter) -> dict[str, Entry]:
    """By the key of the indicator."""
    return {entry.source_id: entry for entry in admission.results(MISSED_CARE_REASON)}


def admission_with_key(record: Record, key: str) -> Encounter:
    admission = record.encounter_with_key(key)
    if not admission.is_admission:
        raise NotFound
    return admission


def give_reason(gate: Gate, patient_id: int, admission_key: str, indicator_key: str, reason: str) -> None:
    """An empty reason takes the stored one away."""
    patient, record = open_record(gate, patient_id)
    if indicator_key not in INDICATORS:
        raise NotFound
    require_active(record)
    admission, catalogue = admission_with_key(record, admission_key), current_catalogue()
    if not reason:
        stored = reasons_of(admission).get(indicator_key)
        save_record(gate, patient, [stored.removal()] if stored else [])
        return
    if reason not in reason_choices(catalogue):
        raise UserError(f"The reason is one of: {', '.join(reason_choices(catalogue))}.")
    (verdict,) = judge_record(record, patient.hospital_id, catalogue, [INDICATORS[indicator_key]])[
        admission.id
    ]
    if verdict.state != MISSED:
        raise UserError(f"No reason was saved: this admission now counts as {verdict.state}, not as missed.")
    entry = Entry(
        MISSED_CARE_REASON, *admission.when, reason, source_id=indicator_key, encounter=admission.id
    )
    save_record(gate, patient, [entry])


def count_reasons(audit: Audit, indicator: Indicator) -> dict[str, int]:
    """The missed admissions by reason: the commonest first, and those with none last."""
    rows = f"{audit.rows_sql(indicator)} WHERE {indicator.is_sql(MISSED)}"
    found = audit.totals.table(rows, {"reason": reason_sql(indicator)}).to_pylist()
    found.sort(key=lambda row: (row["reason"] == NO_REASON, -row[ROWS]))
    return {row["reason"]: row[ROWS] for row in found}
