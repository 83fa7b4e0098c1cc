"""Decides what becomes of messages about different people, and writes their changes as one batch."""

from collections.abc import Mapping, Sequence

from core.errors import UserError
from hospitals.gate import Gate
from patients.exchange.descriptions import Description
from patients.exchange.feeds.held_messages import Hold
from patients.exchange.feeds.parts import ADMITTED, CARDIAC, Outcome, Part
from patients.exchange.identity import (
    NEW_PATIENT,
    Identified,
    Identifier,
    Number,
    Person,
    Question,
    remember_numbers,
)
from patients.exchange.messages.log import read_log, remember_people, write_log
from patients.exchange.messages.message import Refusal, Statement
from patients.exchange.messages.moves import logged_holders, may_have_moved, withdrawal
from patients.exchange.messages.plan import plan_statements
from patients.exchange.messages.store import statement_for, write_plans
from patients.exchange.messages.vocabulary import Vocabulary
from patients.models import Batch, Feed, HeldMessage, Ledger, Revision
from patients.records import batches
from patients.records.entries import MERGED_INTO, MESSAGE
from patients.records.merge import merge_patients
from patients.records.record import Record
from patients.records.validation import Plan

Reason = HeldMessage.Reason


class Round:
    """Run it under the hospital's lock. `holds` are then to be kept, and `enrolled` has the new numbers."""

    def __init__(
        self, feed: Feed, gate: Gate, vocabulary: Vocabulary, ledger: Ledger, answers: Mapping[str, str]
    ) -> None:
        self.holds: list[Hold] = []
        self.enrolled: set[str] = set()
        self._feed, self._gate, self._hospital = feed, gate, feed.hospital
        self._vocabulary, self._ledger, self._answers = vocabulary, ledger, answers
        self._planned: list[tuple[Part, Identified, Plan, list[Statement]]] = []
        self._corrections: list[tuple[str, Statement]] = []  # Of what their patient was never sent.

    def run(self, parts: list[Part]) -> list[Part]:
        """Returns those that have to wait for the next round, in their order."""
        for part in parts:
            if part.refusals:  # Only a replay or a file comes this far with them.
                self._refuse(part, "", part.refusals)
        named = [
            (part, part.person) for part in parts if part.person and (part.is_from_file or not part.refusals)
        ]
        found = Identifier(self._hospital, self._answers).identify([person for _, person in named])
        stored_ids = [each.stored.patient_id for each in found if each.stored.entries]
        log = read_log(stored_ids) if stored_ids else {}
        touched: set[object] = set()
        later = []
        for (part, person), identified in zip(named, found, strict=True):
            marks = _marks(part, person, identified)
            if marks & touched:
                later.append(part)
            else:
                self._decide(part, person, identified, log)
            touched |= marks
        if self._planned:
            self._write()
            self._withdraw_moved()
        return later

    def _decide(self, part: Part, person: Person, found: Identified, log: dict[int, list[Statement]]) -> None:
        if part.refusals:  # The folder keeps what is refused in the clear, so not what is a stranger's.
            if not (found.stored.entries or found.question or self._may_enrol(part)):
                self._pass_over(part, found)
            return
        is_merging_known = any(record.entries for record in self._prior_records(part))
        if is_merging_known and found.question and found.question.may_be_new:
            # It looks like a registered patient because it is one, under the number that is given up.
            (found,) = Identifier(self._hospital, {found.question.number: NEW_PATIENT}).identify([person])
        if question := found.question:
            part.outcome = Outcome.HELD
            self.holds.append(Hold(part, Reason.DOUBT, question.stored_number, question))
        elif found.stored.entries or (part.describes_person and (is_merging_known or self._enrols(part))):
            self._plan(part, found, log.get(found.stored.patient_id, []) if found.stored.entries else [])
        else:
            self._pass_over(part, found)

    def _pass_over(self, part: Part, found: Identified) -> None:
        """An error would make no sender repeat a file, or a message that was held, so those are held."""
        others, was_early = self._feed.others, part.held and part.held.reason == Reason.EARLY
        if others == Feed.Others.DROP:
            part.outcome = Outcome.DROPPED
        elif others == Feed.Others.HOLD or part.is_from_file or was_early:
            part.outcome = Outcome.EARLY
            self.holds.append(Hold(part, Reason.EARLY, found.record_number))
        else:
            part.outcome = Outcome.NOT_ENROLLED

    def _may_enrol(self, part: Part) -> bool:
        """Of a refused part, whose fault may hide one of the signs."""
        enrolment = self._feed.enrolment
        is_cardiac = enrolment == Feed.Enrol.CARDIAC and bool(part.signs)
        return is_cardiac or enrolment == Feed.Enrol.ALL or bool(part.message.merges)

    def _enrols(self, part: Part) -> bool:
        if self._feed.enrolment != Feed.Enrol.CARDIAC:
            return self._feed.enrolment == Feed.Enrol.ALL
        signs = set(part.signs)
        if len(signs) == 1:  # The admission and its diagnosis may come apart.
            earlier = HeldMessage.objects.about(self._hospital.pk, part.numbers).exclude(sign="")
            signs.update(earlier.values_list("sign", flat=True))
        return signs == {ADMITTED, CARDIAC}

    def _plan(self, part: Part, found: Identified, history: list[Statement]) -> None:
        rows = {statement_for(item, found): item.row for item in part.message.items}
        if not rows:  # A merge that gives only numbers.
            self._planned.append((part, found, Plan(found.stored, found.stored, [], []), []))
            return
        outcome = plan_statements(
            found.record_number, found.stored, history, [*rows], self._vocabulary, MESSAGE
        )
        if outcome.refused or not outcome.plan:
            refusals = [Refusal(rows[statement], why) for statement, why in outcome.refused.items()]
            self._refuse(part, found.record_number, refusals)
            return
        logged = set(history)
        self._planned.append((part, found, outcome.plan, [s for s in outcome.accepted if s not in logged]))
        keys = {statement.key for statement in history}
        self._corrections += [
            (found.record_number, item.statement)
            for item in part.message.items
            if may_have_moved(item) and item.statement.key not in keys
        ]

    def _refuse(self, part: Part, record_number: str, refusals: list[Refusal]) -> None:
        part.refuse(refusals)
        if part.held:  # It was acknowledged, so it has to stay.
            why = " ".join(dict.fromkeys(refusal.message for refusal in refusals[:5]))
            self._hold_refused(part, record_number, why)

    def _hold_refused(self, part: Part, record_number: str, why: str) -> None:
        number = record_number or min(part.numbers, default="")
        self.holds.append(Hold(part, Reason.REFUSED, record_number, Question(number, "", False, why)))

    def _commit(self, plans: Sequence[tuple[str, Plan, list[Statement]]]) -> None:
        """Each plan comes with its record number, and the statements that are new to that patient."""
        batch = None
        if changing := {number: plan for number, plan, _ in plans if plan.changed}:
            batch = batches.open_batch(self._gate, self._hospital.pk, Batch.Kind.MESSAGE)
            write_plans(batch, changing, self._vocabulary.catalogue)
            ids = [plan.after.patient_id for plan in changing.values()]
            batches.commit(self._gate, batch, self._ledger, "patient.changed", ids)
        write_log(batch, {plan.after.patient_id: news for _, plan, news in plans}, self._feed.pk)

    def _write(self) -> None:
        self._commit([(found.record_number, plan, news) for _, found, plan, news in self._planned])
        people: dict[Person, int] = {}
        references: list[tuple[str, Person]] = []
        for part, found, plan, _ in self._planned:
            part.outcome = Outcome.STORED if plan.changed else Outcome.UNCHANGED
            if part.person and (found.has_new_number or part.message.references or not found.stored.entries):
                people[part.person] = plan.after.patient_id
            references += part.message.references.items()
            if not found.stored.entries:
                self.enrolled |= part.numbers
        remember_people(self._hospital, people, references)
        for part, found, plan, _ in self._planned:
            is_settled = not part.message.merges or self._merge(part, found.record_number, plan.after)
            if is_settled and part.unknown_codes:
                part.outcome = Outcome.UNMAPPED
                self.holds.append(Hold(part, Reason.CODE, found.record_number))

    def _withdraw_moved(self) -> None:
        """A correction that puts a result with another patient takes it from the first."""
        for holder, log in list(logged_holders(self._hospital, (each for _, each in self._corrections))):
            said = (withdrawal(revised, log) for number, revised in self._corrections if number != holder)
            if taken_back := list(filter(None, said)):
                (found,) = Identifier(self._hospital).identify([Person((Number(holder),), ())])
                outcome = plan_statements(holder, found.stored, log, taken_back, self._vocabulary, MESSAGE)
                if outcome.plan:
                    self._commit([(holder, outcome.plan, outcome.accepted)])

    def _prior_records(self, part: Part) -> list[Record]:
        people = [Person(merge.prior_numbers, ()) for merge in part.message.merges]
        return [found.stored for found in Identifier(self._hospital).identify(people)] if people else []

    def _merge(self, part: Part, record_number: str, kept: Record) -> bool:
        """False if it is left to a clinician."""
        for merge, prior in zip(part.message.merges, self._prior_records(part), strict=True):
            if not prior.entries:  # What comes late under the old number then finds the patient.
                remember_numbers(self._hospital, {kept.patient_id: merge.prior_numbers})
                self.enrolled |= {number.value for number in merge.prior_numbers}
            elif prior.patient_id != kept.patient_id and not _were_parted(prior, kept):
                try:
                    merge_patients(self._gate, kept.patient_id, prior.patient_id)
                except UserError as refusal:
                    part.outcome = Outcome.HELD
                    self._hold_refused(part, record_number, f"The records could not be merged. {refusal}")
                    return False
                self._ledger.refresh_from_db()
                part.outcome = Outcome.STORED
        return True


def _marks(part: Part, person: Person, found: Identified) -> set[object]:
    """Two messages with a mark in common may be about one person."""
    marks: set[object] = {
        each.removesuffix(".0").lstrip("0") for each in {*part.numbers, found.record_number}
    }
    if not found.stored.entries and (born := Description(person.details).born) is not None:
        marks.add(born)
    return marks


def _were_parted(prior: Record, kept: Record) -> bool:
    """A clinician has undone this merge, and a repeat must not make it again."""
    return Revision.objects.filter(
        patient_id=prior.patient_id, variable=MERGED_INTO, text=str(kept.patient_id)
    ).exists()
