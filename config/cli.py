"""The `cardiomine` command. Its subcommands import their work when called, so that help is instant."""

import gc

import click

from config.commands.analyse import analyse
from config.commands.audit import audit
from config.commands.backups import backup, backup_key, move_to_postgres, restore
from config.commands.cohort import cohort
from config.commands.demo import demo
from config.commands.exporting import export_records
from config.commands.importing import import_files
from config.commands.listen import listen
from config.commands.mine import mine
from config.commands.ontology import ontology
from config.commands.report import report
from config.commands.review_notes import review_notes
from config.commands.risk_models import models, score
from config.commands.serve import scheduler, serve, worker
from config.commands.site_admin import recover, reencrypt, setup
from core.errors import UserError


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cardiomine")
def cardiomine() -> None:
    """A heart-attack registry that hospitals share. CARDIOMINE_HOME names the data folder."""


cardiomine.add_command(demo)
cardiomine.add_command(setup)
cardiomine.add_command(recover)
cardiomine.add_command(reencrypt)
cardiomine.add_command(serve)
cardiomine.add_command(worker)
cardiomine.add_command(scheduler)
cardiomine.add_command(cohort)
cardiomine.add_command(analyse)
cardiomine.add_command(models)
cardiomine.add_command(score)
cardiomine.add_command(import_files)
cardiomine.add_command(listen)
cardiomine.add_command(review_notes)
cardiomine.add_command(report)
cardiomine.add_command(audit)
cardiomine.add_command(export_records)
cardiomine.add_command(mine)
cardiomine.add_command(ontology)
cardiomine.add_command(backup)
cardiomine.add_command(backup_key)
cardiomine.add_command(restore)
cardiomine.add_command(move_to_postgres)


def main() -> None:
    # At Python's default of 700, looking for cycles takes a sixth of the time of start-up and of bulk work.
    gc.set_threshold(50_000)
    try:
        cardiomine(prog_name="cardiomine")
    except (UserError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
    except Exception as error:
        from django.core.exceptions import ImproperlyConfigured
        from django.db import Error as DatabaseError

        if not isinstance(error, DatabaseError | ImproperlyConfigured):
            raise
        raise SystemExit(f"Error: The database cannot be used: {error}") from None
