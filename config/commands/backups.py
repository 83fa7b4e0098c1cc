import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from config.commands.base import load_django, open_database
from config.home import data_folder
from jobs.errors import UserError


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, writable=True, path_type=Path))
def backup(file: Path) -> None:
    """Write the database, documents and keys to one archive. The server can stay up."""
    open_database()
    from operations.backups.taking import take_backup

    rows = sum(table["rows"] for table in take_backup(file).tables.values())
    click.echo(f"Wrote {rows:,} rows to {file}. It holds patients' data and the secret key: keep it safe.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Overwrite this installation's data, after backing it up.")
def restore(file: Path, replace: bool) -> None:
    """Check a backup, and load it into this installation."""
    _restore(file, replace=replace)


@click.command("move-to-postgres")
def move_to_postgres() -> None:
    """Copy the embedded database into the empty one that DATABASE_URL names."""
    home = data_folder()
    if not os.environ.get("DATABASE_URL", "").startswith("postgres"):
        raise UserError("Set DATABASE_URL to the PostgreSQL database to move to.")
    if not (home / "cardiomine.sqlite3").exists():
        raise UserError(f"{home} has no embedded database. Set CARDIOMINE_HOME to the installation's folder.")
    if _is_in_use(home / "cardiomine.sqlite3"):
        raise UserError(
            "CardioMine is still running here, and later saves would be left behind. Stop it first."
        )
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        archive = Path(scratch, "move.zip")
        command = [sys.executable, "-P", "-m", "config", "backup", str(archive)]
        if subprocess.run(
            command, env=os.environ | {"DATABASE_URL": ""}, stdout=subprocess.DEVNULL
        ).returncode:
            raise SystemExit(1)
        _restore(archive, replace=False)
    click.echo(f"Keep DATABASE_URL set from now on. Once all is well, delete {home / 'cardiomine.sqlite3'}.")


def _is_in_use(database: Path) -> bool:
    import sqlite3
    from contextlib import closing

    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA schema_version")
    # SQLite removes this file when the last process closes the database.
    return Path(f"{database}-wal").exists()


def _restore(file: Path, *, replace: bool) -> None:
    load_django()
    from operations.backups.restoring import restore_backup

    manifest, replaced = restore_backup(file, replace=replace)
    if replaced:
        click.echo(f"The data that was here is in {replaced}.")
    click.echo(f"Restored the registry as it was at {manifest.taken_at}.")
