"""What was erased or withdrawn stays so, whatever becomes of a restore."""

import json
import signal
import subprocess
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from accounts.models import ApiToken, Letter, PasswordLink
from accounts.tokens import create_token, revoke_token
from hospitals.gate import Gate
from hospitals.models import IdentityProvider, LinkedIdentity
from hospitals.recovery import recover_account
from hospitals.single_sign_on import identities
from hospitals.suspension import restore_hospital, suspend_hospital
from operations.backups.encryption import is_encrypted
from operations.backups.withdrawals import find_withdrawals, withdraw_again
from patients.exchange.feeds.access import change_feed, create_feed, feed_with_key, issue_secret, revoke_feed
from patients.models import Feed, Patient
from patients.warehouse.erase import erase_patient
from tests.fixtures.records import add_patient

INTERRUPTIONS = [
    ("operations.backups.journal.Journal.set_keys_aside", signal.SIGKILL),  # Just before the swap.
    ("operations.backups.journal._take_keys", signal.SIGKILL),  # Just after it.
    ("operations.backups.withdrawals._reduce_to", signal.SIGINT),  # Among the withdrawals.
]


@pytest.mark.database
def test_withdrawals_survive_restores_that_are_interrupted_and_repeated(site, tmp_path):
    archive = tmp_path / "backup.zip"
    site.run("inside:add_a_patient_and_links")
    site.command("backup", archive)
    site.run("inside:withdraw_the_patient_the_doctor_and_an_invitation")
    withdrawn = {
        "people": ["applicant@example.org", "site_admin@example.org"],
        "roles": 1,
        "tokens": 0,
        "hospitals": 1,
        "patients": 0,
        "links": ["wanted@example.org"],
    }
    for function, sent in INTERRUPTIONS:
        with pytest.raises(subprocess.CalledProcessError) as stopped:
            site.run("inside:restore_until", archive, function, sent.name)
        assert stopped.value.returncode == -sent
        assert site.run("inside:what_can_be_withdrawn") == withdrawn
        assert not list(site.home.glob("*.restoring"))
    site.command("restore", archive, "--replace")
    assert site.run("inside:what_can_be_withdrawn") == withdrawn
    assert {is_encrypted(copy) for copy in site.home.glob("before-restore-*")} == {True}


def found_after(withdraw):
    """Gives what a restore would read, and puts the database back as the backup had it."""
    with transaction.atomic():
        withdraw()
        found = json.loads(json.dumps(find_withdrawals()))
        transaction.set_rollback(True)
    return found


@pytest.mark.parametrize("is_lifted", [False, True])
def test_a_hospitals_suspension_still_ends_its_staffs_tokens_and_mails_nobody(cast, settings, is_lifted):
    settings.SENDS_MAIL, taken_at = True, timezone.now()
    for person in (cast.doctor, cast.outsider):
        create_token(Gate(person), "Lab feed", may_write=False)

    def suspend():
        suspend_hospital(Gate.operator(), cast.hospital)
        if is_lifted:
            restore_hospital(Gate.operator(), cast.hospital)

    withdraw_again(found_after(suspend), taken_at)
    cast.hospital.refresh_from_db()
    assert cast.hospital.is_active is is_lifted
    assert [token.user for token in ApiToken.objects.all()] == [cast.outsider]
    assert not Letter.objects.exists()


def test_withdrawals_that_only_an_earlier_restore_knew_of_are_repeated(cast):
    patient = add_patient(cast.hospital, "1")
    create_token(Gate(cast.doctor), "Lab feed")
    taken_at = timezone.now()

    def withdraw():
        erase_patient(Gate.operator(), patient.pk)
        revoke_token(Gate(cast.doctor), ApiToken.objects.get().pk)

    withdraw_again(find_withdrawals(earlier=found_after(withdraw)), taken_at)
    assert not Patient.objects.exists() and not ApiToken.objects.exists()


def test_what_was_granted_after_a_withdrawal_and_before_the_backup_stays(cast):
    create_token(Gate(cast.doctor), "Old")
    revoke_token(Gate(cast.doctor), ApiToken.objects.get().pk)
    found = find_withdrawals()
    create_token(Gate(cast.doctor), "New")
    withdraw_again(found, since=timezone.now())
    assert ApiToken.objects.get().name == "New"


def test_a_password_link_that_was_used_since_the_backup_does_not_work_again(cast):
    links = [PasswordLink(email=person.email, user=person) for person in (cast.doctor, cast.nurse)]
    for link in links:
        link.issue(timedelta(hours=1))
    withdraw_again(found_after(links[0].use), timezone.now())
    assert [link.state for link in PasswordLink.objects.order_by("pk")] == ["withdrawn", "open"]


def test_a_revoked_feed_and_a_replaced_secret_stay_so(cast):
    admin = Gate(cast.hospital_admin)
    revoked, renewed, other = (create_feed(admin, cast.hospital, name) for name in ("A", "B", "C"))
    secrets, taken_at = [issue_secret(admin, feed.pk) for feed in (revoked, renewed, other)], timezone.now()

    def withdraw():
        revoke_feed(admin, revoked.pk)
        issue_secret(admin, renewed.pk)
        change_feed(admin, other.pk, silent_after_hours=2)

    withdraw_again(find_withdrawals(earlier=found_after(withdraw)), taken_at)
    assert [feed_with_key(secret) for secret in secrets] == [None, None, other]
    assert [feed.name for feed in Feed.objects.exclude(revoked_at=None)] == ["A"]


@pytest.mark.parametrize(
    ("withdraw", "providers", "linked"),
    [
        (lambda cast: identities.unlink(cast.doctor), 1, ["admin"]),
        (lambda cast: identities.turn_off(Gate(cast.hospital_admin), cast.hospital), 0, []),
        (lambda cast: recover_account(Gate(cast.site_admin), cast.doctor), 1, ["admin"]),
        (lambda cast: None, 1, ["admin", "doctor"]),
    ],
)
def test_a_restore_brings_back_no_deleted_provider_or_link(cast, withdraw, providers, linked):
    provider = IdentityProvider.objects.create(hospital=cast.hospital, issuer="https://login.example.org")
    for subject, person in [("admin", cast.hospital_admin), ("doctor", cast.doctor)]:
        identities.link(provider, subject, person)
    taken_at = timezone.now()
    first = found_after(lambda: withdraw(cast))
    withdraw_again(find_withdrawals(first), taken_at)
    assert IdentityProvider.objects.count() == providers
    assert sorted(LinkedIdentity.objects.values_list("subject", flat=True)) == linked
