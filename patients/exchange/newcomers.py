"""Notices one person under two new numbers in the same import, where neither is stored yet."""

from collections import Counter
from collections.abc import Iterable, Sequence

from patients.exchange.descriptions import Description, differences
from patients.exchange.identity import Question, digits_of
from patients.records import entries as fields
from patients.records.entries import Entry


class Newcomers:
    """It asks what would be asked if the first of the two had come in an earlier import."""

    def __init__(self, numbers: Iterable[str]) -> None:
        """`numbers` are all that the import has."""
        counted = Counter(map(digits_of, set(numbers)))
        self._shared = {digits for digits, count in counted.items() if digits and count > 1}
        self._by_digits: dict[str, tuple[str, Description]] = {}
        self._by_name: dict[tuple[str, int], str] = {}

    def meet(self, number: str, details: Sequence[Entry]) -> Question | None:
        """Keeps this person in mind, unless an earlier one may be the same."""
        is_shared = bool(self._shared) and digits_of(number) in self._shared
        if not (is_shared or any(entry.variable == fields.FAMILY_NAME for entry in details)):
            return None
        sent = Description(details)
        if is_shared:
            first, known = self._by_digits.setdefault(digits_of(number), (number, sent))
            if first != number and not differences(sent, known):
                return _question(number, sent, first, "differs only as a spreadsheet would alter a number")
        if (key := sent.name_and_birth) and (first := self._by_name.setdefault(key, number)) != number:
            return _question(number, sent, first, "has the same name and birth date")
        return None


def _question(number: str, sent: Description, first: str, reason: str) -> Question:
    message = f"{number} ({sent}) is new, and so is {first}, which {reason}."
    return Question(number, first, True, f"{message} Say whether it is the same person.")
