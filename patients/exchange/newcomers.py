"""Notices one person under two new numbers in the same import, where neither is stored yet."""

from collections.abc import Sequence

from patients.exchange.descriptions import Description
from patients.exchange.identity import Question
from patients.records.entries import Entry


class Newcomers:
    """It goes by name and birth date. A file that has both 00417 and 417 has kept its numbers as text."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, int], str] = {}

    def meet(self, number: str, details: Sequence[Entry]) -> Question | None:
        """Keeps this person in mind, unless an earlier one may be the same."""
        sent = Description(details)
        key = sent.name_and_birth
        if key is None or (first := self._numbers.setdefault(key, number)) == number:
            return None
        message = f"{number} ({sent}) is new, and so is {first}, which has the same name and birth date."
        return Question(number, first, True, f"{message} Say whether it is the same person.")
