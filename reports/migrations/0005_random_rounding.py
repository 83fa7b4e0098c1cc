import json
import zlib

from django.db import migrations, models


def forget_second_cells(apps, schema_editor):
    """The next release repeats what the last one showed, but hides its zeros, and is free to show the
    larger counts that format 1 hid to cover small ones. What readers see of stored releases is untouched."""
    releases = apps.get_model("reports", "Release").objects.using(schema_editor.connection.alias)
    for pk, memory in list(releases.values_list("pk", "memory")):
        if not memory:
            continue
        tables = json.loads(zlib.decompress(memory))
        for rows in tables.values():
            for row in rows:
                row[1] = {
                    measure: [value or None, patients, *rest]
                    for measure, (value, patients, *rest) in row[1].items()
                    if value is not None or patients <= 10
                }
        releases.filter(pk=pk).update(memory=zlib.compress(json.dumps(tables).encode()))


class Migration(migrations.Migration):
    dependencies = [("reports", "0004_stored_files")]

    operations = [
        migrations.AddField(
            "release",
            "case_mix",
            models.JSONField(default=dict, help_text="The model of expected deaths. It is never shown."),
        ),
        migrations.AlterField(
            "release", "format", models.PositiveSmallIntegerField(default=1, help_text="Of the fields below.")
        ),
        migrations.RunPython(forget_second_cells, migrations.RunPython.noop),
    ]
