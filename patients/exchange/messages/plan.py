"""Plans the change that new statements make to one patient's record.

What senders said before and what they say now are both worked out in full, and only the difference is
written. So the order of arrival does not matter, and what a doctor has entered since is left alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

from patients.exchange.corrections import superseded
from patients.exchange.messages import standing
from patients.exchange.messages.clock import span_of
from patients.exchange.messages.message import DIAGNOSIS, PATIENT, RESULT, WHOLE, Statement, Status
from patients.exchange.messages.standing import Standing, is_same_result, minute_of, repeats_attack
from patients.exchange.messages.versions import Said
from patients.exchange.messages.vocabulary import Vocabulary, is_treatment
from patients.models import Patient
from patients.records import entries as fields
from patients.records.dates import ESTIMATED, EXACT
from patients.records.encounters import ARRIVED_AT
from patients.records.entries import (
    ADMISSION,
    DEATH,
    HEART_ATTACK,
    IMPORT,
    MESSAGE,
    VISIT,
    Entry,
    Slot,
    slot_of,
)
from patients.records.placement import place
from patients.records.read import replaced_by_imports
from patients.records.record import Record
from patients.records.validation import Plan, plan_changes

SENT_BEFORE = "Sent before, and corrected or cancelled since"
_SENT = (IMPORT, MESSAGE)


class Outcome(NamedTuple):
    plan: Plan | None  # None if every statement was refused.
    accepted: list[Statement]  # To be logged.
    slots: dict[Statement, list[Slot]]
    left_out: dict[Statement, str]
    refused: dict[Statement, str]


def plan_statements(
    record_number: str,
    stored: Record,
    history: Sequence[Statement],
    incoming: Sequence[Statement],
    vocabulary: Vocabulary,
    source: str,
) -> Outcome:
    """A file (IMPORT) puts back all that it says. A feed (MESSAGE) writes only what has changed."""
    # In one delivery, a correction or cancellation counts as the later, wherever it stands.
    sound = sorted(dict.fromkeys(incoming), key=lambda statement: statement.status)
    if objection := _objection(record_number, stored, sound):
        return Outcome(None, [], {}, {}, dict.fromkeys(sound, objection))
    refused: dict[Statement, str] = {}
    before = Standing(history)
    while sound:
        planner = _Planner(stored, history, before, vocabulary, source)
        plan = planner.plan(record_number, sound)
        if not plan.problems:
            return Outcome(plan, planner.accepted, planner.slots, planner.left_out, refused)
        messages = {problem.entry.slot: problem.message for problem in reversed(plan.problems)}
        blamed = {
            statement: messages[slot]
            for statement in sound
            for slot in planner.slots.get(statement, ())
            if slot in messages
        }
        refused |= blamed or dict.fromkeys(sound, plan.problems[0].message)
        sound = [statement for statement in sound if statement not in refused]
        if objection := _objection(record_number, stored, sound):
            refused |= dict.fromkeys(sound, "The part that describes this patient was refused.")
            break
    return Outcome(None, [], {}, {}, refused)


def _objection(record_number: str, stored: Record, statements: Sequence[Statement]) -> str:
    if not stored.entries:
        is_described = any(statement.key == PATIENT for statement in statements)
        return "" if is_described else f"Patient {record_number} is not registered. Send who this is as well."
    if stored.state != Patient.State.ACTIVE:
        return f"Record {record_number} was {stored.state}. Restore it first."
    return ""


class _Planner:
    def __init__(
        self,
        stored: Record,
        history: Sequence[Statement],
        before: Standing,
        vocabulary: Vocabulary,
        source: str,
    ) -> None:
        self.accepted: list[Statement] = []
        self.slots: dict[Statement, list[Slot]] = {}
        self.left_out: dict[Statement, str] = {}
        self._stored, self._history, self._before = stored, history, before
        self._vocabulary, self._source = vocabulary, source
        claimed = {said.entry.reference for said in before.said}
        # What came by a form or a spreadsheet, or before statements were logged.
        self._others = {
            variable: [entry for entry in entries if entry.reference not in claimed]
            for variable, entries in stored.by_variable.items()
        }
        self._stale: dict[Slot, Entry] = {}

    def plan(self, record_number: str, incoming: list[Statement]) -> Plan:
        self.accepted = self._not_outdated(incoming)
        now = Standing([*self._history, *self.accepted])
        was = {said.entry for said in self._before.said}
        keys = {statement.key for statement in self.accepted} if self._source == IMPORT else set()
        wanted = [said for said in now.said if said.entry not in was or said.statement.key in keys]
        self._find_withdrawn(now)
        self._find_unlogged(now)
        wanted = self._in_encounters([said for said in wanted if self._is_news(said)], now)
        wanted = [said for said in wanted if self._fits_stored(said)]

        placed = place(self._stored, self._fit_estimates(wanted, now), self._source)
        for said, entry in zip(wanted, placed, strict=False):
            self.slots.setdefault(said.statement, []).append(entry.slot)
        removals = self._removals({entry.slot for entry in placed})
        self._explain(now, removals)
        number = Entry(fields.RECORD_NUMBER, text=record_number)
        return plan_changes(self._stored, [number, *placed, *removals], self._vocabulary.zone, self._source)

    def _not_outdated(self, incoming: list[Statement]) -> list[Statement]:
        """Leaves out a first report whose correction is in the record, though not in the log."""
        known = {statement.key for statement in self._history}
        fresh = [
            (statement, entry)
            for statement in incoming
            if statement.kind and statement.key not in known and statement.status <= Status.FINAL
            for entry in statement.entries
            if not entry.is_removal and entry.changes(self._stored.by_reference.get(entry.reference))
        ]
        if not fresh or not any(entry.source == IMPORT for entry in self._stored.entries.values()):
            return incoming
        replaced = replaced_by_imports(self._stored.patient_id, {entry.variable for _, entry in fresh})
        for statement, entry in fresh:
            others = self._others.get(entry.variable, [])
            corrections = [other for other in others if other.is_correction]
            if any(not entry.changes(value) for value in replaced.get(entry.reference, ())):
                self.left_out[statement] = SENT_BEFORE
            elif any(
                entry in superseded(each, Status.CORRECTED, [entry, *(o for o in others if o is not each)])
                for each in corrections
            ):
                self.left_out[statement] = standing.CORRECTED_FIRST
        return [statement for statement in incoming if statement not in self.left_out]

    def _find_withdrawn(self, now: Standing) -> None:
        remaining = {said.entry for said in now.said}
        gone = [said.entry for said in self._before.said if said.entry not in remaining]
        labels = {entry.encounter for entry in gone} - {""}
        headers = [e for e, _, _ in self._before.said if e.variable == VISIT and e.encounter in labels]
        for entry in place(self._stored, [*headers, *gone], self._source)[len(headers) :]:
            if entry.variable not in fields.IDENTITY:
                self._withdraw(self._stored.entries.get(entry.slot))

    def _withdraw(self, entry: Entry | None) -> None:
        if entry and entry.source in _SENT:
            self._stale[entry.slot] = entry

    def _find_unlogged(self, now: Standing) -> None:
        """Finds what a statement replaces among the stored entries that no logged statement accounts for."""
        standing_at = {said.entry.reference for said in now.said}

        def candidates(variable: str) -> list[Entry]:
            return [entry for entry in self._others.get(variable, ()) if entry.reference not in standing_at]

        for statement in self.accepted if self._stored.entries else ():
            if statement.is_exported or not statement.kind or statement.status is Status.PRELIMINARY:
                continue
            found = []
            for entry in statement.entries:
                pool = candidates(entry.variable)
                if entry.is_removal or entry.is_correction:
                    found += superseded(
                        entry, Status.CANCELLED if entry.is_removal else Status.CORRECTED, pool
                    )
                found += [e for e in pool if e.source_id == entry.source_id and _is_unshifted(e, statement)]
            for variable in self._variables_of(statement):
                same_id = [e for e in self._others.get(variable, ()) if e.source_id == statement.source_id]
                if len(same_id) == 1 and same_id[0].reference not in standing_at:
                    found += same_id
            for entry in found:
                self._withdraw(entry)

    def _variables_of(self, statement: Statement) -> list[str]:
        """Those that an earlier version may have had. Resources of different types can share an id."""
        if statement.scope != WHOLE or not statement.source_id:
            return []
        if statement.kind == RESULT:
            return [entry.variable for entry in statement.entries]
        catalogue = self._vocabulary.catalogue
        diagnoses = [key for key in self._others if key in catalogue and "icd10" in catalogue[key].codes]
        if statement.kind == DIAGNOSIS:
            return [HEART_ATTACK, *diagnoses]
        return [entry.variable for entry in statement.entries if is_treatment(catalogue, entry.variable)]

    def _is_news(self, said: Said) -> bool:
        """Whether it adds to what came by other ways."""
        entry, statement = said.entry, said.statement
        if statement.is_exported or entry.encounter:
            return True
        others = [e for e in self._others.get(entry.variable, ()) if e.slot not in self._stale]
        attacks = [e for e in self._others.get(HEART_ATTACK, ()) if e.slot not in self._stale]
        reason = repeats_attack(said, attacks)
        stored = next((other for other in others if other.reference == entry.reference), None)
        if stored and statement.status is Status.PRELIMINARY and entry.changes(stored):
            reason = standing.PRELIMINARY
        elif entry.time and not stored and entry.variable not in standing.PAIRED:
            same_minute = (other for other in others if minute_of(other) == minute_of(entry))
            reason = (
                standing.SAME_RESULT if any(is_same_result(entry, other) for other in same_minute) else ""
            )
        if reason:
            self.left_out[statement] = reason
        return not reason

    def _in_encounters(self, wanted: list[Said], now: Standing) -> list[Said]:
        """Names the stored encounter of each labelled entry, or else sends its VISIT entry along."""
        labels = {said.entry.encounter for said in wanted} - {""}
        headers = {
            s.entry.encounter: s
            for s in now.said
            if s.entry.variable == VISIT and s.entry.encounter in labels
        }
        visit_days = {
            said.entry.day for said in now.said if said.entry.variable == VISIT and not said.entry.encounter
        }
        ids: dict[str, str] = {}
        for label, header in headers.items():
            stored = None if header.statement.is_exported else self._stored_header(header, visit_days, ids)
            if stored:
                ids[label] = stored.encounter
            if not (stored and stored.source_id == header.entry.source_id) and header not in wanted:
                wanted = [header, *wanted]
        for said in wanted:  # A visit that was stored under the day on its sender's clock.
            if said.entry.variable == VISIT and not said.entry.encounter and said.statement.as_written:
                for visit in self._others.get(VISIT, ()):
                    if (
                        visit.day == said.statement.as_written[0]
                        and visit.day not in visit_days
                        and not visit.text
                    ):
                        self._withdraw(visit)
        return [
            said._replace(entry=said.entry._replace(encounter=ids[said.entry.encounter]))
            if said.entry.encounter in ids
            else said
            for said in wanted
        ]

    def _stored_header(
        self, header: Said, visit_days: set[int | None], taken: dict[str, str]
    ) -> Entry | None:
        sent, written = header.entry, header.statement.as_written
        free = [visit for visit in self._stored.visits if visit.encounter not in taken.values()]
        numbered = (visit for visit in free if sent.source_id and visit.source_id == sent.source_id)
        # Its number changes when it is joined to the stay that follows it.
        joined = (
            v
            for v in free
            if v.slot in self._stale and v.text == ADMISSION and abs((v.day or 0) - (sent.day or 0)) <= 1
        )
        # An earlier import may have stored it as a plain visit.
        days = {sent.day, written[0] if written else sent.day} - visit_days
        plain = (v for v in free if v.day in days and v.source == IMPORT and not (v.text or v.source_id))
        return next(numbered, None) or next(joined, None) or next(plain, None)

    def _fits_stored(self, said: Said) -> bool:
        """An admission's value that a doctor entered is better than the patient office's."""
        entry = said.entry
        stored = self._stored.entries.get(slot_of(entry.variable, entry.encounter))
        if stored is None or said.statement.is_exported or entry.variable == VISIT:
            return True
        if entry.encounter and stored.source not in _SENT and entry.text != stored.text:
            self.left_out[said.statement] = "The admission has a value that was entered by hand"
            return False
        if entry.variable in (fields.BIRTH, DEATH) and stored.basis == EXACT != entry.basis:
            return entry.day is not None and stored.day not in span_of(entry)
        return True

    def _fit_estimates(self, wanted: list[Said], now: Standing) -> list[Entry]:
        """The entries in their order. A death that is known to a month or year follows all else within it."""
        entries = [self._on_stored_day(said.entry) for said in wanted]
        sent = next((said for said in now.said if said.entry.variable == DEATH), None)
        stored = self._stored.field(DEATH)
        death = next((entry for entry in entries if entry.variable == DEATH), stored)
        if death is None or death.day is None or (sent and sent.statement.is_exported):
            return entries
        if sent and death.basis == ESTIMATED == sent.entry.basis:
            kept = [entry for entry in self._stored.entries.values() if entry.slot not in self._stale]
            days = [e.day for e in [*kept, *entries] if e.basis == EXACT and e.day in span_of(sent.entry)]
            fitted = sent.entry._replace(day=max([sent.entry.day or 0, *filter(None, days)]))
            entries = [fitted if entry is death else entry for entry in entries]
            if death is stored:
                entries.append(fitted)
            death = fitted
        return [
            entry._replace(day=death.day)
            if entry.basis == ESTIMATED
            and death.day in span_of(entry)
            and (entry.day or 0) > (death.day or 0)
            else entry
            for entry in entries
        ]

    def _on_stored_day(self, entry: Entry) -> Entry:
        """An admission whose arrival a doctor has corrected stays on that day."""
        arrived = self._stored.entries.get(slot_of(ARRIVED_AT, entry.encounter)) if entry.encounter else None
        if arrived and arrived.source not in _SENT and not entry.has_own_date:
            return entry._replace(basis=arrived.basis, day=arrived.day)
        return entry

    def _removals(self, taken: set[Slot]) -> list[Entry]:
        """An encounter stays while it is wanted, or holds what somebody entered by hand."""
        in_use = {entry.encounter for entry in self._stored.entries.values() if entry.source not in _SENT}
        return [
            entry.removal()
            for slot, entry in self._stale.items()
            if slot not in taken and not (entry.variable == VISIT and entry.encounter in in_use)
        ]

    def _explain(self, now: Standing, removals: list[Entry]) -> None:
        """Says why each statement that does not stand was left out, and whose each removal is."""
        stands = {said.statement for said in now.said}
        logged, arrived = set(self._history), {statement.key: statement for statement in self.accepted}
        last = {statement.key: statement for statement in self._history}
        owners = {said.entry.reference: said.statement.key for said in self._before.said}
        for removal in removals:
            by_id = (each for each in self.accepted if each.source_id == removal.source_id)
            if owner := arrived.get(owners.get(removal.reference, "")) or next(by_id, None):
                self.slots.setdefault(owner, []).append(removal.slot)
        for statement in self.accepted:
            if statement in stands or not statement.kind or all(e.is_removal for e in statement.entries):
                continue
            if statement in now.reasons:
                reason = now.reasons[statement]
            elif statement in now.held:
                continue
            elif statement in logged:
                reason = SENT_BEFORE
            elif arrived[statement.key] is not statement or statement.key not in last:
                reason = "Replaced by a later result"
            elif statement.status is Status.PRELIMINARY:
                reason = standing.PRELIMINARY
            else:
                is_cancelled = last[statement.key].status is Status.CANCELLED
                reason = standing.CANCELLED_FIRST if is_cancelled else standing.CORRECTED_FIRST
            self.left_out[statement] = reason


def _is_unshifted(entry: Entry, statement: Statement) -> bool:
    written = statement.as_written
    return written is not None and entry.day == written[0] and entry.time in ("", written[1])
