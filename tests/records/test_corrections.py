"""Correcting a record, alone and beside a colleague, through the real pages and the API."""

import pytest
from django.contrib.auth import get_user

from hospitals.gate import Gate
from patients.catalogue.current import current_catalogue
from patients.models import Batch, Patient
from patients.records.dates import When
from patients.records.entries import IMPORT, Entry
from patients.records.read import read_record
from patients.records.save import save_record
from patients.views.trend_chart import trend_chart
from tests.fixtures.records import add_patient, entries, when
from tests.records.ways_in import ByApi, ByForm, form_of, numbered, stored, words_of

DAY = "2021-05-01"


@pytest.fixture
def patient(cast):
    return add_patient(cast.hospital, "1", {DAY: {"sbp": "150 mmHg"}}, family_name="Quillet")


@pytest.fixture
def admitted(cast):
    values = {"heart_attack": "stemi", "hs_troponin_t": "840 ng/L", "sbp": "98 mmHg"}
    return add_patient(cast.hospital, "2", {DAY: values}, family_name="Varnek")


@pytest.fixture
def colleague(cast, client_of):
    return client_of(cast.colleague)


def visit_path(patient, number=0):
    return f"/patients/{patient.pk}/visits/{read_record(patient.pk).encounters[number].key}/"


def days(patient):
    return [
        (str(each.when.date), {entry.variable: entry.text for entry in each.values})
        for each in read_record(patient.pk).encounters
    ]


def choose(client, path, conflict, side):
    shown = form_of(conflict)
    choices = {f"keep.{each.key}": side for each in conflict.context["editor"].versions if each.is_clash}
    return client.post(path, shown | choices)


@pytest.mark.parametrize("is_moved_first", [True, False])
@pytest.mark.parametrize(
    ("edit", "values"),
    [({"v.sbp": "170"}, {"sbp": "170"}), ({"v.glucose": "99 mg/dL"}, {"sbp": "150", "glucose": "99"})],
)
def test_a_visit_moves_with_what_a_colleague_saved_meanwhile(
    doctor, colleague, patient, edit, values, is_moved_first
):
    path = visit_path(patient)
    opened = form_of(doctor.get(path))
    posts = [(doctor, opened | edit), (colleague, opened | {"date": "2021-05-02"})]
    for client, typed in posts[::-1] if is_moved_first else posts:
        assert client.post(path, typed).status_code == 302
    assert days(patient) == [("2021-05-02", values)]
    assert doctor.get(path).status_code == 200


@pytest.mark.parametrize(("side", "date"), [("mine", "2021-05-03"), ("theirs", "2021-05-02")])
@pytest.mark.parametrize("page", ["visit", "outcomes"])
def test_two_corrected_dates_are_one_choice(doctor, colleague, admitted, patient, page, side, date):
    path, field = (f"/patients/{admitted.pk}/outcomes/", "attack_0_date")
    if page == "visit":
        path, field, admitted = visit_path(patient), "date", patient
    ((_, values),) = days(admitted)
    opened = form_of(doctor.get(path))
    assert colleague.post(path, opened | {field: "2 May 2021"}).status_code == 302
    conflict = doctor.post(path, opened | {field: "3 May 2021"})
    assert "Date 2 May 2021 3 May 2021" in words_of(conflict)
    assert "Choose theirs or yours" in words_of(doctor.post(path, form_of(conflict)))
    assert choose(doctor, path, conflict, side).status_code == 302
    assert days(admitted) == [(date, values)]


def test_the_api_moves_a_whole_admission_with_its_heart_attack(api, admitted):
    version = read_record(admitted.pk).version
    assert not api.outcomes(
        admitted, heart_attacks=[{"date": "2021-05-04", "type": "stemi"}], version=version
    )
    assert days(admitted) == [("2021-05-04", {"heart_attack": "stemi", "hs_troponin_t": "840", "sbp": "98"})]


