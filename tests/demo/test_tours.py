"""Every step of every tour opens for its role, in a small demo."""

from django.urls import reverse

from accounts.models import User
from demo import first_results
from demo.first_results import unfinished_job
from demo.registry import create_registry
from demo.tours import TOURS
from jobs.runner import execute
from mining.algorithms import validation
from patients.models import Feed

PATIENTS = 600
UNTOURED = ("training more risk models", "running more analyses", "finding the other hospitals' patterns")


def test_every_step_of_every_tour_opens_for_its_role(db, client_of, monkeypatch):
    every = first_results._steps
    monkeypatch.setattr(
        first_results, "_steps", lambda *gates: (s for s in every(*gates) if s[0] not in UNTOURED)
    )
    monkeypatch.setattr(validation, "FOLDS", 2)
    monkeypatch.setattr(validation, "MOST_HOSPITAL_FOLDS", 2)
    accounts = create_registry(PATIENTS, lambda step: None)
    clients = {each["role"]: client_of(User.objects.get(email=each["email"])) for each in reversed(accounts)}
    assert clients.keys() == TOURS.keys()
    feed = Feed.objects.get()
    assert {*feed.held.values_list("reason", flat=True)} == {"code", "doubt"}
    assert (feed.refused, feed.not_enrolled) == (0, 1)

    viewer, first = clients["viewer"], reverse("tour", args=[1])
    page = viewer.get("/", follow=True).text
    assert "Start the tour" in page and "are still being made: 0%" in page
    assert "Still being made" in viewer.get(first).text
    assert "HX-Refresh" not in viewer.get(first, headers={"HX-Request": "true"}).headers
    execute(unfinished_job().pk)
    assert "HX-Refresh" in viewer.get(first, headers={"HX-Request": "true"}).headers

    for role, tour in TOURS.items():
        client, address = clients[role], first
        assert 4 <= len(tour.stops) <= 6
        for number, stop in enumerate(tour.stops, 1):
            page = client.get(address, follow=True)
            assert (page.status_code, len(page.redirect_chain)) == (200, 1), (role, stop.title)
            assert f"step {number} of {len(tour.stops)}" in page.text and 'class="empty' not in page.text
            address = reverse("tour", args=[number + 1])
            assert (f'href="{address}"' in page.text) == (number < len(tour.stops))
        assert "Back to the tour" in client.get(reverse("account")).text
        assert client.post(reverse("tour-leave"), {"next": "//elsewhere.example/"}).url == "/"
        page = client.get(reverse("account")).text
        assert "Take the tour" in page and 'class="guide"' not in page
