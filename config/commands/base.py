"""What the commands that use the database share."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from core.errors import UserError
from mining.algorithms.machine_code import COMPILING_WATCHERS

if TYPE_CHECKING:
    from hospitals.models import Hospital
    from jobs.run import Run
    from patients.models import SavedCohort
    from patients.warehouse.cohorts import Cohort

json_option = click.option("--json", "as_json", is_flag=True, help="Write one JSON document.")
hospital_option = click.option("--hospital", metavar="NAME", help="One hospital. The default is all of them.")


def load_django() -> None:
    import django

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    django.setup()


def open_database(*, may_be_new_release: bool = False) -> None:
    """Load Django, and create or migrate the database if it needs that."""
    load_django()
    from operations.backups.journal import finish_restore
    from operations.database import check_encoding, migrate, schema_lock

    with schema_lock():
        check_encoding()
        finish_restore()
        migrate(even_if_current=may_be_new_release)


def hospital_named(name: str) -> "Hospital":
    from hospitals.models import Hospital

    hospitals = list(Hospital.objects.all())
    for hospital in hospitals:
        if name.strip().casefold() in (hospital.name.casefold(), hospital.registration_id.casefold()):
            return hospital
    known = ", ".join(hospital.name for hospital in hospitals) or "none yet"
    raise UserError(f'No hospital is named "{name}". Registered hospitals: {known}.')


def saved_cohort_named(name: str, hospital: "Hospital | None") -> "SavedCohort":
    """A hospital's own or, with none, the site admins'."""
    from patients.models import SavedCohort

    saved = SavedCohort.objects.filter(hospital=hospital, verified_only=hospital is None).in_use()
    if found := saved.named(name):
        return found
    known = ", ".join(cohort.name for cohort in saved) or "none yet"
    raise UserError(f'There is no saved cohort named "{name}". Saved cohorts: {known}.')


def cohort_named(name: str | None, hospital: "Hospital | None") -> "Cohort":
    """A saved cohort or, with no name, every patient."""
    from patients.warehouse.cohorts import Cohort

    return Cohort.from_json(saved_cohort_named(name, hospital).filters if name else {})


def print_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False))


@contextmanager
def _explaining_the_compiler() -> Iterator[None]:
    @cache
    def explain() -> None:
        print("Compiling for this machine, which takes some seconds and is done only once.", file=sys.stderr)

    COMPILING_WATCHERS.append(explain)
    try:
        yield
    finally:
        COMPILING_WATCHERS.remove(explain)


@contextmanager
def terminal_bar(title: str) -> Iterator[Callable[..., None]]:
    """Gives the function that moves a bar to a share from 0 to 1. Only a terminal shows the bar."""
    if not sys.stderr.isatty():
        with _explaining_the_compiler():
            yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with _explaining_the_compiler(), Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1)
        yield lambda share, stage=title: bar.update(task, completed=share, description=stage)


@contextmanager
def progress_bar() -> Iterator["Callable[[Run], None]"]:
    """Gives the `watch` of a job that runs in this process."""
    with terminal_bar("Starting") as move:
        yield lambda run: move(run.fraction, run.stage)