def test_the_api_moves_a_visit_with_a_colleagues_value_and_refuses_a_second_date(api, colleague, patient):
    path, version = visit_path(patient)[1:], read_record(patient.pk).version
    assert not ByForm(colleague).submit(f"/{path}", {"v.sbp": "170"})
    assert not api.submit("patch", path, {"date": "2021-05-02", "version": version})
    refused = ByApi(colleague).send("patch", path, {"date": "2021-05-03", "version": version})
    assert refused.status_code == 409
    assert {"what": "Date", "theirs": "2 May 2021", "yours": "3 May 2021"} in refused.json()["values"]
    assert days(patient) == [("2021-05-02", {"sbp": "170"})]


def test_an_undone_merge_leaves_one_copy_and_lists_what_stayed(doctor, cast, admitted):
    kept = add_patient(cast.hospital, "3", family_name="Varnek")
    doctor.post(f"/patients/{kept.pk}/merge/{admitted.pk}/")
    merge = read_record(kept.pk).version
    assert not ByForm(doctor).outcomes(kept, attack_0_date="2021-05-02")
    assert not ByForm(doctor).visit(kept, "2022-01-10", ldl=("3.1", "mmol/L"))
    page = words_of(doctor.post(f"/patients/{kept.pk}/history/{merge}/revert/"))
    assert "The merge is undone" in page
    assert "3.1 mmol/L" in page.partition("What stayed behind")[2]
    assert days(kept) == [("2022-01-10", {"ldl": "3.1"})]
    assert days(admitted) == [("2021-05-02", {"heart_attack": "stemi", "hs_troponin_t": "840", "sbp": "98"})]


@pytest.mark.parametrize("by", ["page", "api"])
def test_a_reverted_move_takes_later_values_along_and_lists_what_stayed(doctor, api, patient, by):
    form, path = ByForm(doctor), visit_path(patient)
    assert not form.submit(path, {"date": "2021-05-02", "v.sbp": "160"})
    move = read_record(patient.pk).version
    assert not form.submit(path, {"v.sbp": "170", "v.glucose": "99 mg/dL"})
    if by == "page":
        page = words_of(doctor.post(f"/patients/{patient.pk}/history/{move}/revert/"))
        assert "170 mmHg" in page.partition("What stayed behind")[2]
    else:
        stayed = api.send("post", f"patients/{patient.pk}/revert/", {"version": move}).json()["stayed"]
        assert [(each["variable"], each["value"]) for each in stayed] == [("sbp", "170 mmHg")]
    assert days(patient) == [(DAY, {"sbp": "170", "glucose": "99"})]


def test_times_across_midnight_make_one_admission(way, patient):
    times = {"arrived_at": "22:55", "ecg_at": "20 Nov 2021 23:10", "wire_at": "2021-11-21 01:35"}
    assert not way.visit(
        patient, "2021-11-20", heart_attack="stemi", discharged_at="23/11/2021 14:00", **times
    )
    (admission,) = read_record(patient.pk).admissions
    assert (admission.minutes("ecg_at", "wire_at"), str(admission.discharged_on)) == (145, "23 Nov 2021")


def test_an_onset_is_a_time_or_not_known(way, patient):
    assert "is not a time" in way.visit(patient, "2021-11-20", onset_at="after supper")
    assert "no such time" in way.visit(patient, "2021-11-20", onset_at="25:99")
    assert not way.visit(patient, "2021-11-20", onset_at="not known")
    assert stored(patient, "onset_at")[0].text == "unknown"


def test_an_impossible_day_erases_no_death_and_no_end_of_a_medicine(doctor, patient):
    form, path = ByForm(doctor), visit_path(patient)
    assert not form.submit(path, {"v.statin": "yes", "v.statin.until": "30 June 2021"})
    assert not form.outcomes(patient, death_date="30 Nov 2021")
    version = read_record(patient.pk).version
    for page, name, text in [
        (path, "v.statin.until", "31 June 2021"),
        (f"/patients/{patient.pk}/outcomes/", "death_date", "31/11/2021"),
    ]:
        refused = doctor.post(page, form_of(doctor.get(page)) | {name: text})
        assert f"There is no such day as {text}" in words_of(refused)
        assert form_of(refused)[name] == text
    assert read_record(patient.pk).version == version


def test_both_pressures_in_one_field_are_two_values(doctor, patient):
    form, path = ByForm(doctor), visit_path(patient)
    assert form.submit(path, {"v.sbp": "150/95", "v.dbp": "80"})
    assert not form.submit(path, {"v.sbp": "150/95"})
    assert days(patient) == [(DAY, {"sbp": "150", "dbp": "95"})]


