"""Brings changes that were made to an earlier version of a record up to the current one."""

from collections.abc import Iterable, Mapping

from core.errors import UserError
from patients.records.entries import DEATH, FORM, VISIT, Entry, Slot, key_of, slot_of
from patients.records.moves import days_moved, shifted, taken_along
from patients.records.placement import place
from patients.records.record import Record

MINE, THEIRS = "mine", "theirs"


class Rebase:
    """An editor's changes since the version that they saw, beside everybody else's.

    `mine` and `theirs` hold the changed entries by slot. Where the others moved an encounter, the editor's
    changes move with it, and only the date counts among `theirs`.
    """

    def __init__(
        self, seen: Record, current: Record, entries: Iterable[Entry], zone: str, source: str = FORM
    ) -> None:
        self.current = current
        entries = list(entries)
        # New entries are placed among the current ones, so that two people who add a value meet.
        gone = {header.encounter for header in seen.visits if header.slot not in current.entries}
        new = place(current, [e for e in entries if e.item is None and e.encounter not in gone], source)
        known = [entry for entry in entries if entry.item is not None or entry.encounter in gone]
        corrected = seen.changed_by(place(seen, known, source))
        moved_by_me = {entry.encounter for entry in corrected if _is_move(entry, seen)}
        moves = days_moved(seen, current) if seen.version != current.version else {}
        along = []
        for encounter_id in moves:
            encounter, header = seen.encounter(encounter_id), current.entries[slot_of(VISIT, encounter_id)]
            assert encounter is not None
            along += taken_along(seen, encounter, header.when, zone)
        # What the editor saw, with its times as the others' moves left them.
        self.seen = seen.after(along)

        def moved(entry: Entry, home_id: str) -> Entry:
            is_left = entry.variable in (VISIT, DEATH) or home_id in moved_by_me
            return entry if is_left else shifted(entry, home_id, moves.get(home_id, 0), zone)

        wanted = [moved(entry, _home_id(entry, seen)) for entry in corrected]
        wanted += self.seen.changed_by(
            moved(entry, entry.encounter) for entry in new if entry.variable != VISIT
        )
        wanted += [entry for entry in new if entry.variable == VISIT]
        self.theirs = {entry.slot: entry for entry in self.seen.difference_to(current)}
        self.wanted = {entry.slot: entry for entry in wanted}  # Also what the others have saved alike.
        self._agreed: set[Slot] = set()
        self.mine = {entry.slot: entry for entry in current.changed_by(map(self._with_their_header, wanted))}

    def _with_their_header(self, mine: Entry) -> Entry:
        """An encounter's date, kind and number are changed independently."""
        seen, theirs = self.seen.entries.get(mine.slot), self.current.entries.get(mine.slot)
        if mine.variable != VISIT or mine.is_removal or not (seen and theirs):
            return mine
        if all(
            theirs[field] in (seen[field], mine[field]) or mine[field] == seen[field] for field in _FIELDS
        ):
            self._agreed.add(mine.slot)
        return Entry._make(
            their if own == was else own for own, was, their in zip(mine, seen, theirs, strict=True)
        )

    @property
    def deletions(self) -> set[str]:
        """The encounters that one side deleted while the other changed them. Each is one choice."""
        found = set()
        for deleting, changing in ((self.mine, self.theirs), (self.theirs, self.mine)):
            deleted = {e.encounter for e in deleting.values() if e.variable == VISIT and e.is_removal}
            found |= {e.encounter for e in changing.values() if e.encounter in deleted and not e.is_removal}
        return found

    @property
    def clashes(self) -> list[Slot]:
        """The slots for which the editor has to choose. A deleted encounter is that of its VISIT entry."""
        deletions = self.deletions
        both = [slot for slot in self.mine if slot in self.theirs and slot not in self._agreed]
        return [slot_of(VISIT, each) for each in sorted(deletions)] + [
            s for s in both if s[1] not in deletions
        ]

    @property
    def needs_review(self) -> bool:
        """Several people fill in an admission. A visit or a patient's details are read as a whole."""
        admissions = {encounter.id for encounter in self.current.admissions}

        def edited(changes: Mapping[Slot, Entry]) -> set[str]:
            return {entry.encounter for entry in changes.values() if entry.variable != VISIT} - admissions

        return bool(self.clashes or edited(self.mine) & edited(self.theirs))

    def chosen(self, choices: Mapping[str, str]) -> list[Entry] | None:
        """The editor's changes, less those that they gave up. None while a clash is undecided.

        `choices` has MINE or THEIRS under the `key_of` each clash.
        """
        picked = {slot: choices.get(key_of(self.current.patient_id, slot)) for slot in self.clashes}
        if not set(picked.values()) <= {MINE, THEIRS}:
            return None
        deletions = self.deletions
        kept = [e for slot, e in self.mine.items() if picked.get(slot) != THEIRS and slot[1] not in deletions]
        for encounter_id in deletions:
            if picked[slot_of(VISIT, encounter_id)] == MINE:
                kept += self._my_encounter(encounter_id)
        return kept

    def _my_encounter(self, encounter_id: str) -> list[Entry]:
        """The entries that delete all of an encounter, or bring all of it back with the editor's changes."""
        if standing := self.current.encounter(encounter_id):
            return [entry.removal() for entry in standing.entries]
        seen = self.seen.encounter(encounter_id)
        mine = [entry for entry in self.mine.values() if entry.encounter == encounter_id]
        return [*(seen.entries if seen else []), *mine]


_FIELDS = [Entry._fields.index(name) for name in ("basis", "day", "text", "source_id")]


def _is_move(entry: Entry, seen: Record) -> bool:
    return (
        entry.variable == VISIT and entry.slot in seen.entries and entry.day != seen.entries[entry.slot].day
    )


def _home_id(entry: Entry, record: Record) -> str:
    return home.id if (home := record.encounter_of(entry)) else entry.encounter


class Conflict(UserError):
    """Somebody else changed the same encounter, or the patient's details, since the form was opened."""

    def __init__(self, rebase: Rebase) -> None:
        super().__init__(
            "Somebody else changed this record while you were editing it. Nothing was saved yet."
        )
        self.rebase = rebase
