"""Work lists say how old the data behind each risk is."""

from typing import Any

from django.db import migrations, models


def date_by_visit(apps: Any, schema_editor: Any) -> None:
    apps.get_model("mining", "WorkListEntry").objects.update(data_day=models.F("day"))


class Migration(migrations.Migration):
    dependencies = [
        ("mining", "0009_rival_codes"),
    ]

    operations = [
        migrations.AddField(
            model_name="worklist",
            name="stale",
            field=models.IntegerField(default=0, help_text="Those of the scored whose data is old."),
        ),
        migrations.AddField(
            model_name="worklistentry",
            name="data_day",
            field=models.IntegerField(help_text="The day of the newest data behind the risk.", null=True),
        ),
        migrations.AddField(
            model_name="worklistentry",
            name="is_stale",
            field=models.BooleanField(default=False),
        ),
        migrations.RunPython(date_by_visit, migrations.RunPython.noop),
    ]