@pytest.mark.parametrize("typed", ["7.5 10^9/L", "7,5 x10^9/L", "7.5×10⁹/L", "7.5 10*3/uL", "7 500 /uL"])
def test_a_power_of_ten_belongs_to_the_unit(way, patient, typed):
    assert not way.visit(patient, "2021-06-01", wbc=typed)
    assert stored(patient, "wbc")[0].value == 7.5


def test_an_earlier_follow_up_says_that_the_later_one_stands(doctor, patient):
    path = f"/patients/{patient.pk}/follow-up/"
    assert "Recorded: alive" in words_of(doctor.post(path, {"date": "1 Dec 2021"}, follow=True))
    page = words_of(doctor.post(path, {"date": "20 Nov 2021"}, follow=True))
    assert "the later follow-up of 1 Dec 2021 stands" in page
    assert "Recorded: alive" not in page


def test_a_death_before_a_follow_up_names_it(doctor, patient):
    doctor.post(f"/patients/{patient.pk}/follow-up/", {"date": "1 Dec 2021"})
    assert "alive at follow-up: 1 Dec 2021" in ByForm(doctor).outcomes(patient, death_date="20 Nov 2021")


def test_a_first_visit_needs_only_its_date(doctor):
    form = ByForm(doctor)
    assert not form.register(record_number="dated", date="3 May 2021")
    assert not form.register(record_number="none")
    assert (days(numbered("dated")), days(numbered("none"))) == ([("2021-05-03", {})], [])


def test_the_blank_form_that_back_returns_to_saves_nothing(doctor, patient):
    form, path = ByForm(doctor), f"/patients/{patient.pk}/visits/new/"
    assert "Nothing was entered" in form.submit(path, {})
    assert "Give a name or a record number" in form.register()
    assert (Batch.objects.count(), Patient.objects.count()) == (1, 1)
    assert not form.submit(path, {"is_empty": "on"})
    assert len(days(patient)) == 2


def test_a_new_visit_that_is_sent_again_says_that_it_added_nothing(doctor, patient):
    path = f"/patients/{patient.pk}/visits/new/"
    opened = doctor.get(path)
    assert "saved already" not in words_of(opened)
    typed = form_of(opened) | {"v.sbp": "142"}
    assert "The visit is saved." in words_of(doctor.post(path, typed, follow=True))
    again = words_of(doctor.post(path, typed, follow=True))
    assert "saved already, so nothing was added" in again and "The visit is saved." not in again
    assert len(days(patient)) == 2
    assert "visit is saved already" in words_of(doctor.get(path))


def test_two_new_visits_of_one_day_are_compared_as_they_were_typed(doctor, colleague, patient):
    path = f"/patients/{patient.pk}/visits/new/"
    opened = form_of(doctor.get(path)) | {"date": "2022-03-04", "v.dbp": "90"}
    colleague.post(path, opened | {"v.sbp": "150"})
    versions = doctor.post(path, opened | {"v.sbp": "142"}).context["editor"].versions
    assert {(each.theirs, each.mine, each.is_clash) for each in versions} == {
        ("4 Mar 2022", "4 Mar 2022", False),
        ("90 mmHg", "90 mmHg", False),
        ("150 mmHg", "142 mmHg", True),
    }


@pytest.mark.parametrize("is_deleted_first", [True, False])
def test_giving_way_to_a_colleague_is_not_called_a_save(doctor, colleague, patient, is_deleted_first):
    path = visit_path(patient)
    opened = form_of(doctor.get(path))
    theirs, mine = [{"v.sbp": "170"}, {"delete": ""}][:: -1 if is_deleted_first else 1]
    colleague.post(path, opened | theirs)
    conflict = doctor.post(path, opened | mine)
    assert "One of you deleted it" in words_of(conflict)
    assert f"The other version is by {get_user(colleague).name}." in words_of(conflict)
    choices = {f"keep.{each.key}": "theirs" for each in conflict.context["editor"].versions if each.is_clash}
    said = words_of(doctor.post(path, form_of(conflict) | mine | choices, follow=True))
    assert "nothing was changed" in said and "The visit is" not in said
    assert len(days(patient)) == (0 if is_deleted_first else 1)
    assert ("That visit is deleted" in words_of(doctor.get(path, follow=True))) == is_deleted_first


