"""Notices one person under two new numbers in the same import, where neither is stored yet.

It goes by birth date and name or, where there is no name, by birth date and a number such as 00417 and 417.
"""

from collections.abc import Sequence

from patients.exchange.descriptions import Description
from patients.exchange.identity import SAME_NAME, SAME_NUMBER, Question, plain_number
from patients.exchange.staging import scratch_database
from patients.records.entries import Entry

_KEEP = "INSERT OR IGNORE INTO firsts VALUES (?, ?, ?)"


def _key(number: str, sent: Description) -> tuple[str, int] | None:
    # No name holds a line break.
    return None if sent.born is None else sent.name_and_birth or (f"\n{plain_number(number)}", sent.born)


class Meetings(list[tuple[str, int, str]]):
    """The name, birth day and number of each newcomer, for `Newcomers` to check later. It asks nothing."""

    def meet(self, number: str, details: Sequence[Entry]) -> None:
        if key := _key(number, Description(details)):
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
        key = _key(number, sent)
        if key is None or self._store.execute(_KEEP, (*key, number)).rowcount:
            return None
        (first,) = self._store.execute(
            "SELECT number FROM firsts WHERE name = ? AND born = ?", key
        ).fetchone()
        if first == number:
            return None
        reason = SAME_NAME if sent.name_and_birth else f"was born that day and {SAME_NUMBER}"
        message = f"{number} ({sent}) is new, and so is {first}, which {reason}."
        return Question(number, first, True, f"{message} Say whether it is the same person.")

    def are_all_new(self, meetings: Meetings) -> bool:
        """Keeps them in mind too. If some are not new, `meet` says which."""
        return not meetings or self._store.executemany(_KEEP, meetings).rowcount == len(meetings)

    def close(self) -> None:
        self._store.close()
