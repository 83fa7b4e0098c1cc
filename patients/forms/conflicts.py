"""Compares two people's edits of one visit or one patient's details, and applies the second's choices."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.records.days import key_of
from patients.records.display import label_of, words_for
from patients.records.entries import Entry
from patients.records.record import Record

MINE, THEIRS = "mine", "theirs"


class Version(NamedTuple):
    key: str
    label: str
    theirs: str  # As it is stored now.
    mine: str
    is_mine_changed: bool
    is_theirs_changed: bool

    @property
    def is_clash(self) -> bool:
        return self.is_mine_changed and self.is_theirs_changed


def compare_edits(
    seen: Record, current: Record, entries: Sequence[Entry], catalogue: Catalogue
) -> list[Version]:
    """Each value that either of the two changed, on the days that this editor changed."""
    mine = {entry.slot: entry for entry in current.changed_by(seen.changed_by(entries))}
    my_days = {slot[1] for slot in mine}
    theirs = {entry.slot: entry for entry in seen.difference_to(current) if entry.slot[1] in my_days}
    return [
        Version(
            key_of(seen.patient_id, slot),
            f"{label_of(entry.variable, catalogue)} {entry.time}".strip(),
            words_for(current.entries.get(slot), catalogue),
            words_for(mine.get(slot) or seen.entries.get(slot), catalogue),
            slot in mine,
            slot in theirs,
        )
        for slot, entry in (theirs | mine).items()
    ]


def resolve_conflicts(
    seen: Record, shown: Record, entries: Sequence[Entry], choices: Mapping[str, str]
) -> list[Entry] | None:
    """The editor's own changes, less those that they gave up. None while a clash is undecided."""
    changed_by_them = {entry.slot for entry in seen.difference_to(shown)}
    chosen = []
    for entry in shown.changed_by(seen.changed_by(entries)):
        choice = choices.get(key_of(seen.patient_id, entry.slot)) if entry.slot in changed_by_them else MINE
        if choice not in (MINE, THEIRS):
            return None
        if choice == MINE:
            chosen.append(entry)
    return chosen
