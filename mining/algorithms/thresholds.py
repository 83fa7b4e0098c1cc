"""Thresholds, read exactly: 0.8 is four fifths, and 7% of 100 is 7."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

from core.errors import UserError

# Few enough digits that a numerator and a denominator each fit in 64 bits.
MOST_DIGITS = 18
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?|\d+/0*[1-9]\d*", re.ASCII)


def exact(number: str | int | float | Fraction) -> Fraction:
    """A number that is not negative, as it was written: `0.8`, `4/5` or `80%`."""
    text = str(number).strip()
    digits = text.removesuffix("%").rstrip()
    if len(text) > 4 * MOST_DIGITS or not _NUMBER.fullmatch(digits):
        raise UserError(f"{text!r} is not a number from 0 up. Write it like 0.8, 4/5 or 80%.")
    fraction = Fraction(digits) / (100 if text.endswith("%") else 1)
    if max(fraction.numerator, fraction.denominator) > 10**MOST_DIGITS:
        raise UserError(f"{text} has too many digits. Use at most {MOST_DIGITS}.")
    return fraction


def share(text: str) -> Fraction:
    """The same, from 0 to 1."""
    if (fraction := exact(text)) > 1:
        raise UserError(f"{text} is above 1. Write it like 0.8, 4/5 or 80%.")
    return fraction


@dataclass(frozen=True)
class Support:
    """A minimum support: a count, or a share of all the records."""

    amount: Fraction
    is_share: bool = False

    @classmethod
    def parse(cls, support: "str | int | Support") -> "Support":
        if isinstance(support, Support):
            return support
        text = str(support).strip()
        is_share = text.endswith("%")
        amount = exact(text) if _NUMBER.fullmatch(text.removesuffix("%").rstrip()) else Fraction(0)
        if amount > 0 and (amount <= 1 if is_share else text.isdigit()):
            return cls(amount, is_share)
        raise UserError(
            f"{text!r} is not a minimum support. "
            "Give a whole count from 1 up, or a percentage above 0% and up to 100%."
        )

    def count(self, records: int) -> int:
        """The least support that passes, among so many records."""
        return max(1, math.ceil(self.amount * records)) if self.is_share else int(self.amount)
