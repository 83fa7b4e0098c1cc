"""Refuses a password that is easy to guess, whatever kinds of character it has."""

import re
from typing import Any

from django.contrib.auth.password_validation import CommonPasswordValidator
from django.core.exceptions import ValidationError
from zxcvbn import zxcvbn

OUR_WORDS = ["cardiomine", "cardiology", "heartattack", "hospital", "registry"]
LEAST_GUESSES = 10**9
_PADDING = re.compile(r"^[\W\d_]{1,8}|[\W\d_]{1,8}$")
_LONGEST_RATED = 64  # Rating takes much longer for more.


class GuessablePasswordValidator(CommonPasswordValidator):
    """Also refuses common passwords, dates and keyboard runs that are padded, respelled or repeated."""

    def validate(self, password: str, user: Any = None) -> None:
        super().validate(password, user)
        core = _PADDING.sub("", password.lower().strip())
        is_padded = core in self.passwords or core in OUR_WORDS
        if is_padded or zxcvbn(password[:_LONGEST_RATED] or " ", OUR_WORDS)["guesses"] < LEAST_GUESSES:
            raise ValidationError("This password is too easy to guess.", code="password_too_common")
