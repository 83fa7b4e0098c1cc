"""A job's kind becomes a name. It was the dotted path of a function, which ended in that name."""

from typing import Any

from django.db import migrations


def name_kinds(apps: Any, schema_editor: Any) -> None:
    jobs = apps.get_model("jobs", "Job").objects
    for path in set(jobs.values_list("kind", flat=True)):
        jobs.filter(kind=path).update(kind=path.rpartition(".")[2])


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_shard_heartbeat")]

    operations = [migrations.RunPython(name_kinds)]
