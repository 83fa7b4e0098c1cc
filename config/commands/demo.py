"""The command `demo`."""

import json
import os
from pathlib import Path

import click

from config.commands.base import open_database
from config.data_folder import DEMO_MARK, EMBEDDED_DATABASE, SERVE_MARK, data_folder
from core.errors import UserError
from operations import processes

ACCOUNTS_FILE = "demo-accounts.json"


@click.command()
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option(
    "--patients",
    default=4500,
    show_default=True,
    type=click.IntRange(1, 1_000_000),
    help="How many to make up, on the first start.",
)
def demo(port: int, patients: int) -> None:
    """Run CardioMine on this machine, with synthetic hospitals and patients."""
    home = _claim_folder()
    open_database()
    server = processes.web_server("127.0.0.1", port)
    accounts = _accounts(home / ACCOUNTS_FILE, patients)
    with processes.workers():
        click.echo(f"\nCardioMine is at http://127.0.0.1:{server.effective_port}/\n")
        for account in accounts:
            role, place = account["role"].replace("_", " "), account["hospital"] or ""
            click.echo(f"  {role:<15} {account['email']:<32} {account['password']}  {place}".rstrip())
        click.echo("\nSign in as any of them, the doctor first. Each is offered a short tour.")
        click.echo(f"The data is synthetic, and kept in {home}. Press Ctrl+C to stop.")
        server.run()


def _claim_folder() -> Path:
    home = data_folder("cardiomine-demo")
    holds_other_data = (home / EMBEDDED_DATABASE).exists() and not (home / DEMO_MARK).exists()
    if (home / SERVE_MARK).exists() or holds_other_data:
        raise UserError(f"{home} holds a real installation. Set CARDIOMINE_HOME to another folder.")
    (home / DEMO_MARK).touch()
    os.environ["CARDIOMINE_HOME"] = str(home)
    # Synthetic patients stay in this folder, whatever services the shell names.
    for service in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):
        os.environ.pop(service, None)
    return home


def _accounts(file: Path, patients: int) -> list[dict[str, str]]:
    from accounts.models import User
    from demo.registry import create_registry

    if not User.objects.filter(is_site_admin=True).exists():
        accounts = create_registry(patients, lambda step: click.echo(step, err=True))
        file.touch(mode=0o600)
        file.write_text(json.dumps(accounts, indent=2))
    return json.loads(file.read_text())
