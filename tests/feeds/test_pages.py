"""The pages of feeds."""

import re

from patients.models import Feed
from tests.feeds.conftest import all_rows
from tests.feeds.samples import adt, bundle, oru, pid


def test_a_new_feeds_secret_works_and_is_shown_only_once(ward, cast, client_of):
    admin, form = (
        client_of(cast.hospital_admin),
        {"name": "Ward", "enrol": "known", "others": "drop", "silent_after_hours": 6},
    )
    secret = re.search(r"cmfeed_\w+", admin.post("/feeds/", form).text)[0]
    assert ward.post(bundle(), secret).status_code == 200
    assert "Choose another name" in admin.post("/feeds/", form).text
    feed = Feed.objects.get(name="Ward", enrol="known", others="drop", silent_after_hours=6)
    assert secret not in admin.get(feed.get_absolute_url()).text + all_rows()
    assert "The feed is revoked" in admin.post(f"/feeds/{feed.pk}/revoke/", follow=True).text
    assert "has been revoked" in admin.post(f"/feeds/{feed.pk}/secret/", follow=True).text
    assert ward.post(bundle(), secret).status_code == 401


def test_an_admin_maps_a_code_and_a_nurse_answers_a_doubt(ward, cast, client_of, run_jobs):
    ward.send(adt(), oru(code="TNT^<b>Troponin</b>^L"), oru(55, 2, pid("900")))
    admin, nurse, base = client_of(cast.hospital_admin), client_of(cast.nurse), ward.feed.get_absolute_url()
    assert "For a clinician: 1 message" in admin.get(base).text
    assert "has 2 messages waiting" in admin.get("/feeds/waiting/").text
    assert "&lt;b&gt;Troponin" in admin.get(f"{base}codes/?q=tropo").text
    assert (
        "not in the catalogue"
        in admin.post(f"{base}codes/", {"code": "TNT", "variable": "?"}, follow=True).text
    )
    mapped = admin.post(f"{base}codes/", {"code": "TNT", "variable": "hs_troponin_t"}, follow=True)
    assert "Messages to replay: 1" in mapped.text
    run_jobs()
    action = re.search(r'action="(/feeds/\d+/questions/\d+/)"', nurse.get(f"{base}questions/").text)[1]
    assert "taken into the record: 1" in nurse.post(action, {"answer": "same"}, follow=True).text
    assert "already settled" in nurse.post(action, {"answer": "same"}, follow=True).text
    assert ward.values() == [55, 840]
    assert not admin.get("/feeds/waiting/").text.strip()
