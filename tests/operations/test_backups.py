import io
import json
import os
import zipfile
from pathlib import Path

import pyrage
import pytest

from core.errors import UserError
from operations.backups.archive import MANIFEST, checked_archive
from operations.backups.create import back_up_if_due, take_backup
from operations.backups.encryption import add_keys, check_copy, encrypting, is_encrypted, stored_keys
from operations.models import BackupTaken
from tests.operations.installation import Installation


def opened(archive, home):
    """By the age library alone."""
    key = pyrage.x25519.Identity.from_str((home / "backup.key").read_text().strip())
    return pyrage.decrypt(archive.read_bytes(), [key])


def rewritten(archive, home, change):
    """An unencrypted copy, with right checksums, whose members `change` has edited."""
    with zipfile.ZipFile(io.BytesIO(opened(archive, home))) as original:
        members = {name: original.read(name) for name in original.namelist()}
    change(members)
    with zipfile.ZipFile(archive.with_name("changed.zip"), "w") as copy:
        for name, content in members.items():
            copy.writestr(name, content)
    return archive.with_name("changed.zip")


def lose_the_people(members):
    members["tables/accounts.user.jsonl"] = b""


def test_a_backup_under_load_is_one_moment_and_replaces_data_only_when_asked(site, tmp_path):
    archive = tmp_path / "backup.zip"
    with site.serving("--no-worker"), site.doctor_at_work() as answers:
        saved_before = list(answers[201])
        site.command("backup", archive)
        assert "in use" in site.command("restore", archive, "--replace", succeeds=False)
    assert not answers[503]
    assert archive.stat().st_mode & 0o077 == 0

    assert "Add --replace" in site.command("restore", archive, succeeds=False)
    failing_late = rewritten(archive, site.home, lose_the_people)
    assert "Nothing was changed" in site.command("restore", failing_late, "--replace", succeeds=False)
    latest = site.run("inside:contents")
    assert latest["patients"] == sorted(answers[201])

    site.run("inside:withdraw_a_patient_a_role_a_person_and_the_hospital")
    assert "before-restore" in site.command("restore", archive, "--replace")
    restored = site.run("inside:contents")
    erased, *kept = saved_before
    assert set(kept) <= set(restored["patients"]) < set(latest["patients"]) - {erased}
    assert restored["entries"].items() <= latest["entries"].items()
    assert restored["registrations"] == len(restored["patients"]) + 1
    people = ["doctor@example.org", "site_admin@example.org"]
    assert site.run("inside:access") == {"people": people, "roles": 0, "tokens": 0, "hospitals": 0}
    assert (restored["documents"], restored["second_factors"]) == ([True], latest["second_factors"])


def test_an_installation_moves_to_postgresql_and_back_unchanged(embedded, postgres, tmp_path):
    moved = Installation(embedded.home, DATABASE_URL=postgres.new_database())
    with embedded.serving("--no-worker"):
        embedded.register()
        assert "still running" in moved.command("move-to-postgres", succeeds=False)
    erased = embedded.run("inside:erase_the_newest_patient")
    before = embedded.run("inside:digests")
    moved.command("move-to-postgres")
    assert not (embedded.home / "cardiomine.sqlite3").exists()

    elsewhere = Installation(tmp_path / "elsewhere", DATABASE_URL=moved.environment["DATABASE_URL"])
    assert "secret key is not the registry's" in elsewhere.command("worker", succeeds=False)
    moved.command("backup", tmp_path / "backup.zip")
    assert moved.run("inside:add_a_patient") > erased

    back = Installation(tmp_path / "back")
    back.command("restore", tmp_path / "backup.zip", "--key", embedded.home / "backup.key")
    assert back.run("inside:digests") == before
    assert back.run("inside:add_a_patient") > erased
    assert (back.home / "secret.key").read_text() == (embedded.home / "secret.key").read_text()


def test_a_backup_opens_elsewhere_only_with_the_key_that_the_operator_kept(embedded, tmp_path):
    archive, kept, wrong = tmp_path / "backup.zip", tmp_path / "kept", tmp_path / "wrong"
    assert "cardiomine backup-key" in embedded.completed("backup", archive).stderr
    assert not zipfile.is_zipfile(archive)
    kept.write_text(embedded.command("backup-key"))
    wrong.write_text(str(pyrage.x25519.Identity.generate()))
    assert "not the key" in embedded.command("backup-key", "--check", wrong, succeeds=False)
    own = embedded.home / "backup.key"
    assert "lost with the data folder" in embedded.command("backup-key", "--check", own, succeeds=False)
    assert own.stat().st_mode & 0o077 == 0
    embedded.completed("backup-key", "--check", "-", typed=kept.read_text())
    assert embedded.completed("backup", archive).stderr == ""

    elsewhere = Installation(tmp_path / "elsewhere")
    assert "--key FILE" in elsewhere.command("restore", archive, succeeds=False)
    assert "does not open it" in elsewhere.command("restore", archive, "--key", wrong, succeeds=False)
    elsewhere.command("restore", archive, "--key", kept)
    assert elsewhere.run("inside:contents") == embedded.run("inside:contents")
    assert (elsewhere.home / "backup.key").read_text() == kept.read_text()


