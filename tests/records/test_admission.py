"""An admission's stages, as a browser posts them and through the API."""

from datetime import UTC, date, datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from patients.forms.admission.times import AFTER, BEFORE, NEAR, Neighbour, read_typed_time
from patients.models import Batch, FormLayout
from patients.records.errors import InvalidValue
from patients.records.read import read_record
from patients.records.stages import NEEDED
from patients.records.times import read_instant
from tests.fixtures.records import add_patient, add_patients, entries
from tests.records.ways_in import form_of, words_of

ARRIVED = "2025-11-20 23:10"


class Ward:
    """One doctor at one patient's admission pages."""

    def __init__(self, client, patient):
        self.client, self.patient = client, patient

    @property
    def record(self):
        return read_record(self.patient.pk)

    @property
    def stay(self):
        (admission,) = self.record.admissions
        return admission

    def path(self, page=""):
        start = f"/patients/{self.patient.pk}/admissions/"
        if page == "new":
            return f"{start}new/"
        return f"{start}{self.stay.key}/" + {"": "", "move": "move/"}.get(page, f"stages/{page}/")

    def open(self, page):
        """The form as it is now. Calling the result posts it, with `values` in their variables' rows."""
        path = self.path(page)
        form = form_of(self.client.get(path)) | {"save": "overview"}
        return lambda others=None, **values: self.client.post(
            path, form | {f"v.{key}": typed for key, typed in values.items()} | (others or {})
        )

    def save(self, page, others=None, **values):
        response = self.open(page)(others, **values)
        assert response.status_code == 302, words_of(response)
        return response

    def refusal(self, page, others=None, **values):
        version, response = self.record.version, self.open(page)(others, **values)
        assert (response.status_code, self.record.version) == (200, version)
        return response

    def clock(self, key):
        return self.stay.instant(key).iso[:16]


@pytest.fixture
def empty_ward(cast, doctor):
    cast.hospital.time_zone = "Europe/London"
    cast.hospital.save()
    earlier = {"2024-03-01": {"creatinine": "0.9 mg/dL", "beta_blocker": "yes"}}
    return Ward(doctor, add_patient(cast.hospital, visits=earlier, sex="female", birth_date="1951-03-14"))


@pytest.fixture
def ward(empty_ward):
    empty_ward.save("new", heart_attack="stemi", arrived_at=ARRIVED, call_at="2231", creatinine="1.5")
    return empty_ward


@pytest.mark.parametrize(
    ("typed", "side", "meant"),
    [
        ("0135", AFTER, "21 Nov 2025, 01:35"),
        ("135", AFTER, "21 Nov 2025, 01:35"),
        ("23.10", AFTER, "20 Nov 2025, 23:10"),
        ("2330", BEFORE, "19 Nov 2025, 23:30"),
        ("0002", NEAR, "21 Nov 2025, 00:02"),
        ("2250", NEAR, "20 Nov 2025, 22:50"),
        ("about 9:00", BEFORE, "about 20 Nov 2025, 09:00"),
        ("2 Jan 1400", AFTER, "2 Jan 2026, 14:00"),
        ("24 November 2025, 14:00", AFTER, "24 Nov 2025, 14:00"),
        ("24/11/2025 1400", AFTER, "24 Nov 2025, 14:00"),
        ("24.11.2025", AFTER, "24 Nov 2025"),
        ("+4 1400", AFTER, "24 Nov 2025, 14:00"),
        ("24 Nov", AFTER, "24 Nov 2025"),
        ("2025-11-21T01:35+01:00", AFTER, "21 Nov 2025, 00:35"),
        ("?", AFTER, "None"),
    ],
)
def test_a_typed_time_takes_its_day_from_the_arrival(typed, side, meant):
    arrived = read_instant(ARRIVED, "UTC")
    assert str(read_typed_time(typed, "UTC", Neighbour(arrived, side), arrived.day)) == meant


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("25:99", "no such time"),
        ("after supper", "is not a time"),
        ("31 Nov 1400", "no such day"),
        ("03/04/2025 1400", "could be 3 Apr 2025 or 4 Mar 2025"),
        ("20 Nov 2015", "could be a year or a time"),
        ("1400", "Give the day too"),
    ],
)
def test_a_time_that_cannot_be_read_one_way_is_refused(typed, reason):
    with pytest.raises(InvalidValue, match=reason):
        read_typed_time(typed, "UTC", None)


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
    assert "Somebody else changed this" in words_of(conflict)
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


