import pytest

from patients.catalogue.current import current_catalogue
from patients.records.errors import InvalidRecord, InvalidValue
from patients.records.record import Record
from patients.records.values import read_entry
from tests.fixtures.records import add_patient, entries, when

pytestmark = pytest.mark.django_db


def record_of(visits=None, **fields):
    return Record().after(entries(visits, **fields))


@pytest.mark.parametrize(
    ("key", "typed", "comparator", "value"),
    [
        ("potassium", "4,2", "", 4.2),
        ("hs_troponin_t", "<5 ng/L", "<", 5),
        ("hs_troponin_t", "0.045 ng/mL", "", 45),
        ("hs_troponin_t", "> 50 000 NG/L", ">", 50000),
        ("creatinine", "100 µmol/l", "", 1.13122),
        ("hba1c", "48 mmol/mol", "", 6.54304),
        ("ck", "1,250.5 U/L", "", 1250.5),
        ("ck", "1.250,5 U/L", "", 1250.5),
        ("st_depression", "-.5 mm", "", -0.5),
    ],
)
def test_a_number_is_read_into_the_canonical_unit(key, typed, comparator, value):
    entry = read_entry(current_catalogue(), key, typed)
    assert (entry.comparator, entry.value) == (comparator, value)


@pytest.mark.parametrize(
    ("key", "typed", "reason"),
    [
        ("ck", "1,250 U/L", "could be 1.250 or 1250"),
        ("ldl", "3.1", "needs its unit"),
        ("ldl", "3.1 furlongs", "not a unit"),
        ("sbp", "16020 mmHg", "at most 350"),
        ("sbp", "1.2.3 mmHg", "not a number"),
        ("sbp", "nan", "not a number"),
        ("diabetes", "-1", "not an answer"),
        ("diabetes", "0.1", "not an answer"),
        ("sex", "1", "not an answer"),
    ],
)
def test_a_doubtful_value_is_refused_with_its_reason(key, typed, reason):
    with pytest.raises(InvalidValue, match=reason):
        read_entry(current_catalogue(), key, typed)


@pytest.mark.parametrize(
    ("key", "value", "comparator", "sex", "age", "grade"),
    [
        ("sbp", 139.9, "", "male", 50, 0),
        ("sbp", 140, "", "male", 50, 1),
        ("sbp", 90, "", "male", 50, 0),
        ("sbp", 69, "", "male", 50, -3),
        ("sbp", 180, "", "male", 17, None),
        ("hdl", 45, "", "female", 50, -1),
        ("hdl", 45, "", "unknown", 50, None),
        ("hs_troponin_t", 14, "<", "male", 50, 0),
        ("hs_troponin_t", 14, "<=", "male", 50, None),
        ("hs_troponin_t", 50000, ">", "male", 50, 3),
    ],
)
def test_grades_on_their_boundaries(key, value, comparator, sex, age, grade):
    assert current_catalogue()[key].grade(value, comparator, sex, age) == grade


def test_age_is_that_at_the_visit():
    record = record_of(birth_date="1958-09-20")
    assert [record.age_on(when(day).day) for day in ("2018-09-19", "2018-09-20")] == [59, 60]


def test_a_stated_age_stands_and_its_birth_date_is_only_estimated():
    record = record_of({"2021-06-10": {"age": 67}})
    assert (record.age_on(when("2021-06-10").day), str(record.birth)) == (67, "About 1953")


def test_attacks_within_28_days_of_an_onset_are_one_event():
    days = {"2020-01-01": "yes", "2020-01-29": "stemi", "2020-01-30": "yes"}
    attacks = record_of({day: {"heart_attack": kind} for day, kind in days.items()}).attacks
    assert [(attack.type, attack.has_reinfarction) for attack in attacks] == [
        ("stemi", True),
        ("unspecified", False),
    ]


def test_bmi_and_egfr_are_derived():
    visits = {"2019-01-01": {"height": "2 m"}, "2020-01-01": {"weight": "100 kg", "creatinine": "1 mg/dL"}}
    record = record_of(visits, sex="male", birth_date="1970-01-01")
    assert {e.variable: round(e.value) for e in record.observations if e.source_id} == {"bmi": 25, "egfr": 92}


@pytest.mark.parametrize(
    ("visits", "fields", "reason"),
    [
        ({"2999-01-01": {}}, {}, "in the future"),
        ({"1950-01-01": {}}, {"birth_date": "1951-01-01"}, "before the birth date"),
        ({"2020-01-02": {}}, {"death_date": "2020-01-01"}, "after the date of death"),
        ({"2020-01-02": {}, 30: {}}, {}, "not both"),
        ({"2020-01-02": {"sbp": "80 mmHg", "dbp": "120 mmHg"}}, {}, "above the systolic"),
    ],
)
def test_a_record_that_contradicts_itself_is_refused(cast, visits, fields, reason):
    with pytest.raises(InvalidRecord, match=reason):
        add_patient(cast.hospital, visits=visits, **fields)
