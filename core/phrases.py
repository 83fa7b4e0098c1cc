"""Words that are stored as a code with its values, and worded again whenever they are read.

>>> cut_short = phrase("example", "These are the first {kept:,}.")
>>> to_codes({"notes": [cut_short(kept=1500)]})
{'notes': [{'$phrase': 'example', 'values': {'kept': 1500}}]}
>>> from_codes(to_codes(cut_short(kept=1500)))
'These are the first 1,500.'

A template may be reworded freely. Its code and the names of its values are stored, so they must stay.
"""

from collections.abc import Callable
from typing import Any

from django.db import models

_TEMPLATES: dict[str, str] = {}


class Phrase(str):
    """Text that remembers its code. Whatever is made from it, such as a slice, is plain text."""

    code: str
    values: dict[str, Any]


def phrase(code: str, template: str) -> Callable[..., Phrase]:
    """Declares a phrase. The function that it returns takes the template's values by name."""
    _TEMPLATES[code] = template
    return lambda **values: _worded(code, values)


def _worded(code: str, values: dict[str, Any]) -> Phrase:
    worded = Phrase(_TEMPLATES[code].format_map(values))
    worded.code, worded.values = code, values
    return worded


def to_codes(data: Any) -> Any:
    if isinstance(data, Phrase):
        return {"$phrase": data.code, "values": to_codes(data.values)}
    if isinstance(data, dict):
        if any(isinstance(key, Phrase) for key in data):
            return {"$pairs": to_codes(list(data.items()))}
        return {key: to_codes(value) for key, value in data.items()}
    return [to_codes(each) for each in data] if isinstance(data, list | tuple) else data


def from_codes(data: Any) -> Any:
    if not isinstance(data, dict):
        return [from_codes(each) for each in data] if isinstance(data, list) else data
    # A document's own labels can be any keys, but their values are text.
    if isinstance(data.get("$pairs"), list):
        return dict(from_codes(data["$pairs"]))
    if "$phrase" in data and isinstance(data.get("values"), dict):
        return _worded(data["$phrase"], from_codes(data["values"]))
    return {key: from_codes(value) for key, value in data.items()}


class PhrasesField(models.JSONField):
    """JSON in which each `Phrase` is stored as its code. To a migration it is a plain JSONField."""

    def get_prep_value(self, value: Any) -> Any:
        return super().get_prep_value(to_codes(value))

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return from_codes(super().from_db_value(value, expression, connection))

    def deconstruct(self) -> Any:
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.JSONField", arguments, options
