"""Follow-up contacts and deaths, and how they keep in step with an admission."""

from datetime import date

from tests.records.ways_in import form_of, words_of


def test_follow_up_contacts_record_survival_and_death(ward):
    ward.save("discharge", discharged_at="24 Nov 1400", discharge_status="home")
    assert "before the discharge" in words_of(
        ward.refusal("30-days", {"date": "2025-11-22", "status": "alive"})
    )
    assert "1 to 182 days" in words_of(ward.refusal("30-days", {"date": "2026-11-22", "status": "alive"}))
    assert "Say whether" in words_of(ward.refusal("30-days", {"date": "2025-12-22"}, readmitted="no"))
    ward.save("30-days", {"date": "2025-12-22", "status": "alive"}, readmitted="no")
    ward.save("30-days", {"date": "2025-12-21"})
    assert ward.record.field("last_known_alive").when.date == date(2025, 12, 21)
    ward.save("1-year", {"date": "2026-08-02", "status": "died", "cause": "stroke"})
    assert (ward.record.death.date, ward.record.text("death_cause")) == (date(2026, 8, 2), "stroke")
    ward.save("1-year", {"date": "2026-11-20", "status": "alive"})
    assert (ward.record.death, ward.record.field("last_known_alive").when.date) == (None, date(2026, 11, 20))
    assert [each.kind for each in ward.record.encounters] == ["", "admission", "follow_up", "follow_up"]


def save_outcomes(ward, **typed):
    path = f"/patients/{ward.patient.pk}/outcomes/"
    return ward.client.post(path, form_of(ward.client.get(path)) | typed)


def test_outcomes_refuses_to_take_back_a_death_that_ended_an_admission(ward):
    ward.save("discharge", discharged_at="24 Nov 1400", discharge_status="died")
    assert "The admission of 20 Nov 2025 ended in death" in words_of(save_outcomes(ward, has_died=""))


def test_saving_outcomes_does_not_make_a_death_outlast_its_deleted_admission(ward):
    ward.save("discharge", discharged_at="24 Nov 1400", discharge_status="died")
    assert save_outcomes(ward, last_known_alive="2025-11-23").status_code == 302
    ward.save("move", {"delete": ""})
    assert ward.record.death is None


def test_a_death_with_a_cause_follows_the_corrected_discharge(ward):
    ward.save("discharge", discharged_at="24 Nov 1400", discharge_status="died")
    save_outcomes(ward, death_cause="mi")
    saved = ward.save("discharge", discharged_at="25 Nov 1400")
    assert "having died on 25 Nov 2025" in words_of(ward.client.get(saved.url))
    assert (ward.record.death.date, ward.record.text("death_cause")) == (date(2025, 11, 25), "mi")
    saved = ward.save("discharge", discharge_status="home")
    assert "no longer recorded as having died" in words_of(ward.client.get(saved.url))
    assert (ward.record.death, ward.record.text("death_cause")) == (None, "")


def test_an_admission_is_not_moved_over_its_follow_up_contact(ward):
    ward.save("discharge", discharged_at="24 Nov 1400", discharge_status="home")
    ward.save("30-days", {"date": "2025-12-22", "status": "alive"})
    assert "22 Dec 2025 would fall within the stay" in words_of(ward.refusal("move", {"date": "2025-12-20"}))
    ward.save("move", {"date": "2025-11-21"})
