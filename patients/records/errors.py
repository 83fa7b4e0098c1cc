"""Why a value or a record is refused."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from core.errors import UserError
from patients.records.entries import Entry


class InvalidValue(UserError):
    """One value cannot be read, or cannot be true."""


class UnitNeeded(InvalidValue):
    """A number has no unit, or one that its variable lacks."""


class DecimalMarkNeeded(InvalidValue):
    """A comma could be a decimal mark or a thousands separator."""


class RepeatedHour(InvalidValue):
    """The clocks went back, so a time happened twice. `choices` has the earlier and the later."""

    def __init__(self, message: str, choices: Sequence[datetime]) -> None:
        super().__init__(message)
        self.choices = choices


class Problem(NamedTuple):
    entry: Entry  # The changed entry that is to blame.
    message: str


class InvalidRecord(UserError):
    """Values that are each possible contradict each other."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(" ".join(dict.fromkeys(problem.message for problem in problems)))
        self.problems = problems
