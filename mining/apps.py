from django.apps import AppConfig
from django.db.models.signals import post_migrate


class MiningConfig(AppConfig):
    name = "mining"

    def ready(self) -> None:
        import mining.analyses.phrases  # noqa: F401 - a stored result is read in their words
        import patients.warehouse.findings  # noqa: F401 - and in these
        from mining.prediction.starters import add_starters

        post_migrate.connect(add_starters, sender=self)
