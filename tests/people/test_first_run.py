from django.urls import reverse


def test_the_checklist_stays_until_figures_are_published(cast, client_of, monkeypatch):
    client = client_of(cast.site_admin)
    assert "Publish the first figures" in client.get(reverse("first-run")).text
    monkeypatch.setattr("operations.first_run.latest_release", object)
    assert client.get(reverse("first-run")).text == ""
