"""Adds the index behind Today. The hourly tidying fills it for the patients marked here."""

from datetime import date

import django.db.models.deletion
from django.db import migrations, models

DAYS_LISTED = 430


def list_recent_admissions_again(apps, schema_editor):
    database, since = schema_editor.connection.alias, (date.today() - date(1970, 1, 1)).days - DAYS_LISTED
    revisions = apps.get_model("patients", "Revision").objects.using(database)
    is_admitted = models.Q(variable__in=["heart_attack", "arrived_at"]) | models.Q(
        variable="visit", text="admission"
    )
    recent = revisions.filter(is_admitted, day__gte=since).exclude(text="no").values("patient_id")
    apps.get_model("patients", "Change").objects.using(database).filter(patient_id__in=recent).update(
        is_listed=False
    )


class Migration(migrations.Migration):
    dependencies = [
        ("patients", "0015_more_codes"),
    ]

    operations = [
        migrations.CreateModel(
            name="Reminder",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hospital_id", models.BigIntegerField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("in_hospital", "In Hospital"),
                            ("medicines", "Medicines"),
                            ("incomplete", "Incomplete"),
                            ("follow_up", "Follow Up"),
                        ],
                        max_length=12,
                    ),
                ),
                ("encounter", models.CharField(max_length=40)),
                ("first_day", models.IntegerField()),
                ("last_day", models.IntegerField()),
                (
                    "lacks",
                    models.TextField(
                        blank=True, help_text="The keys of blank values or of a follow-up, each as <key>."
                    ),
                ),
                (
                    "patient",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="patients.patient",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["hospital_id", "kind", "last_day"], name="reminder_not_lapsed")
                ],
            },
        ),
        migrations.RunPython(list_recent_admissions_again, migrations.RunPython.noop),
    ]
