"""Reads notes from a file of JSON lines, and gives a line of findings for each."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from core.csv_files import UnreadableFile, encoding_of, read_lines
from core.errors import UserError
from patients.notes.findings import Finding
from patients.notes.reader import read_findings

_SHAPE = 'Each line is one object, such as {"id": 1, "text": "No chest pain."}.'
_WHERE_GIVEN = ("comparator", "upper", "answer", "drug", "date", "clock", "moment")


def findings_by_line(path: Path) -> Iterator[str]:
    """Blank lines are skipped. A line that cannot be read stops the work, and is named."""
    number = 0
    try:
        for number, line in enumerate(read_lines(path, _encoding(path)), 1):  # noqa: B007
            if line.strip():
                yield json.dumps(_read(line)) + "\n"
    except UnreadableFile as refusal:
        raise UserError(f"Cannot read {path}: {refusal}") from None
    except UserError as refusal:
        raise UserError(f"{path}, line {number}: {refusal}") from None


def as_json(finding: Finding) -> dict[str, Any]:
    value = finding.value
    return {
        "variable": finding.variable,
        "value": int(value) if value is not None and value.is_integer() else value,
        "unit": finding.unit or None,
        "status": finding.status,
        "start": finding.start,
        "end": finding.end,
        **{name: getattr(finding, name) for name in _WHERE_GIVEN if getattr(finding, name)},
    }


def _encoding(path: Path) -> str:
    """A pipe can be read only once, so its encoding is not looked for."""
    try:
        return encoding_of(path) if path.is_file() and path.stat().st_size else "utf-8"
    except UnreadableFile:
        raise UnreadableFile(f"It is not text. {_SHAPE}") from None


def _read(line: str) -> dict[str, Any]:
    try:
        note = json.loads(line)
    except (ValueError, RecursionError):
        raise UserError(f"It is not JSON. {_SHAPE}") from None
    if not isinstance(note, dict) or "id" not in note or not isinstance(note.get("text"), str):
        raise UserError(f'It needs an "id", and a "text" in quotes. {_SHAPE}')
    terms = note.get("terms") or []
    if not isinstance(terms, list) or not all(isinstance(term, str) for term in terms):
        raise UserError('"terms" is a list of phrases, such as ["ankle swelling"].')
    return {
        "id": note["id"],
        "findings": [as_json(each) for each in read_findings(note["text"], terms=terms)],
    }
