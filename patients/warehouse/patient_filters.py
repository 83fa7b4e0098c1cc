"""Finds the patients who have a finding, lack a value or are in a cohort, for the patient list's filters."""

from functools import lru_cache

from hospitals.gate import Scope
from patients.catalogue.current import Catalogue
from patients.models import Ledger
from patients.warehouse.cohorts import EVERYBODY, Cohort

# What a record can lack besides a variable, each with its test on the snapshot's `patients`.
GAPS = {
    "sex": ("Sex", "sex = 'unknown'"),
    "birth_date": ("Birth date or age", "birth_day IS NULL AND first_age IS NULL"),
    "visit": ("Any visit or result", "patient NOT IN (SELECT patient FROM visits)"),
    "followed_for_heart_attack": ("Follow-up for heart attacks", "attacks IS NULL"),
    "death_cause": ("Cause, for those who died", "death_cause IS NOT DISTINCT FROM 'unknown'"),
}
_LATEST_IS = """
    SELECT patient FROM facts JOIN (SELECT patient, last_day FROM patients) USING (patient)
    WHERE variable = $key GROUP BY patient
    HAVING first(if(end_day <= last_day, 'no', level) ORDER BY day DESC NULLS LAST, time DESC) = $level"""
_LACKS = "SELECT patient FROM patients WHERE patient NOT IN (SELECT patient FROM facts WHERE variable = $key)"


def with_finding(scope: Scope, catalogue: Catalogue, finding: str) -> frozenset[int]:
    """Those whose latest value of the variable has this grade or answer."""
    key, level = finding.split(":", 1)
    return _ids(scope, _version(scope, catalogue), _LATEST_IS, key=key, level=level)


def lacking(scope: Scope, catalogue: Catalogue, key: str) -> frozenset[int]:
    if key in GAPS:
        return _ids(scope, _version(scope, catalogue), f"SELECT patient FROM patients WHERE {GAPS[key][1]}")
    return _ids(scope, _version(scope, catalogue), _LACKS, key=key)


def in_cohort(scope: Scope, catalogue: Catalogue, cohort: Cohort) -> frozenset[int]:
    return _ids(scope, _version(scope, catalogue), "SELECT patient FROM patients", cohort)


def _version(scope: Scope, catalogue: Catalogue) -> tuple[object, ...]:
    ledger = Ledger.objects.filter(hospital__in=scope.hospitals).values_list("version", "committed_at")
    return (*ledger, max(variable.changed_at for variable in catalogue.values()))


@lru_cache(maxsize=4)
def _ids(
    scope: Scope, version: object, query: str, cohort: Cohort = EVERYBODY, /, **parameters: str
) -> frozenset[int]:
    from patients.warehouse.snapshot import open_snapshot  # Its libraries are slow to load.

    with open_snapshot(scope, cohort) as snapshot:
        return frozenset(snapshot.sql.execute(query, parameters).fetchnumpy()["patient"].tolist())
