"""Django's `migrate`, with a head start for an empty database."""

from typing import Any

from django.core.management.commands import migrate

from operations.stored_tables import start_from_stored_tables


class Command(migrate.Command):
    def handle(self, *arguments: Any, **options: Any) -> None:
        if not any(options[name] for name in ("app_label", "plan", "check_unapplied", "fake", "prune")):
            start_from_stored_tables()
        super().handle(*arguments, **options)
