"""The API's JSON parser, which refuses what a database could not store or compare."""

import re
from typing import Any

from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

DEEPEST = 20
LARGEST_NUMBER = 2**53
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class StorableJson(JSONParser):
    def parse(self, *arguments: Any, **options: Any) -> Any:
        try:
            body = super().parse(*arguments, **options)
        except RecursionError:
            raise ParseError(f"JSON may nest {DEEPEST} levels deep.") from None
        if not isinstance(body, dict):
            raise ParseError("The body has to be a JSON object.")
        if fault := why_unstorable(body):
            raise ParseError(fault)
        return body


def why_unstorable(value: Any, depth: int = 1) -> str:
    """Blank if nothing is wrong with this parsed JSON."""
    if isinstance(value, dict | list):
        if depth > DEEPEST:
            return f"JSON may nest {DEEPEST} levels deep."
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return next(filter(None, (why_unstorable(part, depth + 1) for part in parts)), "")
    if isinstance(value, str) and _NOT_TEXT.search(value):
        return "Text may not hold a null character, or half of a surrogate pair."
    if isinstance(value, int | float) and abs(value) > LARGEST_NUMBER:
        return f"A number may be at most {LARGEST_NUMBER}."
    return ""
