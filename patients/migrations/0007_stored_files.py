import zlib
from typing import Any

from django.db import migrations

from core.migrations._files import add_file_field, store


def move_chunks(apps: Any, schema_editor: Any) -> None:
    files, chunks = (apps.get_model("patients", model).objects for model in ("StoredFile", "Chunk"))
    for file_id in list(files.values_list("pk", flat=True)):
        ids = list(chunks.filter(file_id=file_id).order_by("pk").values_list("pk", flat=True))
        store(apps, files.filter(pk=file_id), (zlib.decompress(chunks.get(pk=pk).packed) for pk in ids))


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial"), ("patients", "0006_cancellations")]

    operations = [
        add_file_field("storedfile"),
        migrations.RunPython(move_chunks),
        migrations.DeleteModel("Chunk"),
    ]
