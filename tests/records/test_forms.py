"""Each case runs through the form and through the API."""

from datetime import UTC, date, datetime, timedelta

import pytest

from patients.models import Batch, Patient
from patients.records import dates
from patients.records.read import read_record
from tests.fixtures.records import add_patient
from tests.records.ways_in import form_of, numbered, stored, words_of

DAY = "2021-06-10"


@pytest.fixture
def patient(cast):
    return add_patient(cast.hospital, family_name="Quillet", sex="male", birth_date="1958-09-20")


def test_values_are_kept_as_typed_and_in_the_canonical_unit(way, patient):
    typed = {
        "potassium": ("4,2", "mmol/L"),
        "total_cholesterol": ("5.17 mmol/L", "mg/dL"),
        "hs_troponin_t": ("0.045", "ng/mL"),
        "hs_troponin_i": (">50000", "ng/L"),
        "crp": ("<5", "mg/L"),
        "st_depression": ("-2.5", "mm"),
    }
    assert not way.visit(patient, DAY, **typed, diabetes="unknown", hypertension="no", note="@SUM(1,2)")
    kept = {key: stored(patient, key)[0] for key in typed}
    assert {key: (e.comparator, e.text, e.unit, round(e.value, 1)) for key, e in kept.items()} == {
        "potassium": ("", "4.2", "mmol/L", 4.2),
        "total_cholesterol": ("", "5.17", "mmol/L", 199.9),
        "hs_troponin_t": ("", "0.045", "ng/mL", 45),
        "hs_troponin_i": (">", "50000", "ng/L", 50000),
        "crp": ("<", "5", "mg/L", 5),
        "st_depression": ("", "-2.5", "mm", -2.5),
    }
    assert [stored(patient, key)[0].text for key in ("diabetes", "hypertension")] == ["unknown", "no"]
    assert not stored(patient, "stroke")
    page = words_of(way.client.get(patient.get_absolute_url()))
    assert all(shown in page for shown in ("&lt;5 mg/L", "&gt;50000 ng/L", "0.045 ng/mL", "@SUM(1,2)"))


@pytest.mark.parametrize(
    ("date", "values", "reason"),
    [
        (DAY, {"ck": ("1,250", "U/L")}, "could be 1.250 or 1250"),
        (DAY, {"ldl": "3.1"}, "needs its unit"),
        (DAY, {"ldl": ("3.1", "stone")}, "is not a unit of LDL"),
        (DAY, {"total_cholesterol": ("6.2", "mg/dL")}, "at most 2,500. Did you mean 6.2 mmol/L?"),
        (DAY, {"sbp": ("80", "mmHg"), "dbp": ("120", "mmHg")}, "is above the systolic"),
        ("03/04/2022", {}, "year-month-day"),
        ("2022-02-31", {}, "no such day"),
        ("", {}, "Give the date"),
        ("1958-09-19", {"diabetes": "yes"}, "before the birth date"),
        ("2999-01-01", {}, "in the future"),
    ],
)
def test_what_cannot_be_right_is_refused_with_its_reason(way, patient, date, values, reason):
    assert reason in way.visit(patient, date, confirmed=True, heart_rate=("70", "/min"), **values)
    assert not stored(patient, "heart_rate")


def test_an_unlikely_value_suggests_a_unit_and_is_saved_once_confirmed(way, patient):
    slip = {"hs_troponin_t": ("0.014", "ng/L")}
    assert "Did you mean 0.014 ng/mL?" in way.visit(patient, DAY, **slip)
    assert not stored(patient, "hs_troponin_t")
    assert not way.visit(patient, DAY, confirmed=True, **slip)
    assert stored(patient, "hs_troponin_t")[0].value == 0.014


def test_a_second_visit_on_a_day_never_overwrites_the_first(way, patient):
    assert not way.visit(patient, DAY, ldl=("3.1", "mmol/L"))
    assert "already has 3.1 mmol/L" in way.visit(patient, DAY, ldl=("4", "mmol/L"))
    assert not way.visit(patient, DAY, ldl=("3.1", "mmol/L"))
    assert Batch.objects.count() == 2


def test_an_age_gives_an_estimated_birth_date_that_stays_estimated(way, cast):
    assert not way.register(record_number="1", given_name="Odile", family_name="Varnek", age="67", age_on=DAY)
    patient = numbered("1")
    assert not way.visit(patient, DAY, diabetes="yes")
    assert not way.change(patient, sex="female")
    record = read_record(patient.pk)
    assert (record.birth.basis, record.age_on(record.visits[0].day)) == (dates.ESTIMATED, 67)
    assert "born about 1953" in words_of(way.client.get(patient.get_absolute_url()))
    assert form_of(way.client.get(f"/patients/{patient.pk}/details/"))["birth_date"] == ""
    assert way.client.get(f"/api/v1/patients/{patient.pk}/").json()["birth_date"] is None
    assert "makes the patient 67" in way.change(patient, birth_date="1954-01-01", age="50", age_on=DAY)


