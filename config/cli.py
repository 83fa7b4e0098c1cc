"""The `cardiomine` command. A subcommand is imported when it is named, and its work when it is called."""

import atexit
import gc
import sys
from pkgutil import resolve_name

import click

from core.errors import UserError
from core.priority import give_way

# Where each is in `config.commands`.
COMMANDS = {
    "analyse": "analyse:analyse",
    "audit": "audit:audit",
    "backup": "backups:backup",
    "backup-key": "backups:backup_key",
    "cohort": "cohort:cohort",
    "demo": "demo:demo",
    "export": "exporting:export_records",
    "import": "importing:import_files",
    "listen": "listen:listen",
    "mine": "mine:mine",
    "models": "risk_models:models",
    "move-to-postgres": "backups:move_to_postgres",
    "ontology": "ontology:ontology",
    "recover": "site_admin:recover",
    "reencrypt": "site_admin:reencrypt",
    "report": "report:report",
    "restore": "backups:restore",
    "review-notes": "review_notes:review_notes",
    "scheduler": "serve:scheduler",
    "score": "risk_models:score",
    "serve": "serve:serve",
    "setup": "site_admin:setup",
    "worker": "serve:worker",
}
# These can keep every core busy for minutes, beside a server that doctors are using.
BEHIND_PAGES = {"analyse", "backup", "export", "import", "review-notes", "score"}


class Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        # For an unknown name, Click suggests others from those that it has.
        for wanted in [name] if name in COMMANDS else COMMANDS:
            self.add_command(resolve_name(f"config.commands.{COMMANDS[wanted]}"), wanted)
        return super().get_command(context, name)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cardiomine")
def cardiomine() -> None:
    """A heart-attack registry that hospitals share. CARDIOMINE_HOME names the data folder."""


def _skip_last_collection() -> None:
    if "duckdb" not in sys.modules:  # It would report its objects as leaked.
        gc.freeze()


def main() -> None:
    # At Python's default of 700, looking for cycles takes a sixth of the time of start-up and of bulk work.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    try:
        if BEHIND_PAGES.intersection(sys.argv[1:2]):
            give_way()
        cardiomine(prog_name="cardiomine")
    except (UserError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
    except Exception as error:
        from django.core.exceptions import ImproperlyConfigured
        from django.db import Error as DatabaseError

        if not isinstance(error, DatabaseError | ImproperlyConfigured):
            raise
        raise SystemExit(f"Error: The database cannot be used: {error}") from None
