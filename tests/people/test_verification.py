import pytest

from core.errors import UserError
from hospitals import suspension
from hospitals.gate import Gate, Use
from hospitals.models import AuditEvent
from patients.models import Batch, Submission
from patients.records.entries import DELETED, MERGED_INTO, Entry
from patients.records.save import save_record, save_records
from patients.records.verification import (
    VerificationStatus,
    review,
    send_back,
    submit,
    verify,
    waiting_submissions,
    with_verification_status,
)
from patients.warehouse.erase import erase_patient
from patients.warehouse.snapshot import open_snapshot
from tests.fixtures.records import add_patient, entries

DAY = "2021-06-10"


class Practice:
    def __init__(self, cast):
        self.hospital, self.doctor, self.admin = cast.practice, Gate(cast.independent), Gate(cast.site_admin)
        self.patient = self.add("1", 150)

    def add(self, number, sbp):
        return add_patient(self.hospital, number, {DAY: {"sbp": f"{sbp} mmHg"}}, family_name="Varnek")

    def edit(self, sbp):
        save_record(self.doctor, self.patient, entries({DAY: {"sbp": f"{sbp} mmHg"}}))

    def submit(self, *patients):
        return submit(self.doctor, self.hospital, [patient.pk for patient in patients] or None)

    def verify(self):
        return verify(self.admin, waiting_submissions(self.admin))

    def pooled(self):
        with open_snapshot(self.admin.scope(None, Use.CHARTS)) as snapshot:
            return [value for (value,) in snapshot.rows("SELECT value FROM facts ORDER BY 1")]

    def standing(self):
        return with_verification_status(self.doctor, self.hospital).get(pk=self.patient.pk).standing


@pytest.fixture
def practice(cast):
    return Practice(cast)


def test_only_the_verified_version_is_pooled(practice):
    assert (practice.standing(), practice.pooled()) == (VerificationStatus.NEW, [])
    practice.submit()
    assert (practice.standing(), practice.pooled()) == (VerificationStatus.WAITING, [])
    practice.verify()
    assert (practice.standing(), practice.pooled()) == (VerificationStatus.VERIFIED, [150])
    practice.edit(120)
    assert (practice.standing(), practice.pooled()) == (VerificationStatus.CHANGED, [150])
    practice.submit()
    [seen] = review(practice.admin, list(waiting_submissions(practice.admin)))
    assert seen.differences == [("10 Jun 2021", "Systolic pressure", "150 mmHg", "120 mmHg")]
    practice.verify()
    assert practice.pooled() == [120]


def test_an_edit_after_submitting_is_neither_seen_nor_verified(cast, practice, client_of):
    practice.submit()
    practice.edit(121)
    assert "121 mmHg" not in client_of(cast.site_admin).get(Submission.objects.get().get_absolute_url()).text
    practice.verify()
    assert (practice.standing(), practice.pooled()) == (VerificationStatus.CHANGED, [150])


def test_a_page_left_open_cannot_verify_a_newer_submission(cast, practice, client_of):
    practice.submit()
    seen, admin = Submission.objects.get(), client_of(cast.site_admin)
    practice.edit(120)
    practice.submit()
    admin.post(seen.get_absolute_url())
    for selection in ({"ids": [seen.pk]}, {"up_to": seen.pk}):
        assert "newer version" in admin.post("/verification/", selection).text
    assert practice.pooled() == []


def test_a_returned_record_tells_why_and_the_old_version_counts(cast, practice, client_of, mail):
    practice.submit()
    practice.verify()
    practice.edit(120)
    practice.submit()
    with pytest.raises(UserError, match="what to correct"):
        send_back(practice.admin, waiting_submissions(practice.admin), " ")
    send_back(practice.admin, waiting_submissions(practice.admin), "Varnek's pressure fell a lot.")
    assert (practice.standing(), practice.pooled()) == (VerificationStatus.RETURNED, [150])
    assert "pressure fell a lot" in client_of(cast.independent).get("/verification/submit/").text
    assert "Varnek" not in mail(cast.independent.email)[0].body
    assert practice.submit(practice.patient) == 1


def test_in_bulk_only_the_ticked_records_are_verified(cast, practice, client_of):
    ticked = [practice.add("2", 160), practice.add("3", 170)]
    client_of(cast.independent).post("/verification/submit/", {"all": "yes"})
    client_of(cast.site_admin).post("/verification/", {"ids": [patient.submission.pk for patient in ticked]})
    assert (practice.pooled(), practice.standing()) == ([160, 170], VerificationStatus.WAITING)


@pytest.mark.parametrize("ending", ["verified", "returned", "suspended", "erased", "deleted"])
def test_the_site_admin_sees_a_patient_only_while_verifying(cast, practice, client_of, ending):
    practice.submit()
    admin, page = client_of(cast.site_admin), Submission.objects.get().get_absolute_url()
    assert "Varnek" in admin.get(page).text
    assert AuditEvent.objects.get(action="patient.reviewed").patient_id == practice.patient.pk
    {
        "verified": practice.verify,
        "returned": lambda: send_back(practice.admin, waiting_submissions(practice.admin), "No."),
        "suspended": lambda: suspension.suspend_hospital(practice.admin, practice.hospital),
        "erased": lambda: erase_patient(practice.doctor, practice.patient.pk),
        "deleted": lambda: save_record(practice.doctor, practice.patient, [Entry(DELETED, text="yes")]),
    }[ending]()
    assert "Varnek" not in admin.get(page, follow=True).text


def test_both_sides_of_a_merge_are_verified_together(practice):
    twin = practice.add("2", 150)
    practice.submit()
    practice.verify()
    merge = {
        twin.pk: [Entry(MERGED_INTO, text=str(practice.patient.pk))],
        practice.patient.pk: entries(given_name="Odile"),
    }
    save_records(practice.doctor, practice.hospital.pk, merge, Batch.Kind.MERGE)
    assert practice.submit(practice.patient) == 2
    verify(practice.admin, Submission.objects.filter(patient=practice.patient))
    assert practice.pooled() == [150]


def test_a_returned_record_that_was_corrected_goes_with_the_new_and_changed(practice):
    practice.submit()
    send_back(practice.admin, waiting_submissions(practice.admin), "Check the pressure.")
    practice.edit(120)
    assert practice.submit() == 1
