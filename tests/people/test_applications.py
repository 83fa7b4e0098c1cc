from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from core.errors import UserError
from hospitals import applications, tickets
from hospitals.duplicates import Duplicates
from hospitals.gate import Gate
from hospitals.models import Application, Document, Hospital, Ticket
from hospitals.tasks import forget_lapsed
from hospitals.tickets import LARGEST_MB
from tests.people.conftest import link_in, visit

DETAILS = {
    "subject": "Tessaly Infirmary",
    "name": "Applicant",
    "email": "applicant@example.org",
    "licence_number": "T-1",
    "city": "Tessaly",
    "country": "Norland",
    "time_zone": "Asia/Kolkata",
}
PDF = b"%PDF-1.7"


def apply(**changes):
    return applications.apply(Gate(None), **{"kind": "hospital"} | DETAILS | changes)


def test_approval_registers_the_hospital_with_its_details_once(cast):
    application, admin = apply(), Gate(cast.site_admin)
    [link] = applications.approve(admin, application)
    hospital = Hospital.objects.get(name="Tessaly Infirmary")
    assert (hospital.licence_number, hospital.time_zone, link.email) == (
        "T-1",
        "Asia/Kolkata",
        DETAILS["email"],
    )
    with pytest.raises(UserError, match="already been decided"):
        applications.approve(admin, application, "Another name")


def test_a_taken_name_leaves_the_application_undecided(cast, client_of):
    application, admin = apply(subject="LARKFEN hospital"), client_of(cast.site_admin)
    assert "is already registered" in admin.post(application.get_absolute_url(), {"step": "approve"}).text
    admin.post(application.get_absolute_url(), {"step": "approve", "name": "Larkfen Hospital, Tessaly"})
    assert Application.objects.get().hospital.name == "Larkfen Hospital, Tessaly"


def test_only_the_mailed_link_confirms_the_address(cast, client, mail):
    own_page = client.post("/apply/hospital/", DETAILS).url
    visit(client, own_page, {"confirm": "yes"})
    assert not tickets.queue(Gate(cast.site_admin)).exists()
    with pytest.raises(UserError, match="not confirmed"):
        applications.approve(Gate(cast.site_admin), Application.objects.get())

    mailed = link_in(mail(DETAILS["email"])[0].body)
    visit(client, mailed)  # As a mail scanner does.
    assert not tickets.queue(Gate(cast.site_admin)).exists()
    visit(client, mailed, {"confirm": "yes"})
    assert tickets.queue(Gate(cast.site_admin)).get().state == "waiting"


def test_an_applicant_whose_mail_never_came_can_still_report_it(cast, client, mail):
    own_page = client.post("/apply/hospital/", DETAILS).url
    visit(client, own_page, {"text": "No email came."})
    tickets.answer(
        Gate(cast.site_admin), tickets.queue(Gate(cast.site_admin)).get(), "Look in your junk mail."
    )
    assert "Look in your junk mail." in visit(client, own_page).text


def test_a_rejection_needs_a_reason_and_tells_it(cast, mail):
    application = applications.apply(Gate(cast.viewer), kind="hospital", **DETAILS)
    with pytest.raises(UserError, match="Write a message"):
        applications.reject(Gate(cast.site_admin), application, " ")
    applications.reject(Gate(cast.site_admin), application, "The licence <T-1> has lapsed.")
    assert "The licence <T-1> has lapsed." in mail(cast.viewer.email)[-1].body
    assert not mail(DETAILS["email"])


@pytest.mark.parametrize(
    ("changes", "reasons"),
    [
        ({"subject": "The Larkfén Hospital"}, ["Similar name"]),
        ({"subject": "Morwik Clinic"}, ["Similar name"]),
        ({"licence_number": "lh 204"}, ["Same licence number"]),
        ({"subject": "Tessaly Hospital"}, []),
    ],
)
def test_likely_duplicates_are_flagged(cast, changes, reasons):
    Hospital.objects.filter(pk=cast.hospital.pk).update(licence_number="LH-204")
    assert [flag.reason for flag in Duplicates().of(apply(**changes))] == reasons


