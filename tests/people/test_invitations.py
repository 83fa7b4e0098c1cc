from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from accounts.models import Letter, User
from core.errors import UserError
from hospitals import invitations, staff, suspension
from hospitals.gate import Gate
from hospitals.models import Invitation, Ticket
from jobs.models import Job
from tests.fixtures.cast import PASSWORD
from tests.people.conftest import link_in, visit

NEWCOMER = {
    "name": "New Doctor",
    "password": "a new long passphrase",
    "password_again": "a new long passphrase",
}


def invite(cast, email="new@example.org"):
    [invitation], links = invitations.invite(Gate(cast.hospital_admin), cast.hospital, "doctor", email)
    return invitation, links[0].url if links else None


@pytest.mark.parametrize(
    "pasted",
    [
        "Ann Example <ann@example.org>, bo@example.org",
        '"Ann Example" <Ann@Example.org>; <bo@example.org>;',
        "\ufeffAnn Example\tann@example.org\r\n\r\n\tbo@example.org\r\nann@example.org\r\n",
        "ann@example.org,Ann Example\nmailto:bo@example.org.",
    ],
)
def test_a_list_is_read_however_it_was_copied(pasted):
    assert invitations.read_people(pasted) == {"ann@example.org": "Ann Example", "bo@example.org": ""}


@pytest.mark.parametrize("line", ["bo@example", "bo.example.org", "bo@@example.org"])
def test_one_bad_line_is_named_and_nobody_is_invited(cast, line):
    with pytest.raises(UserError, match="Line 2"):
        invite(cast, f"ann@example.org\n{line}")
    assert not Invitation.objects.exists()


def test_a_link_works_once_and_is_stored_only_as_a_hash(cast, client):
    _, link = invite(cast)
    assert link.split("=")[1] not in str(Invitation.objects.values())
    visit(client, link, NEWCOMER)
    assert User.objects.get(email="new@example.org").memberships.get().hospital == cast.hospital
    again = visit(Client(), link, NEWCOMER)
    assert (again.status_code, "has been used" in again.text) == (410, True)


def test_sending_again_or_withdrawing_voids_the_old_link(cast, client):
    invitation, first = invite(cast)
    [second] = invitations.send_again(Gate(cast.hospital_admin), invitation)
    assert (visit(client, first).status_code, visit(client, second.url).status_code) == (410, 200)
    invitations.withdraw(Gate(cast.hospital_admin), invitation)
    assert visit(client, second.url, NEWCOMER).status_code == 410


def test_an_expired_link_offers_a_new_one_by_mail(cast, client, mail):
    invite(cast)
    link = link_in(mail("new@example.org")[0].body)
    Invitation.objects.update(expires_at=timezone.now())
    assert "has expired" in visit(client, link).text
    visit(client, link, NEWCOMER)
    assert not User.objects.filter(email="new@example.org").exists()
    assert visit(client, link_in(mail("new@example.org")[1].body)).status_code == 200


def test_with_no_mail_server_an_expired_link_asks_the_site_admin(cast, client, client_of):
    _, link = invite(cast)
    Invitation.objects.update(expires_at=timezone.now())
    visit(client, link, {})
    admin, ticket = client_of(cast.site_admin), Ticket.objects.get().get_absolute_url()
    [renewed] = admin.post(ticket, {"step": "link"}, follow=True).context["handovers"]
    assert visit(client, renewed.url).status_code == 200
    assert renewed.url not in admin.get(ticket).text


def test_the_admin_who_holds_a_link_cannot_take_over_an_existing_account(cast, client, client_of):
    _, link = invite(cast, cast.outsider.email)
    for holder in (client, client_of(cast.hospital_admin)):
        visit(holder, link, NEWCOMER)
    assert User.objects.get(pk=cast.outsider.pk).check_password(PASSWORD)
    assert (cast.outsider.memberships.count(), cast.hospital_admin.memberships.count()) == (1, 1)
    visit(client_of(cast.outsider), link, {})
    assert cast.outsider.memberships.count() == 2


def test_a_hospital_admin_cannot_invite_a_site_admin(cast):
    with pytest.raises(UserError):
        invitations.invite(Gate(cast.hospital_admin), cast.hospital, "site_admin", "new@example.org")


def test_a_site_admin_invites_another(cast, client, client_of):
    page = client_of(cast.site_admin).post("/people/", {"people": "new@example.org"}, follow=True)
    visit(client, page.context["handovers"][0].url, NEWCOMER)
    assert client.get("/queue/").status_code == 200


