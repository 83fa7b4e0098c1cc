"""The commands `backup`, `backup-key`, `restore` and `move-to-postgres`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from config.commands.base import load_django, open_database
from config.data_folder import EMBEDDED_DATABASE, data_folder
from core.errors import UserError

if TYPE_CHECKING:
    from operations.backups.encryption import Key

KEY_SOURCE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
unencrypted_option = click.option(
    "--unencrypted", is_flag=True, help="Write a plain ZIP file, for a backup system that encrypts it."
)


def _keys_in(source: Path) -> "list[Key]":
    from operations.backups.encryption import read_keys

    if str(source) != "-":
        return read_keys(source.read_text("utf-8-sig", errors="replace"), str(source))
    typed = click.prompt("Backup key", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read()
    return read_keys(typed, "What you gave")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, writable=True, path_type=Path))
@unencrypted_option
def backup(file: Path, unencrypted: bool) -> None:
    """Write the database, documents and secret key to one encrypted archive. The server can stay up."""
    open_database()
    from operations.backups.create import take_backup
    from operations.backups.encryption import KEEP_THE_KEY, is_key_unkept

    rows = sum(table["rows"] for table in take_backup(file, encrypt=not unencrypted).tables.values())
    if unencrypted:
        click.echo(
            f"Wrote {rows:,} rows to {file}. It shows patients' data and the secret key: keep it safe."
        )
    else:
        click.echo(f"Wrote {rows:,} rows to {file}, encrypted with the backup key.")
    if is_key_unkept():
        click.echo(f"Warning: {KEEP_THE_KEY}", err=True)


@click.command("backup-key")
@click.option("--check", "copy", type=KEY_SOURCE, help="Check your copy: a file, or - to paste it.")
def backup_key(copy: Path | None) -> None:
    """Show the key that opens backups, or check your copy of it."""
    open_database()
    from operations.backups.encryption import add_keys, check_copy

    if copy is None:
        click.echo("\n".join(map(str, add_keys())))
        click.echo(
            "Keep this away from this machine and from its backups, such as in a password manager. "
            "Then run `cardiomine backup-key --check -`, and paste it from there.",
            err=True,
        )
    elif str(copy) != "-" and copy.resolve().is_relative_to(data_folder()):
        raise UserError("That file would be lost with the data folder. Check a copy that is kept elsewhere.")
    else:
        check_copy(_keys_in(copy))
        click.echo("Your copy opens this installation's backups.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Overwrite this installation's data, after backing it up.")
@click.option("--key", type=KEY_SOURCE, help="Another installation's backup key: a file, or - to paste it.")
def restore(file: Path, replace: bool, key: Path | None) -> None:
    """Check a backup, and load it into this installation."""
    load_django()
    from operations.backups.restore import restore_backup

    manifest, replaced = restore_backup(file, replace=replace, backup_keys=_keys_in(key) if key else ())
    if replaced:
        click.echo(f"The data that was here is in {replaced}. Delete it once all is well.")
    click.echo(f"Restored the registry as it was at {manifest.taken_at}.")


@click.command("move-to-postgres")
def move_to_postgres() -> None:
    """Copy the embedded database into the empty one that DATABASE_URL names."""
    embedded = data_folder() / EMBEDDED_DATABASE
    if not os.environ.get("DATABASE_URL", "").startswith("postgres"):
        raise UserError("Set DATABASE_URL to the PostgreSQL database to move to.")
    if not embedded.exists():
        raise UserError(f"There is no {embedded}. Set CARDIOMINE_HOME to the installation's folder.")
    open_database()
    from operations.backups.restore import move_from_sqlite

    old = move_from_sqlite(embedded)
    click.echo(f"Moved. Keep DATABASE_URL set from now on. The old file is {old}, until the first erasure.")
