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
        _check(body, depth=1)
        return body


def _check(value: Any, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth > DEEPEST:
            raise ParseError(f"JSON may nest {DEEPEST} levels deep.")
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(part, depth + 1)
    elif isinstance(value, str) and _NOT_TEXT.search(value):
        raise ParseError("Text may not hold a null character, or half of a surrogate pair.")
    elif isinstance(value, int | float) and abs(value) > LARGEST_NUMBER:
        raise ParseError(f"A number may be at most {LARGEST_NUMBER}.")
