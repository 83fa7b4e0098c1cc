"""An admission's stages, as a browser posts them."""

from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from patients.models import Batch, FormLayout
from patients.records.stages import NEEDED
from tests.fixtures.records import add_patient, add_patients, entries
from tests.records.ward import ARRIVED, Ward
from tests.records.ways_in import form_of, words_of


def test_a_new_arrival_without_a_day_is_the_last_such_time(empty_ward):
    hour_ago = datetime.now(UTC) - timedelta(hours=1)
    empty_ward.patient.hospital.time_zone = "UTC"
    empty_ward.patient.hospital.save()
    empty_ward.save("new", arrived_at=f"{hour_ago:%H%M}")
    assert empty_ward.clock("arrived_at") == f"{hour_ago:%Y-%m-%dT%H:%M}"
    assert "In hospital, day" in words_of(empty_ward.client.get(empty_ward.patient.get_absolute_url()))
    assert "is still open" in words_of(empty_ward.client.get(empty_ward.path("new")))


def test_each_stage_asks_for_what_its_indicators_need(ward):
    for stage, keys in NEEDED.items():
        page = ward.client.get(ward.path(stage)).content.decode()
        assert [key for key in keys if f'name="v.{key}"' not in page] == []


def test_a_value_that_a_hospital_hides_is_neither_asked_for_nor_missed(ward, cast):
    assert "Ejection fraction" in words_of(ward.client.get(ward.path()))
    FormLayout.objects.create(hospital=cast.hospital, occasion="stay", hidden=["lvef"], added=["potassium"])
    assert "Ejection fraction" not in words_of(ward.client.get(ward.path()))
    assert {"v.lvef", "v.potassium"} & form_of(ward.client.get(ward.path("stay"))).keys() == {"v.potassium"}


def test_an_impossible_order_is_refused_with_both_times_and_the_form_is_kept(ward):
    typed = {"reperfusion": "primary_pci", "wire_at": "20 Nov 2250"}
    response = ward.refusal("reperfusion", {"go": "stay"}, **typed)
    said = "The wire crossing (20 Nov 2025, 22:50) cannot be before the arrival (20 Nov 2025, 23:10)."
    assert said in words_of(response)
    assert {key: form_of(response)[f"v.{key}"] for key in typed} == typed


def test_one_wrong_time_is_blamed_and_not_the_right_ones_that_it_contradicts(empty_ward):
    response = empty_ward.refusal("new", arrived_at=ARRIVED, onset_at="21 Nov", call_at="2231", ecg_at="2248")
    assert [row.variable.key for row in response.context["sheet"].rows.refused] == ["onset_at"]


def test_an_unusual_delay_is_saved_once_it_is_confirmed(ward):
    typed = {"reperfusion": "primary_pci", "wire_at": "2300"}
    assert "is 23 h 50 min after the arrival" in words_of(ward.refusal("reperfusion", **typed))
    ward.save("reperfusion", {"v.wire_at.confirm": "2300"}, **typed)
    ward.save("reperfusion", access_artery="radial")
    assert ward.stay.minutes("arrived_at", "wire_at") == 1430


def test_an_hour_that_the_clocks_repeat_is_asked_about_and_one_they_skip_is_refused(empty_ward):
    assert "the clocks went forward" in words_of(empty_ward.refusal("new", arrived_at="30 Mar 2025 0130"))
    empty_ward.save("new", arrived_at="26 Oct 2025 0040")
    question = empty_ward.refusal("reperfusion", wire_at="0130").content.decode()
    assert 'value="2025-10-26T01:30:00+01:00"' in question
    empty_ward.save("reperfusion", {"v.wire_at.hour": "2025-10-26T01:30:00+00:00"}, wire_at="0130")
    empty_ward.save("reperfusion", access_artery="radial")
    assert empty_ward.stay.minutes("arrived_at", "wire_at") == 110


def test_a_tab_saves_the_stage_that_it_leaves(ward):
    assert ward.save("arrival", {"go": "discharge"}, sbp="150/95").url == ward.path("discharge")
    assert [ward.stay.on_arrival(key).value for key in ("sbp", "dbp")] == [150, 95]


