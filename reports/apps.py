from django.apps import AppConfig


class ReportsConfig(AppConfig):
    name = "reports"

    def ready(self) -> None:
        from mining.analyses.series.subjects import register
        from reports.audit.subjects import AUDIT_SUBJECTS

        register(*AUDIT_SUBJECTS)
