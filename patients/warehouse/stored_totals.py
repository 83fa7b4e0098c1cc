"""The files that hold running totals. Like snapshots they are a cache, so a damaged one counts as missing."""

import hashlib
import json
import os
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import pyarrow as pa

MOST_FILES, MOST_BYTES = 1000, 500 * 2**20  # Of one hospital.
# The packages whose code decides what a query finds.
_SOURCES = ("patients", "mining/algorithms/bayes", "mining/prediction", "reports")

# Each hospital's id, version, and the time of that version, which tells this database from a restored one.
Stamps = list[tuple[int, int, str]]


class Stored(NamedTuple):
    stamps: Stamps
    table: pa.Table


@cache
def _program() -> int:
    """Changes with an upgrade, which may count differently."""
    root = Path(__file__).parents[2]
    files = sorted(file for package in _SOURCES for file in (root / package).rglob("*.py"))
    return zlib.crc32(b"".join(file.read_bytes() for file in files))


def file_name(about: str) -> str:
    return hashlib.sha256(f"{_program()} {about}".encode()).hexdigest()[:32]


def read(file: Path) -> Stored | None:
    try:
        content = memoryview(file.read_bytes())
    except OSError:
        return None
    if content[-4:] != zlib.crc32(content[:-4]).to_bytes(4):
        return None
    table = pa.ipc.open_stream(content[:-4]).read_all()
    stamps = [tuple(stamp) for stamp in json.loads(table.schema.metadata[b"stamps"])]
    return Stored(stamps, table.replace_schema_metadata())


def write(file: Path, stored: Stored) -> None:
    table = stored.table.replace_schema_metadata({"stamps": json.dumps(stored.stamps)})
    stream, draft = pa.BufferOutputStream(), file.with_name(uuid4().hex)
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    content = stream.getvalue()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as out:
            out.writelines([content, zlib.crc32(content).to_bytes(4)])
        draft.replace(file)
    except OSError:  # On a full disk, show the figures all the same.
        with suppress(OSError):
            draft.unlink()


def prune(folder: Path) -> None:
    """Removes those that were updated longest ago, down to the limits."""
    with suppress(FileNotFoundError):  # Another process is removing files too.
        files, size = sorted(os.scandir(folder), key=lambda file: -file.stat().st_mtime), 0
        for place, file in enumerate(files):
            size += file.stat().st_size
            if place >= MOST_FILES or size > MOST_BYTES:
                Path(file).unlink()
