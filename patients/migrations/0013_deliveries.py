"""Adds the log of what senders have said, and moves the early cancellations into it."""

import json

import django.db.models.deletion
from django.db import migrations, models

CANCELLED = 3


def log_cancellations(apps, schema_editor):
    database = schema_editor.connection.alias
    deliveries = apps.get_model("patients", "Delivery").objects.using(database)
    for row in apps.get_model("patients", "Cancellation").objects.using(database).select_related("transfer"):
        removal = {name: getattr(row, name) for name in ("variable", "day", "time", "source_id")}
        statement = {
            "key": f"cancellation/{row.pk}",
            "status": CANCELLED,
            "entries": [removal | {"is_removal": True}],
        }
        deliveries.create(
            patient_id=row.patient_id, batch_id=row.transfer.batch_id, statements=json.dumps([statement])
        )
    if schema_editor.connection.vendor == "postgresql":  # Pending checks would block the next steps.
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


class Migration(migrations.Migration):
    dependencies = [("patients", "0012_short_visit_and_freed_keys")]

    operations = [
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "statements",
                    models.TextField(help_text="JSON, written by patients.exchange.messages.log."),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        help_text="Null if it changed no record.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="patients.batch",
                    ),
                ),
                (
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="patients.patient"
                    ),
                ),
            ],
        ),
        migrations.RunPython(log_cancellations),
        migrations.DeleteModel("Cancellation"),
        migrations.AlterField(
            "batch",
            "kind",
            models.CharField(
                choices=[
                    ("edit", "Edit"),
                    ("import", "Import"),
                    ("message", "Message"),
                    ("merge", "Merge"),
                    ("undo", "Undo"),
                    ("verification", "Verification"),
                    ("erasure", "Erasure"),
                ],
                max_length=20,
            ),
        ),
    ]
