"""Measures how complete a hospital's records are, and finds values outside their likely range."""

from typing import NamedTuple

from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from hospitals.workplace import own_hospital
from patients.catalogue.current import SECTIONS
from patients.catalogue.occasions import variables_on_forms
from patients.models import Patient, Variable
from patients.records.display import moment_of, rounded, value_of
from patients.records.entries import Entry
from patients.records.read import read_records
from patients.warehouse.patient_filters import GAPS

OUTLIERS_PER_PAGE = 50
# A bit for each patient, since count(DISTINCT patient) takes a gigabyte for a million.
# A row stands for several patients, so the count of rows would not add up over patients.
_PATIENTS_PER_VARIABLE = """(
    SELECT variable, min(patient) AS patient, bit_count(bitstring_agg(patient & 65535, 0, 65535)) AS patients
    FROM facts GROUP BY variable, patient >> 16)"""
_OUTLIERS = """
    SELECT patient, variable, day, time, value, count(*) OVER ()
    FROM facts JOIN (SELECT unnest($keys) AS variable, unnest($lows) AS low, unnest($highs) AS high)
    USING (variable)
    WHERE (value < low AND comparator NOT LIKE '<%') OR (value > high AND comparator NOT LIKE '>%')
    ORDER BY day DESC NULLS LAST, patient, variable, time LIMIT $size OFFSET $start"""


class Completeness(NamedTuple):
    key: str
    label: str
    section: str
    recorded: int
    missing: int

    @property
    def share(self) -> float | None:
        return self.recorded / (self.recorded + self.missing) if self.recorded or self.missing else None


class Outlier(NamedTuple):
    patient: Patient
    visit_key: str
    variable: Variable
    date: str
    value: str
    likely: str


def completeness(gate: Gate, hospital: Hospital) -> list[Completeness]:
    """For each variable, the patients who have it at least once. "Unknown" counts as missing."""
    from patients.warehouse.running_totals import ROWS, running_totals  # Its libraries are slow to load.

    own_hospital(gate, hospital.pk)
    with running_totals(gate.scope(hospital.pk, Use.CHARTS)) as totals:
        tests = {"deaths": "is_dead"} | {f"lack_{key}": test for key, (_, test) in GAPS.items()}
        counts = {name: f"count(*) FILTER ({test})" for name, test in tests.items()}
        found = totals.table("patients", counts=counts)
        per_variable = totals.table(_PATIENTS_PER_VARIABLE, {"key": "variable"}, {ROWS: "sum(patients)"})
    patients, deaths, *missing = (sum(found[name].to_pylist()) for name in (ROWS, *tests))
    recorded = {row["key"]: row[ROWS] for row in per_variable.to_pylist()}
    catalogue = totals.catalogue
    asked = {variable.key for variable in variables_on_forms(hospital.pk, catalogue)}
    rows = [
        Completeness(
            key, label, "Details and outcomes", (deaths if key == "death_cause" else patients) - gap, gap
        )
        for (key, (label, _)), gap in zip(GAPS.items(), missing, strict=True)
    ]
    for section, heading in SECTIONS.items():
        rows += [
            Completeness(v.key, v.label, heading, recorded.get(v.key, 0), patients - recorded.get(v.key, 0))
            for v in catalogue.recordable
            if catalogue.section(v.key) == section
            and v.kind not in (Variable.Kind.TEXT, Variable.Kind.TIME)
            and (v.key in asked or v.key in recorded)
        ]
    return rows


def outliers(gate: Gate, hospital: Hospital, page: int = 1) -> tuple[list[Outlier], int]:
    """Values outside their variable's likely range, newest first, and how many there are in all."""
    from patients.warehouse.snapshot import open_snapshot  # Its libraries are slow to load.

    with open_snapshot(gate.scope(hospital.pk, Use.RECORDS)) as snapshot:
        catalogue = snapshot.catalogue
        ranged = [v for v in catalogue.recordable if v.likely_min is not None or v.likely_max is not None]
        found = snapshot.rows(
            _OUTLIERS,
            keys=[variable.key for variable in ranged],
            lows=[variable.likely_min for variable in ranged],
            highs=[variable.likely_max for variable in ranged],
            size=OUTLIERS_PER_PAGE,
            start=(page - 1) * OUTLIERS_PER_PAGE,
        )
    patients = Patient.objects.visible_to(gate).in_bulk({row[0] for row in found})
    records = {record.patient_id: record for record in read_records(list(patients))}
    rows = []
    for patient_id, key, day, time, value, _ in found:
        observations = records[patient_id].observations if patient_id in records else []
        entry = next(
            (e for e in observations if (e.variable, e.day, e.time, e.value) == (key, day, time, value)), None
        )
        if entry:  # Unless it was corrected a moment ago.
            encounter = records[patient_id].encounter_of(entry)
            visit_key = encounter.key if encounter else ""
            words = (moment_of(entry), value_of(entry, catalogue), _likely_range(catalogue[key], entry))
            rows.append(Outlier(patients[patient_id], visit_key, catalogue[key], *words))
    audit(gate, "patients.searched", hospital.pk, shown=len(rows))
    return rows, found[0][-1] if found else 0


def _likely_range(variable: Variable, entry: Entry) -> str:
    ends = (("from", variable.likely_min), ("to", variable.likely_max))
    return " ".join(
        f"{word} {rounded(variable.in_unit(end, entry.unit))}" for word, end in ends if end is not None
    )
