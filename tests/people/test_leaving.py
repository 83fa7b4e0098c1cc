import pytest
from django.test import Client
from django.utils import timezone

from accounts import tokens
from accounts.models import ApiToken, User
from core.errors import UserError
from hospitals import staff, suspension
from hospitals.gate import Gate, Use
from hospitals.models import Membership
from jobs.models import Job
from tests.fixtures.cast import PASSWORD
from tests.jobs import kinds

API = "/api/v1/hospitals/"


def program_of(user, **options):
    return Client(headers={"Authorization": f"Bearer {tokens.create_token(Gate(user), 'Feed', **options)}"})


ENDINGS = {
    "person": lambda cast: suspension.suspend_person(Gate(cast.site_admin), cast.doctor),
    "hospital": lambda cast: suspension.suspend_hospital(Gate(cast.site_admin), cast.hospital),
    "role": lambda cast: staff.remove(Gate(cast.hospital_admin), cast.doctor.memberships.get()),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_sign_ins_tokens_and_queued_jobs_end_at_once_and_for_good(cast, client_of, run_jobs, ending):
    ways_in = [client_of(cast.doctor), program_of(cast.doctor)]
    bystanders = [client_of(cast.outsider), program_of(cast.outsider)]
    kinds.add.submit("Export", owner=cast.doctor, hospital_id=cast.hospital.pk, first=1, second=1)
    assert [client.get(API).status_code for client in ways_in] == [200, 200]

    ENDINGS[ending](cast)
    run_jobs()
    assert [client.get(API).status_code for client in ways_in + bystanders] == [401, 401, 200, 200]
    assert (Job.objects.get().state, Job.objects.get().result) == ("cancelled", {})

    again = Client()
    again.post("/accounts/login/", {"login": cast.doctor.email, "password": PASSWORD})
    again.post("/accounts/tokens/", {"name": "Renewed", "days": 7})
    assert not cast.doctor.api_tokens.exists()


def test_restoring_revives_the_roles_but_no_old_sign_in(cast, client_of):
    left_open = client_of(cast.doctor)
    suspension.suspend_person(Gate(cast.site_admin), cast.doctor)
    suspension.restore_person(Gate(cast.site_admin), cast.doctor)
    assert left_open.get(API).status_code == 401
    assert Gate(User.objects.get(pk=cast.doctor.pk)).workplaces(Use.RECORDS) == [cast.hospital]


def test_somebody_at_two_hospitals_keeps_the_other(cast, client_of):
    Membership.objects.create(user=cast.doctor, hospital=cast.other_hospital, role="doctor")
    suspension.suspend_hospital(Gate(cast.site_admin), cast.hospital)
    cast.doctor.refresh_from_db()
    assert Gate(cast.doctor).workplaces(Use.RECORDS) == [cast.other_hospital]
    assert list(client_of(cast.doctor).get("/hospitals/").context["workplaces"]) == [cast.other_hospital.pk]
    assert cast.hospital not in staff.directory(Gate(cast.doctor))


@pytest.mark.parametrize("removal", [suspension.suspend_person, suspension.remove_site_admin])
def test_the_last_site_admin_cannot_be_removed(cast, removal):
    second = User.objects.create_user("second@example.org", is_site_admin=True)
    removal(Gate(cast.site_admin), second)
    with pytest.raises(UserError, match="only site admin"):
        removal(Gate(cast.site_admin), cast.site_admin)


def test_a_token_is_stored_hashed_expires_and_can_be_revoked(cast, client_of):
    page = client_of(cast.doctor)
    key = page.post("/accounts/tokens/", {"name": "Feed", "days": 7}).context["key"]
    assert key[3:] not in str(list(ApiToken.objects.values())) + page.get("/accounts/tokens/").text
    program = Client(headers={"Authorization": f"Bearer {key}"})
    assert (program.get(API).status_code, program.get("/hospitals/").status_code) == (200, 302)
    page.post(f"/accounts/tokens/{ApiToken.objects.get().pk}/revoke/")
    assert program.get(API).status_code == 401

    program = program_of(cast.doctor)
    ApiToken.objects.update(expires_at=timezone.now())
    assert program.get(API).status_code == 401


@pytest.mark.parametrize(("may_write", "status"), [(False, 403), (True, 201)])
def test_a_token_writes_only_if_it_was_made_to(cast, may_write, status):
    problem = {"subject": "Hello", "text": "Words."}
    assert program_of(cast.doctor, may_write=may_write).post("/api/v1/help/", problem).status_code == status