def test_forms_sent_twice_or_untouched_save_nothing_more(empty_ward):
    post = empty_ward.open("new")
    assert post(arrived_at=ARRIVED, sbp="98").url == post(arrived_at=ARRIVED, sbp="98").url
    assert "This admission was saved already" in words_of(empty_ward.client.get(empty_ward.path("arrival")))
    assert "at least its day" in words_of(empty_ward.refusal("new"))
    assert "already has an admission" in words_of(empty_ward.refusal("new", arrived_at=ARRIVED, sbp="120"))
    for stage, others, values in [
        ("stay", {"v.hs_troponin_t.time": "0135"}, {"hs_troponin_t": "840", "lvef": "40"}),
        ("30-days", {"date": "2025-12-20", "status": "alive"}, {"readmitted": "no"}),
        ("move", {"date": "2025-11-19"}, {}),
    ]:
        post, batches = empty_ward.open(stage), Batch.objects.count()
        assert [post(others, **values).status_code for _ in range(2)] == [302, 302]
        assert Batch.objects.count() == batches + 1
    version = empty_ward.record.version
    for stage in ("arrival", "reperfusion", "stay", "discharge", "30-days"):
        empty_ward.save(stage)
    assert empty_ward.record.version == version


def test_two_people_meet_a_conflict_only_over_one_value(ward):
    first, second, third = (ward.open("arrival") for _ in range(3))
    assert [first(sbp="98").status_code, second(heart_rate="108").status_code] == [302, 302]
    conflict = third(sbp="150", killip_class="2")
    assert "This was changed while you were editing" in words_of(conflict)
    assert "The other version is by you, in another tab" in words_of(conflict)
    (choice,) = {part.split('"')[0] for part in conflict.content.decode().split('name="keep.')[1:]}
    ward.client.post(ward.path("arrival"), form_of(conflict) | {f"keep.{choice}": "theirs"})
    assert [ward.stay.answer(key) for key in ("sbp", "heart_rate", "killip_class")] == ["98", "108", "2"]


def test_a_wrong_date_moves_everything_and_what_a_colleague_is_typing(ward):
    ward.save("stay", {"v.hs_troponin_t.time": "0535"}, hs_troponin_t="4810")
    colleague = ward.open("reperfusion")
    ward.save("move", {"date": "10 Nov 2025"})
    assert colleague(wire_at="0005").status_code == 302
    assert [ward.clock(key) for key in ("call_at", "wire_at")] == ["2025-11-10T22:31", "2025-11-11T00:05"]
    assert str(ward.stay.last("hs_troponin_t").when) == "11 Nov 2025"
    assert "in the future" in words_of(ward.refusal("move", {"date": "2999-01-01"}))


def test_a_deleted_admission_is_brought_back_whole(ward):
    before, page = ward.record.entries, ward.path()
    ward.save("move", {"delete": ""})
    assert not ward.record.admissions
    assert "Bring it back" in words_of(ward.client.get(f"{page}stages/stay/", follow=True))
    for _ in range(2):
        assert ward.client.post(f"{page}restore/").url == page
    assert ward.record.entries == before


def test_a_stage_typed_while_a_colleague_deletes_the_admission_can_bring_it_back(ward):
    post, path = ward.open("reperfusion"), ward.path("reperfusion")
    ward.save("move", {"delete": ""})
    conflict = post(wire_at="0005")
    (choice,) = {part.split('"')[0] for part in conflict.content.decode().split('name="keep.')[1:]}
    ward.client.post(path, form_of(conflict) | {f"keep.{choice}": "mine"})
    assert ward.stay.minutes("call_at", "wire_at") == 94


def test_a_corrected_clock_time_stays_on_its_own_day_if_that_is_long_after_the_arrival(ward):
    ward.save("reperfusion", angiography_at="+3 1000")
    ward.save("reperfusion", angiography_at="1015")
    assert ward.clock("angiography_at") == "2025-11-23T10:15"


def test_an_attack_on_a_ward_begins_after_the_arrival(empty_ward):
    empty_ward.save("new", arrival_route="inpatient", arrived_at=ARRIVED, onset_at="+5 2350", ecg_at="0002")
    assert empty_ward.clock("ecg_at") == "2025-11-26T00:02"


