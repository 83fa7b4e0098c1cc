"""The table in which the second of two editors sees both versions, and chooses."""

from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.models import Patient
from patients.records.conflicts import Rebase
from patients.records.display import label_of, words_for
from patients.records.entries import VISIT, Entry, key_of, slot_of
from patients.records.read import history


class Version(NamedTuple):
    key: str
    label: str
    theirs: str  # As it is stored now.
    mine: str
    is_mine_changed: bool
    is_theirs_changed: bool
    is_clash: bool


def compare_edits(rebase: Rebase, catalogue: Catalogue) -> list[Version]:
    """Each value that either of the two changed, in the encounters that this editor changed."""
    current, deletions, clashes = rebase.current, rebase.deletions, rebase.clashes
    edited = {slot[1] for slot in rebase.mine}

    def version(entry: Entry) -> Version:
        slot = entry.slot
        is_choice = slot in clashes
        is_kept = slot[1] not in deletions
        own = rebase.mine.get(slot) or rebase.wanted.get(slot) or rebase.seen.entries.get(slot)
        theirs, mine = words_for(current.entries.get(slot), catalogue), words_for(own, catalogue)
        if entry.variable == VISIT:
            # Without a header of their own, the editor added to an encounter that the others made.
            label, theirs, mine = "Date", theirs or "deleted", (mine or "deleted") if own else theirs
        else:
            label = f"{label_of(entry.variable, catalogue)} {entry.time}".strip()
        changed = (is_kept and slot in rebase.mine, is_kept and slot in rebase.theirs)
        return Version(key_of(current.patient_id, slot), label, theirs, mine, *changed, is_choice)

    entries = {slot: entry for slot, entry in (rebase.theirs | rebase.mine).items() if slot[1] in edited}
    dates_first = sorted(entries.values(), key=lambda entry: entry.slot != slot_of(VISIT, entry.encounter))
    return [version(entry) for entry in dates_first]


def other_authors(rebase: Rebase, patient: Patient, seen_version: int, user_id: int | None) -> list[str]:
    """Who wrote the other side of `compare_edits`, in words."""
    edited = {slot[1] for slot in rebase.mine}
    slots = {slot for slot in rebase.theirs if slot[1] in edited}
    names = [
        "you, in another tab or an earlier save" if author.pk == user_id else str(author)
        for step in history(patient)
        if (step.batch.number or 0) > seen_version
        and (author := step.batch.author)
        and any(entry and entry.slot in slots for change in step.changes for entry in change)
    ]
    return list(dict.fromkeys(names))
