"""A saved report is monthly, quarterly or neither, and has readers."""

from django.conf import settings
from django.db import migrations, models


def keep_monthly_reports(apps, schema_editor):
    saved = apps.get_model("reports", "SavedReport").objects.using(schema_editor.connection.alias)
    saved.filter(is_monthly=True).update(frequency="monthly")


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0005_random_rounding"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            "savedreport",
            "frequency",
            models.CharField(
                blank=True,
                choices=[("", "On request"), ("monthly", "Every month"), ("quarterly", "Every quarter")],
                default="",
                max_length=10,
            ),
        ),
        migrations.RunPython(keep_monthly_reports),
        migrations.RemoveField("savedreport", "is_monthly"),
        migrations.RenameField("savedreport", "last_month", "last_period"),
        migrations.AlterField(
            "savedreport",
            "last_period",
            models.DateField(
                null=True, help_text="The start of the period in which files were last ordered."
            ),
        ),
        migrations.AddField(
            "savedreport",
            "readers",
            models.ManyToManyField(blank=True, related_name="+", to=settings.AUTH_USER_MODEL),
        ),
    ]
