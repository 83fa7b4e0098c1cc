"""Notices one person under two new numbers in the same import, where neither is stored yet.

It goes by name and birth date. A file that has both 00417 and 417 has kept its numbers as text.
"""

from collections.abc import Sequence

from patients.exchange.descriptions import Description
from patients.exchange.identity import Question
from patients.exchange.staging import scratch_database
from patients.records.entries import Entry

_KEEP = "INSERT OR IGNORE INTO firsts VALUES (?, ?, ?)"


class Meetings(list[tuple[str, int, str]]):
    """The name, birth day and number of each newcomer, for `Newcomers` to check later. It asks nothing."""

    def meet(self, number: str, details: Sequence[Entry]) -> None:
        if key := Description(details).name_and_birth:
            self.append((*key, number))


class Newcomers:
    def __init__(self) -> None:
        self._store = scratch_database()
        self._store.execute(
            "CREATE TABLE firsts (name, born, number, PRIMARY KEY (born, name)) WITHOUT ROWID"
        )

    def meet(self, number: str, details: Sequence[Entry]) -> Question | None:
        """Keeps this person in mind, unless an earlier one may be the same."""
        sent = Description(details)
        key = sent.name_and_birth
        if key is None or self._store.execute(_KEEP, (*key, number)).rowcount:
            return None
        (first,) = self._store.execute(
            "SELECT number FROM firsts WHERE name = ? AND born = ?", key
        ).fetchone()
        if first == number:
            return None
        message = f"{number} ({sent}) is new, and so is {first}, which has the same name and birth date."
        return Question(number, first, True, f"{message} Say whether it is the same person.")

    def are_all_new(self, meetings: Meetings) -> bool:
        """Keeps them in mind too. If some are not new, `meet` says which."""
        return not meetings or self._store.executemany(_KEEP, meetings).rowcount == len(meetings)

    def close(self) -> None:
        self._store.close()
