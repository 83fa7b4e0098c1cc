"""The app's configuration, which adds the built-in variables to the catalogue after each migration."""

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class PatientsConfig(AppConfig):
    name = "patients"

    def ready(self) -> None:
        from patients.catalogue.seed import add_missing_variables

        post_migrate.connect(add_missing_variables, sender=self)
