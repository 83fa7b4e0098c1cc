"""Refuses a common password that has been padded or repeated to reach 12 characters."""

import re
from typing import Any

from django.contrib.auth.password_validation import CommonPasswordValidator
from django.core.exceptions import ValidationError

OUR_WORDS = {"cardiomine", "cardiology", "heartattack", "hospital", "registry"}
_PADDING = re.compile(r"^[\W\d_]{1,8}|[\W\d_]{1,8}$")
_REPEATS = re.compile(r"(.+?)\1+")
SHORTEST_REPEATED = 8


class GuessablePasswordValidator(CommonPasswordValidator):
    """Also refuses a common password with digits or signs around it, and something short said over again."""

    def validate(self, password: str, user: Any = None) -> None:
        super().validate(password, user)
        whole = password.lower().strip()
        repeated = _REPEATS.fullmatch(whole) if len(whole) <= 256 else None
        core = _PADDING.sub("", repeated[1] if repeated else whole)
        if core in self.passwords or core in OUR_WORDS or (repeated and len(repeated[1]) < SHORTEST_REPEATED):
            raise ValidationError("This password is too easy to guess.", code="password_too_common")
