"""Gives every stored value its encounter, its item and its source.

A day's values become one encounter, whose id is that day, so the ids that the API has given out stay valid.
"""

from django.db import migrations, models
from django.db.models import Case, CharField, F, Q, Value, When
from django.db.models.functions import Cast, Coalesce, Concat

ONCE_PER_PATIENT = [
    *("record_number", "family_name", "given_name", "sex", "doctor", "birth_date", "death_date"),
    *("death_cause", "death_code", "last_known_alive", "followed_for_heart_attack", "deleted", "merged_into"),
]


def place_revisions(apps, schema_editor):
    database = schema_editor.connection.alias
    revisions = apps.get_model("patients", "Revision").objects.using(database)
    imports = apps.get_model("patients", "Batch").objects.using(database).filter(kind="import")
    is_once = Q(variable__in=ONCE_PER_PATIENT)
    revisions.update(
        encounter=Case(
            When(is_once, then=Value("")), default=Coalesce(Cast("day", CharField()), Value("None"))
        ),
        item=Case(
            When(is_once | Q(time="", source_id=""), then=Value("")),
            default=Concat(F("time"), Value("|"), F("source_id")),
        ),
        source=Case(When(batch__in=imports, then=Value("import")), default=Value("form")),
    )
    # A stay that ended in death now counts as a death, so these patients' rows in lists are written again.
    died = revisions.filter(variable="discharge_status", text="died").values("patient_id")
    apps.get_model("patients", "Change").objects.using(database).filter(patient_id__in=died).update(
        is_listed=False
    )


class Migration(migrations.Migration):
    dependencies = [("patients", "0007_stored_files")]

    operations = [
        migrations.AddField("revision", "encounter", models.CharField(blank=True, default="", max_length=40)),
        migrations.AddField("revision", "item", models.CharField(blank=True, default="", max_length=240)),
        migrations.AddField("revision", "has_own_date", models.BooleanField(default=False)),
        migrations.AddField("revision", "source", models.CharField(blank=True, default="", max_length=10)),
        migrations.AlterField(
            "variable",
            "kind",
            models.CharField(
                choices=[
                    ("number", "Number"),
                    ("yes_no", "Yes or no"),
                    ("choice", "Choice"),
                    ("text", "Text"),
                    ("time", "Date and time"),
                    ("group", "Group"),
                ],
                max_length=10,
            ),
        ),
        migrations.RunPython(place_revisions),
    ]
