"""The course of a measurement before the index: its numbers, its findings, and its way into the analyses."""

import numpy as np
import pandas as pd
import pytest

from hospitals.gate import Gate
from mining.prediction.services import train_here
from patients.catalogue.current import current_catalogue
from patients.records.record import Record
from patients.warehouse.findings import Finding
from patients.warehouse.inputs import courses_at, findings_at, rows_by_finding
from patients.warehouse.snapshot import snapshot_of
from tests.analyses.results import analyse
from tests.fixtures.records import add_patient, add_patients, entries


def test_only_results_before_the_index_count(db):
    random, catalogue = np.random.default_rng(0), current_catalogue()
    lives = [
        dict(
            zip(
                np.sort(random.choice(1500, size, False)).tolist(),
                random.integers(100, 190, size),
                strict=True,
            )
        )
        for size in random.integers(1, 6, 30)
    ]
    records = [
        Record(pk).after(
            entries({day: {"sbp": f"{sbp} mmHg"} for day, sbp in life.items()}, catalogue, record_number="1")
        )
        for pk, life in enumerate(lives)
    ]
    index = pd.DataFrame(
        [(pk, day) for pk, life in enumerate(lives) for day in life], columns=["patient", "index_day"]
    )
    expected = []
    for patient, index_day in index.itertuples(index=False):
        days = [day for day in lives[patient] if day < index_day]
        values = [lives[patient][day] for day in days]
        slope = 365.25 * np.polyfit(days, values, 1)[0] if days and np.ptp(days) >= 365 else np.nan
        expected.append([values[-1] - values[-2] if len(days) > 1 else np.nan, slope])
    change, slope = np.transpose(expected)
    with snapshot_of(records, 1, catalogue) as snapshot:
        found, findings = courses_at(snapshot, index), findings_at(snapshot, index)
        met = rows_by_finding(snapshot, index, ["sbp.slope:up", "sbp.change:up"])
    assert list(found) == ["sbp.change", "sbp.slope"]
    assert found.to_numpy() == pytest.approx(np.array(expected), nan_ok=True, abs=0.01)
    assert (met["sbp.slope:up"] == (slope >= 5)).all() and (met["sbp.change:up"] == (change >= 20)).all()
    assert (findings.items == findings.names.index("sbp.slope:up")).sum() == (slope >= 5).sum() > 3
    assert Finding.read("sbp.slope:up").label(catalogue, {}).endswith("rising ≥ 5 mmHg a year")
    assert Finding.read("ldl.change:up").label(catalogue, {"ldl": "mmol/L"}).endswith("rose ≥ 0.776 mmol/L")


def test_a_rising_pressure_is_found_by_the_miners_and_weighed_on_a_patient_s_page(cast, client_of):
    def visits(is_rising):
        """Both sorts have the same last pressure."""
        pressures = {"2010-01-01": 100 if is_rising else 125, "2012-01-01": 125}
        return {day: {"sbp": f"{sbp} mmHg"} for day, sbp in pressures.items()} | {
            "2013-01-01": {"heart_attack": "stemi"}
        }

    catalogue, who = current_catalogue(), {"sex": "male", "birth_date": "1950-01-01"}
    died, lived = {"death_date": "2013-06-01"}, {"last_known_alive": "2020-01-01"}
    fates = [(n % 2, died if n % 10 in (1, 3, 5, 7, 8) else lived) for n in range(160)]
    add_patients(
        cast.hospital,
        {str(n): entries(visits(rises), catalogue, **who, **fate) for n, (rises, fate) in enumerate(fates)},
    )
    outcome = {"event": "death", "index": "first_attack", "horizon_years": 1}
    for kind in ("utility", "rules"):
        best = analyse(cast.doctor, cast.hospital, kind, **outcome).patterns[0]
        assert "≥" in best["text"] and any(item.startswith("sbp.") for item in best["items"])

    train_here(Gate(cast.doctor), cast.hospital.pk, outcome, True, None)
    patient = add_patient(cast.hospital, "new", visits(True), family_name="Varnek", **who)
    page = client_of(cast.doctor).get(f"/patients/{patient.pk}/risk/").text
    assert "earlier trend" in page and "12.5 mmHg a year" in page