def test_a_form_of_an_erased_patient_says_that_nothing_was_saved(doctor, colleague, patient):
    path = visit_path(patient)
    opened = form_of(doctor.get(path))
    colleague.post(f"/patients/{patient.pk}/erase/", {"record_number": "1"})
    refused = doctor.post(path, opened | {"v.sbp": "170"})
    assert refused.status_code == 404 and "Nothing was saved" in words_of(refused)


def test_a_second_note_of_a_day_goes_under_the_first(way, patient):
    for note in ("Seen in clinic.", "Phoned later.", "Phoned later."):
        assert not way.visit(patient, DAY, note=note)
    assert [entry.text for entry in stored(patient, "note")] == ["Seen in clinic.\n\nPhoned later."]


def test_a_patch_without_version_replaces_only_ones_own_values(api, colleague, patient):
    assert not api.visit(patient, "2021-06-01", sbp=("140", "mmHg"), diabetes="no")
    path = visit_path(patient, 1)[1:]

    def pressure(value, **more):
        return api.send(
            "patch", path, {"values": [{"variable": "sbp", "value": value, "unit": "mmHg"}], **more}
        )

    assert pressure(141).status_code == 200
    assert not ByForm(colleague).submit(f"/{path}", {"v.sbp": "170"})
    assert not api.submit("patch", path, {"values": [{"variable": "diabetes", "value": "yes"}]})
    refused = pressure(142)
    assert (refused.status_code, pressure(None).status_code) == (409, 409)
    assert [(each["theirs"], each["yours"]) for each in refused.json()["values"]] == [
        ("170 mmHg", "142 mmHg")
    ]
    assert "Somebody else wrote" in api.change(patient, family_name="Quilet")
    assert days(patient)[1] == ("2021-06-01", {"sbp": "170", "diabetes": "yes"})
    assert pressure(142, version=refused.json()["version"]).status_code == 200


def test_a_hospital_admin_sees_completeness_and_no_way_to_patients(cast, client_of, patient):
    admin = client_of(cast.hospital_admin)
    page = admin.get("/quality/")
    assert "Systolic" in words_of(page)
    assert b"lacks=" not in page.content
    rows = {row["variable"]: row for row in admin.get("/api/v1/quality/completeness/").json()}
    assert (rows["sbp"]["recorded"], rows["ldl"]["missing"]) == (1, 1)


def test_a_trend_of_one_point_has_its_date_for_an_axis(cast, patient):
    catalogue = current_catalogue()
    plot = trend_chart(cast.hospital, read_record(patient.pk), catalogue, catalogue["sbp"]).plot
    assert list(plot.labels) == ["1 May 2021"]


def test_the_history_is_paged_and_names_sources_and_encounters(doctor, api, cast, patient):
    first = when("2020-01-01").day
    results = [Entry("diabetes", *When("x", first + day), "yes") for day in range(250)]
    save_record(Gate(cast.doctor), patient, results, source=IMPORT)
    save_record(Gate(cast.doctor), patient, entries(sex="male"))
    one, two = (words_of(doctor.get(f"/patients/{patient.pk}/history/", {"page": n})) for n in (1, 2))
    assert "Source: Import" in one and "250 changes, 199 of them on this page" in one
    assert "Registered" not in one and two.count("Visit, 1 May 2021") == 1

    address = f"/api/v1/patients/{patient.pk}/history/"
    pages = [doctor.get(address, {"page": n}) for n in (1, 2, 3)]
    assert pages[0]["Link"].endswith('?page=2>; rel="next"') and "Link" not in pages[1]
    assert pages[2].status_code == 404
    changes = [change for page in pages[:2] for step in page.json() for change in step["changes"]]
    assert changes == [change for step in doctor.get(address).json() for change in step["changes"]]
    (pressure,) = (change for change in changes if change["variable"] == "sbp")
    assert (pressure["source"], pressure["encounter_id"]) == ("form", visit_path(patient, -1).split("/")[-2])