def test_serial_results_are_added_corrected_and_removed_one_by_one(ward):
    def results():
        return [(str(each.when)[:6], each.time, each.text) for each in ward.stay.results("creatinine")]

    rows = {"v.creatinine": "2.1 mg/dL", "v.creatinine~2": "1.7 mg/dL", "v.creatinine~2.time": "0500"}
    assert "Give the time of this result" in words_of(ward.refusal("stay", rows))
    assert "There is a result at that time" in words_of(
        ward.refusal("stay", rows | {"v.creatinine.time": "0500"})
    )
    assert "from before the arrival" in words_of(ward.refusal("stay", rows | {"v.creatinine.time": "1 Nov"}))
    ward.save("stay", rows | {"v.creatinine.time": "0600"})
    assert results() == [("20 Nov", "", "1.5"), ("21 Nov", "06:00", "2.1"), ("22 Nov", "05:00", "1.7")]
    page = words_of(ward.client.get(ward.path()))
    assert "Creatinine mg/dL 0.9 1 Mar 2024 1.5" in page
    assert page.index("2.1") < page.index("21 Nov 06:00") < page.index("1.7")
    ward.save("stay", {"v.creatinine": "", "v.creatinine~2.time": "0730"})
    assert results() == [("20 Nov", "", "1.5"), ("22 Nov", "07:30", "1.7")]


def test_a_value_added_by_search_does_not_replace_one_in_another_stage(ward):
    ward.save("arrival", killip_class="2")
    assert "Arrival already has II" in words_of(ward.refusal("stay", killip_class="4"))
    ward.save("stay", {"v.killip_class.time": "0400"}, killip_class="4")
    assert [ward.stay.on_arrival("killip_class").text, ward.stay.answer("killip_class")] == ["2", "4"]


def test_the_patients_page_has_one_item_for_it_and_its_medicines_as_current(ward):
    ward.save("reperfusion", reperfusion="primary_pci", wire_at="0005")
    medicines = {"statin_at_discharge": "yes", "beta_blocker_at_discharge": "contraindicated"}
    ward.save("discharge", discharged_at="24 Nov 1400", discharge_status="home", **medicines)
    response = ward.client.get(ward.patient.get_absolute_url())
    assert [medicine.label for medicine in response.context["summary"].medicines] == ["Statin"]
    assert [moment.title for moment in response.context["moments"]] == ["Heart attack: STEMI", "Visit"]
    assert "Primary PCI · Door to wire 55 min · Discharged home on 24 Nov 2025" in words_of(response)
    assert ward.client.get(f"/patients/{ward.patient.pk}/visits/{ward.stay.key}/").url == ward.path()


def test_a_discharge_before_a_result_of_the_stay_has_to_be_confirmed(ward):
    ward.save("stay", {"v.hs_troponin_t.time": "26 Nov 0600"}, hs_troponin_t="52")
    assert "a result of 26 Nov 2025" in words_of(ward.refusal("discharge", discharged_at="24 Nov 1400"))
    ward.save("discharge", discharged_at="26 Nov 1400")


@pytest.mark.parametrize("day", [None, 120, "2015-05-01"])
def test_an_imported_attack_without_times_opens_and_can_be_corrected(cast, doctor, day):
    values = {"heart_attack": "nstemi", "sbp": "140 mmHg", "onset_time": "after supper", "age": 61}
    ward = Ward(doctor, add_patient(cast.hospital, visits={day: values}))
    assert "after supper" in words_of(doctor.get(ward.path()))
    ward.save("arrival", sbp="145")
    ward.save("stay", lvef="45")
    assert {e.variable: e.text for e in ward.stay.values} == values | {
        "sbp": "145",
        "lvef": "45",
        "age": "61",
    }


def test_the_page_takes_as_many_queries_however_large_the_record_and_hospital(ward, cast):
    def queries():
        path = ward.path()
        ward.client.get(path)  # It takes the waiting messages out of the session.
        with CaptureQueriesContext(connection) as made:
            assert ward.client.get(path).status_code == 200
        return len(made)

    few = queries()
    for day in range(1, 6):
        ward.save("stay", {f"v.ck~{day + 1}": "900 U/L", f"v.ck~{day + 1}.time": f"+{day} 0600"})
    ward.save("30-days", {"date": "2025-12-22", "status": "alive"})
    add_patients(
        cast.hospital, {str(n): entries({"2020-01-01": {"heart_attack": "stemi"}}) for n in range(30)}
    )
    assert queries() == few <= 15
