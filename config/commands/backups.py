"""The commands `backup`, `restore` and `move-to-postgres`."""

import os
from pathlib import Path

import click

from config.commands.base import load_django, open_database
from config.data_folder import EMBEDDED_DATABASE, data_folder
from core.errors import UserError


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, writable=True, path_type=Path))
def backup(file: Path) -> None:
    """Write the database, documents and keys to one archive. The server can stay up."""
    open_database()
    from operations.backups.create import take_backup

    rows = sum(table["rows"] for table in take_backup(file).tables.values())
    click.echo(f"Wrote {rows:,} rows to {file}. It holds patients' data and the secret key: keep it safe.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Overwrite this installation's data, after backing it up.")
def restore(file: Path, replace: bool) -> None:
    """Check a backup, and load it into this installation."""
    load_django()
    from operations.backups.restore import restore_backup

    manifest, replaced = restore_backup(file, replace=replace)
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
