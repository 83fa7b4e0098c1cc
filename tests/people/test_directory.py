import pytest

from accounts.models import User
from hospitals.models import Hospital, Membership


@pytest.mark.parametrize("text", ["larkfen", "cm-2345678", "ÅLESUND", "zoë brändli", "ålesund hosp"])
def test_search_finds_a_hospital_by_name_id_place_or_doctor(cast, client_of, text):
    Hospital.objects.filter(pk=cast.hospital.pk).update(registration_id="CM-2345678", city="Ålesund")
    User.objects.filter(pk=cast.doctor.pk).update(name="Zoë Brändli")
    [found] = client_of(cast.viewer).get("/api/v1/hospitals/", {"q": text}).json()["results"]
    assert sorted(found["doctors"]) == ["Colleague", "Zoë Brändli"]


@pytest.mark.parametrize(
    "query",
    [
        {"q": "(\\[*\0"},
        {"page": "x"},
        {"page": "99"},
        {"sort": "password"},
        {"patient": "1e99"},
        {"q": "x" * 5000},
    ],
)
def test_odd_list_parameters_do_no_harm(cast, client_of, query):
    admin = client_of(cast.site_admin)
    for path in ("/hospitals/", "/people/", "/queue/", "/audit/"):
        assert admin.get(path, query).status_code == 200


def test_every_heading_sorts(cast, client_of):
    admin = client_of(cast.site_admin)
    for path in ("/hospitals/?", "/people/?", "/queue/?", "/audit/?", f"/staff/?hospital={cast.hospital.pk}"):
        for column in admin.get(path).context["table"].columns:
            assert admin.get(f"{path}&sort=-{column.name}").status_code == 200
    rows = admin.get("/hospitals/?sort=-name").context["table"].page
    assert [row.record for row in rows] == [cast.practice, cast.other_hospital, cast.hospital]


def test_a_hospital_admin_keeps_the_details_but_not_what_was_approved(cast, client_of):
    admin, path = client_of(cast.hospital_admin), f"/api/v1/hospitals/{cast.hospital.pk}/"
    admin.post("/details/", {"name": "Renamed", "city": "Larkfen", "time_zone": "Asia/Kolkata"})
    for change in ({"name": "Renamed"}, {"time_zone": "Mars/Olympus"}):
        assert admin.patch(path, change, content_type="application/json").status_code == 400
    found = admin.get(path).json()
    assert (found["name"], found["city"], found["time_zone"]) == (
        "Larkfen Hospital",
        "Larkfen",
        "Asia/Kolkata",
    )


def test_a_site_admin_looking_at_all_hospitals_still_reaches_their_own_staff(cast, client_of):
    Membership.objects.create(user=cast.site_admin, hospital=cast.other_hospital, role="hospital_admin")
    admin = client_of(cast.site_admin)
    admin.post("/workplace/", {"hospital": "all"})
    assert admin.get("/staff/").context["hospital"] == cast.other_hospital


def test_a_long_list_is_paged(cast, client_of):
    Hospital.objects.bulk_create(Hospital(name=f"Hospital {number:02}") for number in range(30))
    page = client_of(cast.viewer).get("/hospitals/", {"q": "hospital", "page": 2}).text
    assert ("Page 2 of 2" in page, "Hospital 25" in page, "Hospital 24" in page) == (True, True, False)