def test_a_practice_stays_one_person(cast):
    with pytest.raises(UserError, match="one doctor"):
        invitations.invite(Gate(cast.site_admin), cast.practice, "doctor", "new@example.org")


def test_a_removed_admin_cannot_return_by_a_link_that_they_kept(cast, client):
    _, link = invite(cast)
    role = cast.hospital_admin.memberships.get()
    with pytest.raises(UserError, match="only admin"):
        staff.remove(Gate(cast.hospital_admin), role)
    staff.remove(Gate(cast.site_admin), role)
    assert visit(client, link).status_code == 410


def test_mail_waits_for_a_server_that_is_down(cast, settings, smtp_server, run_jobs, client_of):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.SENDS_MAIL, settings.EMAIL_HOST, settings.EMAIL_PORT = True, "127.0.0.1", smtp_server.port
    smtp_server.is_busy = True
    invite(cast)
    run_jobs()
    assert (Job.objects.get().state, smtp_server.received) == ("queued", [])
    Letter.objects.update(created_at=cast.site_admin.joined_at - timedelta(hours=1))
    assert "1 email has not gone out" in client_of(cast.site_admin).get("/queue/").text
    assert "has not taken" in cast.hospital_admin.notices.get().text
    smtp_server.is_busy = False
    run_jobs()
    assert not cast.hospital_admin.notices.exists()
    assert [message["To"] for message in smtp_server.received] == ["new@example.org"]
    assert not Letter.objects.exists()


def test_a_links_key_is_in_no_address_that_is_sent_even_on_the_way_through_sign_in(cast, client):
    _, link = invite(cast, cast.outsider.email)
    path, key = link.split("#key=")
    assert path.endswith("/join/")
    assert cast.outsider.email not in client.get(path).text
    sign_in_page = visit(client, link, {"sign_in": "yes"}).url
    onwards = client.post(sign_in_page, {"login": cast.outsider.email, "password": PASSWORD}).url
    assert key not in sign_in_page + onwards
    assert client.get(onwards).url == f"/join/#key={key}"


def test_a_link_with_its_key_in_the_query_still_works(cast, client):
    _, link = invite(cast)
    client.post(link.replace("#", "?"), NEWCOMER)
    assert User.objects.get(email="new@example.org").memberships.exists()


def test_an_admin_who_gives_up_her_doctors_role_keeps_her_invitations(cast, client):
    role = cast.hospital_admin.memberships.create(hospital=cast.hospital, role="doctor")
    _, link = invite(cast)
    staff.remove(Gate(cast.hospital_admin), role)
    assert visit(client, link).status_code == 200


@pytest.mark.parametrize("event", ["hospital suspended", "sender suspended", "sender removed"])
def test_an_invitation_whose_link_had_to_end_is_listed_to_be_sent_again(cast, client, event):
    (_, link), admin = invite(cast), Gate(cast.site_admin)
    if event == "hospital suspended":
        suspension.suspend_hospital(admin, cast.hospital)
        suspension.restore_hospital(admin, cast.hospital)
        assert "send them again" in cast.hospital_admin.notices.get().text
    elif event == "sender suspended":
        suspension.suspend_person(admin, cast.hospital_admin)
    else:
        staff.remove(admin, cast.hospital_admin.memberships.get())
    assert "no longer works" in visit(client, link, {}).text
    [renewed] = invitations.send_again(admin, invitations.invitations(admin).get())
    assert visit(client, renewed.url).status_code == 200


def test_a_practice_without_a_doctor_can_invite_one(cast, client, client_of):
    cast.independent.memberships.update(role="hospital_admin")
    admin, page = client_of(cast.independent), f"/staff/?hospital={cast.practice.pk}"
    assert 'name="people"' in admin.get(page).text
    [link] = admin.post(page, {"people": "new@example.org"}, follow=True).context["handovers"]
    visit(client, link.url, NEWCOMER)
    assert cast.practice.memberships.get(role="doctor").user.email == "new@example.org"


def test_the_sender_is_told_when_the_mail_server_refuses_an_invitation(cast, settings, smtp_server, run_jobs):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.SENDS_MAIL, settings.EMAIL_HOST, settings.EMAIL_PORT = True, "127.0.0.1", smtp_server.port
    invite(cast, "unknown@example.org")
    run_jobs()
    assert "refused the email" in cast.hospital_admin.notices.get().text
    assert not Letter.objects.exists()
