"""Drives one patient's admission pages as a browser posts them."""

from patients.records.read import read_record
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