def test_age_is_that_of_the_visit(way, patient):
    assert not way.visit(patient, "2018-09-19")
    assert "19 Sep 2018 · aged 59" in words_of(way.client.get(patient.get_absolute_url()))


def test_today_is_the_hospitals_own(way, cast, patient, monkeypatch):
    class NewYearInIndia(datetime):
        @classmethod
        def now(cls, zone):
            return datetime(2023, 12, 31, 19, tzinfo=UTC).astimezone(zone)

    monkeypatch.setattr(dates, "datetime", NewYearInIndia)
    assert "in the future" in way.visit(patient, "2024-01-01")
    cast.hospital.time_zone = "Asia/Kolkata"
    cast.hospital.save()
    assert not way.visit(patient, "2024-01-01", diabetes="no")
    assert read_record(patient.pk).visits[0].when.date == date(2024, 1, 1)


def test_numbers_and_names_stay_text(way):
    people = {"004217": "=2+3", "4217": "Zoë <b>Brändli</b>", "12E3": "王"}
    for number, name in people.items():
        assert not way.register(record_number=number, family_name=name)
    assert dict(Patient.objects.values_list("record_number", "family_name")) == people
    assert b"<b>" not in way.client.get("/patients/").content
    assert "belongs to another patient" in way.register(record_number="4217", family_name="Other")


def test_a_likely_duplicate_is_shown_before_it_is_saved(way, patient):
    twin = {"record_number": "2", "family_name": "Quilet", "birth_date": "1958-09-20"}
    assert "Same birth date, similar name" in way.register(**twin)
    assert Patient.objects.count() == 1
    assert not way.register(is_new=True, **twin)
    assert not way.register(is_new=True, **twin)
    assert Patient.objects.count() == 2


def test_a_death_has_to_fit_the_record_and_can_be_taken_back(way, patient):
    assert not way.visit(patient, DAY)
    assert "after the date of death" in way.outcomes(patient, death_date="2020-01-01")
    assert "ICD-10 code is" in way.outcomes(patient, death_date="2022-01-01", death_code="heart")
    assert not way.outcomes(patient, death_date="2022-01-01", death_cause="stroke", death_code="i63.9")
    assert read_record(patient.pk).text("death_code") == "I63.9"
    assert "after the date of death" in way.visit(patient, "2022-01-02")
    assert not way.outcomes(patient, has_died=False)
    record = read_record(patient.pk)
    assert (record.death, record.text("death_cause")) == (None, "")


def test_a_record_in_days_since_entry_takes_days(way, cast):
    patient = add_patient(cast.hospital, visits={0: {"age": 50}}, last_known_alive=8766)
    assert "whole number of days" in way.visit(patient, DAY)
    assert not way.visit(patient, "2156", sbp=("150", "mmHg"))
    assert not way.outcomes(patient, followed_for_heart_attack="8766")
    assert not way.change(patient, sex="female")
    page = words_of(way.client.get(patient.get_absolute_url()))
    assert "Day 2,156 · aged 56" in page
    assert "None up to Day 8,766" in page


def test_follow_up_takes_a_patient_off_the_work_list(doctor, api, cast):
    recently = str(date.today() - timedelta(30))
    lost = add_patient(cast.hospital, "lost", {DAY: {}})
    add_patient(cast.hospital, "never asked", {DAY: {}, recently: {}})
    add_patient(cast.hospital, "asked", {DAY: {}, recently: {"heart_attack": "no"}})
    add_patient(cast.hospital, "dead", {DAY: {}}, death_date=DAY)
    add_patient(cast.hospital, "relative", {0: {}})

    def due():
        return [line.patient.record_number for line in doctor.get("/follow-up/").context["lines"]]

    assert due() == ["lost", "never asked"]
    doctor.post(f"/patients/{lost.pk}/follow-up/", {"date": recently})
    assert due() == ["never asked"]
    earlier = api.send("post", f"patients/{lost.pk}/follow-up/", {"date": "2022-01-01"}).json()
    assert earlier["last_known_alive"] == earlier["followed_for_heart_attack"] == recently
    assert api.send("post", f"patients/{numbered('dead').pk}/follow-up/").status_code == 400