@pytest.fixture
def home(settings, tmp_path_factory):
    settings.HOME = tmp_path_factory.mktemp("home")
    return settings.HOME


@pytest.fixture
def archive(transactional_db, cast, home, tmp_path):
    take_backup(tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def refusal_of(path):
    with pytest.raises(UserError) as refusal, checked_archive(path):
        pass
    return str(refusal.value)


def test_a_damaged_or_later_archive_is_refused(archive, home):
    plain, damaged = opened(archive, home), archive.with_name("damaged.zip")
    with zipfile.ZipFile(io.BytesIO(plain)) as members:
        inside = members.getinfo("tables/patients.variable.jsonl").header_offset + 500
    for whole in (archive.read_bytes(), plain):
        flipped = whole[:inside] + bytes([whole[inside] ^ 1]) + whole[inside + 1 :]
        for content in (b"", b"No archive", whole[:40], whole[: len(whole) // 2], whole[:-30], flipped):
            damaged.write_bytes(content)
            assert "damaged" in refusal_of(damaged)
    for member in (MANIFEST, "secret.key", "tables/patients.revision.jsonl"):
        assert "damaged" in refusal_of(rewritten(archive, home, lambda kept, name=member: kept.pop(name)))
    later = {MANIFEST: json.dumps({"format": 2, "program_version": "9.0"})}
    assert "later version of CardioMine (9.0)" in refusal_of(
        rewritten(archive, home, lambda kept: kept.update(later))
    )


def test_a_backup_overwrites_no_other_file_and_never_holds_nothing(transactional_db, request, tmp_path):
    with pytest.raises(UserError, match="nothing here to back up"):
        take_backup(tmp_path / "backup.zip")
    request.getfixturevalue("cast")
    (tmp_path / "notes").write_text("Mine")
    with pytest.raises(UserError, match="is not a backup"):
        take_backup(tmp_path / "notes")


def test_daily_backups_keep_the_newest(transactional_db, cast, home, tmp_path):
    check_copy(add_keys())
    for name in ("cardiomine-20200101-000000.zip", "cardiomine-20200102-000000.zip", "other.zip"):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 0))
    for _ in range(2):
        back_up_if_due(tmp_path, keep=2)
    yesterdays, todays, other = sorted(tmp_path.iterdir())
    assert (yesterdays.name, other.name) == ("cardiomine-20200102-000000.zip", "other.zip")
    assert is_encrypted(todays)
    assert BackupTaken.objects.count() == 1


def test_backups_under_a_key_with_no_copy_are_reported_and_displace_no_readable_one(
    archive, home, cast, client_of, caplog
):
    def is_reported():
        client = client_of(cast.site_admin)
        shown = {"backup-key" in client.get(path).text for path in ("/status/", "/first-run/")}
        return shown == {True} if len(shown) == 1 else None

    plain = archive.with_name("cardiomine-20200101-000000.zip")
    take_backup(plain, encrypt=False)
    assert zipfile.is_zipfile(plain)
    os.utime(plain, (0, 0))
    back_up_if_due(archive.parent, keep=1)
    assert plain.exists() and is_reported() and "backup-key" in caplog.text
    check_copy(stored_keys())
    assert is_reported() is False

    (home / "backup.key").unlink()
    take_backup(archive)
    assert is_reported()


def test_a_damaged_key_is_never_replaced_by_a_new_one(archive, home):
    (home / "backup.key").write_text("AGE-SECRET-KEY-1")
    with pytest.raises(UserError, match="damaged"):
        take_backup(archive)


@pytest.mark.parametrize("size", [10, 10**6])
def test_encrypting_onto_a_full_disk_fails(size):
    key = pyrage.x25519.Identity.generate()
    with (
        pytest.raises(OSError, match="No space"),
        Path("/dev/full").open("r+b", buffering=0) as full,
        encrypting(full, key) as stream,
    ):
        stream.write(bytes(size))
