"""Steps that other apps' migrations share, to move their files into chunks. Like those, it never changes."""

import zlib
from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from django.db import migrations

from core.storage import DatabaseFileField


def add_file_field(model: str) -> Any:
    return migrations.AddField(model, "content", DatabaseFileField(default="", upload_to=""), False)


def store(apps: Any, owner: Any, blocks: Iterable[bytes]) -> None:
    """Make the blocks the content of the one row in the queryset `owner`."""
    chunks, name, end = apps.get_model("core", "Chunk").objects, uuid4().hex, 0
    for block in blocks:
        end += len(block)
        chunks.create(file=name, end=end, packed=zlib.compress(block, 1))
    if not end:
        chunks.create(file=name, end=0, packed=zlib.compress(b""))
    owner.update(content=name)


def move_content(app: str, model: str) -> list[Any]:
    """The operations that turn a model's binary `content` into a stored file."""

    def move(apps: Any, schema_editor: Any) -> None:
        rows = apps.get_model(app, model).objects
        for pk in list(rows.values_list("pk", flat=True)):
            whole = bytes(rows.get(pk=pk).old_content)
            store(apps, rows.filter(pk=pk), (whole[at : at + 2**20] for at in range(0, len(whole), 2**20)))

    return [
        migrations.RenameField(model, "content", "old_content"),
        add_file_field(model),
        migrations.RunPython(move),
        migrations.RemoveField(model, "old_content"),
    ]
