"""What a patient's page says is going on, and what it says is open."""

from datetime import date, timedelta

import pytest

from tests.fixtures.records import add_patient
from tests.records.ward import Ward
from tests.records.ways_in import form_of, words_of


def ago(days):
    return str(date.today() - timedelta(days=days))


@pytest.mark.parametrize(
    ("route", "treatment", "tag"),
    [
        ("self", {"reperfusion": "primary_pci", "wire_at": "1100"}, '"tag">Door to wire 60 min<'),
        (
            "self",
            {"reperfusion": "primary_pci", "wire_at": "1101"},
            'bad">Door to wire 61 min, over the 60 min',
        ),
        ("transfer", {"reperfusion": "primary_pci", "wire_at": "1101"}, '"tag">Door to wire 61 min<'),
        ("self", {"reperfusion": "lysis", "lysis_at": "1031"}, 'bad">Door to needle 31 min, over the 30 min'),
    ],
)
def test_a_delay_is_flagged_where_the_audit_counts_a_miss(doctor, cast, route, treatment, tag):
    patient = add_patient(cast.hospital)
    ward = Ward(doctor, patient)
    ward.save("new", heart_attack="stemi", arrival_route=route, arrived_at=f"{ago(2)} 10:00")
    ward.save("reperfusion", **treatment)
    assert tag in doctor.get(patient.get_absolute_url()).text and tag in doctor.get("/today/").text


def test_the_page_follows_a_patient_from_the_ward_to_the_follow_up(doctor, cast):
    patient = add_patient(cast.hospital, visits={ago(400): {"ldl": "160 mg/dL", "sbp": "150 mmHg"}})
    ward = Ward(doctor, patient)

    def page():
        return words_of(doctor.get(patient.get_absolute_url()))

    assert "Due for follow-up" in page() and "admission ·" not in page()
    ward.save("new", heart_attack="stemi", arrived_at=f"{ago(40)} 10:00", sbp="98 mmHg", dbp="60 mmHg")
    ward.save("reperfusion", reperfusion="primary_pci", wire_at="1130", culprit_vessel="lad")
    said = page()
    assert "STEMI In hospital, day" in said and "Primary PCI (LAD)" in said and "Door to wire 90 min" in said
    assert "98/60" in said and "Systolic down from 150" in said
    assert "Complete Stay Ejection fraction; LDL" in said
    assert "Complete Discharge" not in said and "Due for follow-up" not in said

    ward.save(
        "discharge", discharged_at=f"{ago(36)} 14:00", discharge_status="home", statin_at_discharge="yes"
    )
    assert "Complete Discharge Aspirin" in page() and "Follow up at 30 days" in page()
    ward.save("30-days", {"status": "alive", "date": ago(3)}, ldl="70 mg/dL", statin="no")
    assert "Medicines Not on, when last recorded: Statin" in page()
    assert "Down from 160" in page() and "Follow up at 30 days" not in page()

    missed = f"{ward.path()}indicators/"
    ward.save("arrival", arrival_route="self")
    assert "Door to wire within 60" in doctor.get(f"{missed}?unexplained").text
    doctor.post(f"{missed}door_to_wire_60/reason/", {"reason": "lab_busy"})
    assert "Door to wire within 60" not in doctor.get(f"{missed}?unexplained").text

    outcomes = f"/patients/{patient.pk}/outcomes/"
    moved = doctor.post(outcomes, form_of(doctor.get(outcomes)) | {"attack_0_date": ago(5)})
    assert "would fall within the stay" in words_of(moved)
    by_api = doctor.patch(
        f"/api/v1/patients/{patient.pk}/visits/{ward.stay.key}/", {"date": ago(5)}, "application/json"
    )
    assert "would fall within the stay" in by_api.text
