"""The entries that a patient's statements amount to, once those of different ids have been compared."""

from collections.abc import Iterable, Sequence

from patients.exchange.corrections import cancels
from patients.exchange.messages.clock import span_of
from patients.exchange.messages.message import Statement, Status
from patients.exchange.messages.stays import with_encounters
from patients.exchange.messages.versions import Said, latest
from patients.records.dates import ESTIMATED, EXACT
from patients.records.entries import ATTACK_TYPES, HEART_ATTACK, VISIT, Entry, Reference
from patients.records.record import SAME_EVENT_DAYS

CANCELLED_FIRST = "Its cancellation arrived first"
CORRECTED_FIRST = "Its correction arrived first"
SAME_RESULT = "The same result came by another way"
PRELIMINARY = "Preliminary, where a result is already stored"
PAIRED = ("sbp", "dbp")  # Two readings of one minute may share one of their numbers.


class Standing:
    """`said` holds now. `reasons` says why another id has overruled a statement."""

    def __init__(self, statements: Iterable[Statement]) -> None:
        by_key = latest(statements)
        self.reasons: dict[Statement, str] = {}
        self.withdrawn = [said for held in by_key.values() for said in held if said.entry.is_removal]
        self.held = {said.statement for held in by_key.values() for said in held}
        said = self._one_per_moment(self._not_cancelled(with_encounters(by_key)))
        attacks = [each.entry for each in said if each.entry.variable == HEART_ATTACK]
        self.said = [each for each in said if not self._drop(each, repeats_attack(each, attacks))]

    def _drop(self, said: Said, reason: str) -> bool:
        if reason:
            self.reasons[said.statement] = reason
        return bool(reason)

    def _not_cancelled(self, standing: list[Said]) -> list[Said]:
        """A sender may cancel a result under another key, by the result's own id."""
        by_id: dict[str, list[Reference]] = {}
        for removal, statement, _ in self.withdrawn:
            if removal.source_id and statement.status is Status.CANCELLED:
                by_id.setdefault(removal.source_id, []).append(removal.reference)
        return [
            said
            for said in standing
            if said.statement.status > Status.FINAL
            or not any(cancels(each, said.entry) for each in by_id.get(said.entry.source_id, ()))
            or not self._drop(said, CANCELLED_FIRST)
        ]

    def _one_per_moment(self, standing: list[Said]) -> list[Said]:
        kept: dict[object, Said] = {}
        moments: dict[object, list[Said]] = {}
        for said in standing:
            entry = said.entry
            if entry.time and not said.statement.is_exported:
                moments.setdefault(minute_of(entry), []).append(said)
                continue
            place = (entry.encounter, *entry.reference)
            if entry.variable == VISIT and not entry.encounter and place in kept:
                self.reasons[said.statement] = ""  # It is that day's visit as well.
            else:
                kept[place] = said
        for rivals in moments.values():
            for said in self._settle(rivals) if len(rivals) > 1 else rivals:
                kept["", *said.entry.reference] = said
        return list(kept.values())

    def _settle(self, rivals: list[Said]) -> list[Said]:
        """Results of one test and minute, under different ids."""
        if any(said.statement.status is not Status.PRELIMINARY for said in rivals):
            rivals = [
                said
                for said in rivals
                if said.statement.status is not Status.PRELIMINARY or not self._drop(said, PRELIMINARY)
            ]
        corrections = [said for said in rivals if said.entry.is_correction]
        for correction in sorted(corrections, key=_time_of_change):
            others = [
                said
                for said in rivals
                if said is not correction
                and not (said in corrections and _is_later(said, correction, rivals))
            ]
            if correction.replaces:
                outdated = [
                    s for s in others if any(is_same_value(s.entry, old) for old in correction.replaces)
                ]
            else:  # It came under a new id. Among several results, none is singled out.
                outdated = others if all(is_same_value(s.entry, others[0].entry) for s in others) else []
            rivals = [
                said for said in rivals if said not in outdated or not self._drop(said, CORRECTED_FIRST)
            ]
        distinct: list[Said] = []
        for said in rivals:
            if any(_are_twins(said, other) for other in distinct):
                self._drop(said, SAME_RESULT)
            else:
                distinct.append(said)
        return distinct


def minute_of(entry: Entry) -> tuple[str, int | None, str]:
    return (entry.variable, entry.day, entry.time[:5])


def is_same_value(first: Entry, second: Entry) -> bool:
    if first.value is None or second.value is None:
        return first.text == second.text
    return first.comparator == second.comparator and abs(first.value - second.value) <= 1e-9 * abs(
        first.value
    )


def is_same_result(first: Entry, second: Entry) -> bool:
    """Of one minute. A time without seconds fits any second."""
    is_same_time = first.time.startswith(second.time) or second.time.startswith(first.time)
    return is_same_time and is_same_value(first, second)


def repeats_attack(said: Said, attacks: Sequence[Entry]) -> str:
    """Why an entry only repeats one of these heart attacks. Blank if it does not."""
    entry = said.entry
    is_vague = entry.variable == HEART_ATTACK and entry.basis == ESTIMATED and entry.text in ATTACK_TYPES
    if said.statement.is_exported or entry.day is None or not (is_vague or said.statement.may_echo_attack):
        return ""
    days = [each.day for each in attacks if each.text in ATTACK_TYPES and each.basis == EXACT]
    if is_vague:
        return (
            "A heart attack whose exact date is known" if any(day in span_of(entry) for day in days) else ""
        )
    is_echo = entry.variable != HEART_ATTACK and any(
        0 <= entry.day - (day or 0) <= SAME_EVENT_DAYS for day in days
    )
    return "History of the heart attack recorded with it" if is_echo else ""


def _are_twins(first: Said, second: Said) -> bool:
    is_one_format = first.statement.key.partition("/")[0] == second.statement.key.partition("/")[0]
    return is_same_result(first.entry, second.entry) and not (
        is_one_format and first.entry.variable in PAIRED
    )


def _time_of_change(said: Said) -> float:
    return said.statement.changed_at or said.statement.sent_at or 0


def _is_later(first: Said, second: Said, arrived: list[Said]) -> bool:
    places = [
        (_time_of_change(said), arrived.index(said) if said in arrived else -1) for said in (first, second)
    ]
    return places[0] > places[1]