@pytest.mark.parametrize(
    ("name", "content", "refusal"),
    [
        ("licence.pdf", b"<html><script>", "not a PDF, PNG or JPEG"),
        ("licence.html", PDF, "not a PDF, PNG or JPEG"),
        ("licence.pdf", PDF.ljust(LARGEST_MB * 2**20 + 1), "larger than 10 MB"),
        ("licence.pdf", b"", "is empty"),
    ],
    ids=["disguised", "wrong ending", "too large", "empty"],
)
def test_a_bad_document_saves_nothing_and_keeps_what_was_typed(db, client, name, content, refusal):
    documents = [SimpleUploadedFile("good.PDF", PDF), SimpleUploadedFile(name, content)]
    page = client.post("/apply/doctor/", DETAILS | {"documents": documents}).text
    assert refusal in page
    assert "Tessaly Infirmary" in page
    assert not Ticket.objects.exists()


def test_a_document_is_only_ever_a_download(cast, client_of):
    apply(kind="doctor", documents=[ContentFile(PDF, 'a"b.pdf')])
    answer = client_of(cast.site_admin).get(f"/queue/documents/{Document.objects.get().pk}/")
    assert answer["Content-Disposition"] == 'attachment; filename="a\\"b.pdf"'
    assert (answer["Content-Type"], answer.getvalue()) == ("application/octet-stream", PDF)


def test_unconfirmed_applications_lapse_with_their_documents(cast, mail):
    apply(documents=[ContentFile(PDF, "a.pdf")])
    applications.confirm_address(confirmed := apply())
    Ticket.objects.update(updated_at=timezone.now() - timedelta(days=8))
    forget_lapsed.run_here("Tidy")
    assert (list(Application.objects.all()), Document.objects.count()) == ([confirmed], 0)


def test_an_altered_key_opens_no_application(db, client):
    assert visit(client, tickets.follow_path(apply()) + "0").status_code == 410


def test_a_problem_is_answered_from_the_queue_and_its_words_stay_out_of_email(cast, client_of, mail):
    doctor, admin = client_of(cast.doctor), client_of(cast.site_admin)
    page = doctor.post("/help/", {"subject": "Varnek is missing", "text": "Where is Varnek?"}).url
    assert "Varnek is missing" in admin.get("/queue/").text
    admin.post(Ticket.objects.get().get_absolute_url(), {"step": "answer", "text": "Varnek was merged."})
    assert "Varnek was merged." in doctor.get(page).text
    [to_admin], [to_doctor] = mail(cast.site_admin.email), mail(cast.doctor.email)
    assert "Varnek" not in str(to_admin.message()) + str(to_doctor.message())


@pytest.mark.parametrize(
    ("path", "form"), [("/apply/hospital/", DETAILS), ("/help/", {"subject": "Hello", "text": "Words."})]
)
def test_a_double_tap_sends_a_form_once(cast, client_of, path, form):
    client = client_of(cast.viewer)

    def shown():
        return form | {"csrfmiddlewaretoken": str(client.get(path).context["csrf_token"])}

    first = shown()
    own_page = client.post(path, first).url
    assert (client.post(path, first).url, Ticket.objects.count()) == (own_page, 1)
    for _ in range(2):
        client.post(own_page, {"text": "One more thing."})
    assert Ticket.objects.get().messages.filter(text="One more thing.").count() == 1
    assert client.post(path, shown()).url != own_page


def test_a_rejected_application_stays_rejected_when_its_applicant_writes_back(cast, client_of):
    application = apply()
    applications.reject(Gate(cast.site_admin), application, "The licence has lapsed.")
    tickets.write_to_admin(application, "It is renewed.")
    assert Ticket.objects.get().state == "rejected"
    assert "New message" in client_of(cast.site_admin).get("/queue/").text
