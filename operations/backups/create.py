"""Takes a consistent backup while doctors go on working, on request or once a day."""

import json
import logging
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from django.utils import timezone

from accounts.keys import check_secret_key
from accounts.models import User
from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import Hospital
from operations.backups.archive import FORMAT, MANIFEST, SECRET_KEY, Manifest, Table, last_id, member_of
from operations.backups.durable import replacing
from operations.backups.encryption import Key, current_key, encrypting, is_encrypted, is_key_unkept
from operations.backups.rows import lines_of
from operations.models import BackupTaken

# Made again by migrating, or of no use after a restore.
_NOT_KEPT_APPS = {"auth", "contenttypes", "sessions"}
_NOT_KEPT = {
    "accounts.signin",
    "jobs.worker",
    "jobs.sharedsearch",
    "jobs.shard",
    "operations.rememberedanswer",
}
EVERY = timedelta(days=1)
logger = logging.getLogger(__name__)


def holds_data() -> bool:
    return User.objects.exists() or Hospital.objects.exists()


def take_backup(path: Path, *, encrypt: bool = True) -> Manifest:
    if not holds_data():
        raise UserError("There is nothing here to back up. Check CARDIOMINE_HOME and DATABASE_URL.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent}. Create it first.")
    if path.exists() and path.stat().st_size and not (is_encrypted(path) or zipfile.is_zipfile(path)):
        raise UserError(f"{path} exists, and is not a backup. Choose another name.")
    check_secret_key()
    key = current_key() if encrypt else None
    manifest = write_archive(path, key)
    BackupTaken.objects.create(size=path.stat().st_size, public_key=str(key.to_public()) if key else "")
    audit(Gate.operator(), "backup.taken")
    return manifest


def write_archive(path: Path, key: Key | None) -> Manifest:
    """An earlier file of this name stays until the new one is whole, and on the disk."""
    with (
        replacing(path) as file,
        encrypting(file, key) if key else nullcontext(file) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        _one_moment(),
    ):
        return _write_members(archive)


def _write_members(archive: zipfile.ZipFile) -> Manifest:
    taken_at = timezone.now().isoformat(timespec="seconds")
    migrations = sorted(map(list, MigrationRecorder(connection).applied_migrations()))
    tables = {model._meta.label_lower: _write_table(archive, model) for model in _kept_models()}
    manifest = Manifest(FORMAT, version("cardiomine"), taken_at, settings.IS_DEMO, migrations, tables)
    archive.writestr(SECRET_KEY, "\n".join([settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]))
    archive.writestr(MANIFEST, json.dumps(asdict(manifest), indent=1))
    return manifest


def _kept_models() -> list[type[Model]]:
    return [
        model
        for model in apps.get_models(include_auto_created=True)
        if not model._meta.proxy
        and model._meta.app_label not in _NOT_KEPT_APPS
        and model._meta.label_lower not in _NOT_KEPT
    ]


@contextmanager
def _one_moment() -> Iterator[None]:
    """Every read sees the same instant, and no writer waits."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                yield
        else:
            cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock.
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")


def _write_table(archive: zipfile.ZipFile, model: type[Model]) -> Table:
    columns, count = [field.attname for field in model._meta.local_concrete_fields], 0
    with (
        archive.open(member_of(model._meta.label_lower), "w", force_zip64=True) as member,
        closing(lines_of(model)) as blocks,  # After a fault, a COPY has to end before the rollback.
    ):
        for lines in blocks:
            member.write(lines)
            count += lines.count(b"\n")
    return Table(columns=columns, rows=count, last_id=last_id(model))


def back_up_if_due(folder: Path, keep: int, *, encrypt: bool = True) -> None:
    """Old archives go only once a new one is whole."""
    now = timezone.now()
    earlier = sorted(folder.glob("cardiomine-????????-??????.zip"))
    if not holds_data() or (earlier and earlier[-1].stat().st_mtime > (now - EVERY).timestamp()):
        return
    for cut_short in folder.glob("cardiomine-????????-??????.zip.unfinished"):
        cut_short.unlink()
    take_backup(folder / f"cardiomine-{now:%Y%m%d-%H%M%S}.zip", encrypt=encrypt)
    surplus = earlier[::-1][keep - 1 :]
    if is_key_unkept():
        logger.error("No copy of the backup key has been checked. Run `cardiomine backup-key`.")
        # These may be the last ones that the operator can open.
        surplus = list(filter(is_encrypted, surplus))
    for old in surplus:
        old.unlink()