def test_a_discharge_before_a_result_of_the_stay_has_to_be_confirmed(ward):
    ward.save("stay", {"v.hs_troponin_t.time": "26 Nov 0600"}, hs_troponin_t="52")
    assert "a result of 26 Nov 2025" in words_of(ward.refusal("discharge", discharged_at="24 Nov 1400"))
    ward.save("discharge", discharged_at="26 Nov 1400")


def test_an_admission_is_not_moved_over_its_follow_up_contact(ward):
    ward.save("discharge", discharged_at="24 Nov 1400", discharge_status="home")
    ward.save("30-days", {"date": "2025-12-22", "status": "alive"})
    assert "22 Dec 2025 would fall within the stay" in words_of(ward.refusal("move", {"date": "2025-12-20"}))
    ward.save("move", {"date": "2025-11-21"})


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


def test_the_api_takes_an_admission_from_arrival_to_follow_up(api, empty_ward):
    def send(method, path, body=None, status=200):
        response = api.send(method, f"patients/{empty_ward.patient.pk}/{path}", body)
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    def troponin(value, **more):
        return {"values": [{"variable": "hs_troponin_t", "value": value, "unit": "ng/L", **more}]}

    start = {"number": "A1", "times": {"arrived_at": ARRIVED, "call_at": "22:31", "onset_at": "unknown"}}
    made = send("post", "admissions/", start | troponin(52), 201)
    assert "number" in send("post", "admissions/", start, 400)
    own = f"admissions/{made['id']}/"
    late = {"times": {"wire_at": "2025-12-20 00:05"}}
    assert '"confirmed": true' in send("patch", own, late, 400)["times"]["wire_at"][0]
    send("patch", f"{own}stages/reperfusion/", {"times": {"wire_at": "0005"}, "version": made["version"]})
    assert send("patch", own, {"times": {"wire_at": "0010"}, "version": made["version"]}, 409)["values"]
    assert "hs_troponin_t" in send("patch", f"{own}stages/stay/", troponin(4000), 400)["values"]
    for value in (4000, 4810):
        stay = send("patch", f"{own}stages/stay/", troponin(value, at="2025-11-21 05:35"))
    assert ([each["value"] for each in stay["values"]], stay["missing"][0]) == (["4810"], "lvef")
    contact = send("patch", f"{own}follow-ups/30-days/", {"date": "2025-12-20", "status": "alive"})

    moved = send("post", f"{own}move/", {"date": "2025-11-19"})
    assert moved["delays"] == {"door_to_wire": 55, "call_to_wire": 94}
    assert (moved["times"]["wire_at"], moved["times"]["onset_at"]) == ("2025-11-20T00:05+00:00", "unknown")
    (moments,) = moved["moments"]
    assert (moments["on_arrival"]["value"], moments["peak"]["at"]) == ("52", "2025-11-20 05:35")
    assert moved["follow_ups"]["30-days"]["id"] == contact["id"]
    assert send("get", "admissions/")["results"] == [moved]
    kinds = [visit["kind"] for visit in send("get", "visits/")["results"]]
    assert kinds == ["clinic_visit", "admission", "follow_up"]
    send("patch", own, {"times": {"call_at": None}} | troponin(None))
    assert [entry.text for entry in empty_ward.stay.results("hs_troponin_t")] == ["4810"]
    assert not empty_ward.stay.results("call_at")
    send("delete", own, status=204)
    send("get", own, status=404)
