"""Imports keep the names of their files, and three measurements gain LOINC codes."""

from django.db import migrations, models
from django.utils import timezone

LOINC = {"glucose": ["14749-6", "1558-6"], "hba1c": ["17856-6"], "hs_troponin_t": ["6598-7"]}


def add_codes(apps, schema_editor):
    """A code that a site admin has given to a variable stays with that one."""
    variables = apps.get_model("patients", "Variable").objects.using(schema_editor.connection.alias)
    taken = {code for variable in variables.all() for code in variable.codes.get("loinc", [])}
    for variable in variables.filter(key__in=LOINC):
        loinc = variable.codes.get("loinc", []) + [code for code in LOINC[variable.key] if code not in taken]
        variables.filter(pk=variable.pk).update(
            codes=variable.codes | {"loinc": loinc}, changed_at=timezone.now()
        )


class Migration(migrations.Migration):
    dependencies = [
        ("patients", "0013_deliveries"),
    ]

    operations = [
        migrations.AddField(
            model_name="transfer",
            name="file_names",
            field=models.JSONField(default=list, help_text="They outlive the files, but not an erasure."),
        ),
        migrations.RunPython(add_codes, migrations.RunPython.noop),
    ]
