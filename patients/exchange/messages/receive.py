"""Applies one message to a hospital's records, in one short transaction. Live feeds call it.

vocabulary = Vocabulary(current_catalogue(hospital.pk), hospital.time_zone)
receipt = receive(gate, hospital, read_message(content, vocabulary), vocabulary)
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from core.errors import UserError
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.exchange.identity import Identified, Identifier, Person, Question
from patients.exchange.messages.log import read_log, remember_people, write_log
from patients.exchange.messages.message import PATIENT, Item, LeftOut, Message, Refusal, Statement
from patients.exchange.messages.plan import plan_statements
from patients.exchange.messages.vocabulary import Vocabulary
from patients.models import Batch, Patient
from patients.records import batches
from patients.records.entries import IDENTITY, MESSAGE
from patients.records.list_index import is_listed_alike, list_new, relist
from patients.records.validation import Plan


class RefusedMessage(UserError):
    """Nothing of the message was stored. `question` is set where it is in doubt who the patient is."""

    def __init__(self, refusals: list[Refusal], question: Question | None = None) -> None:
        super().__init__(" ".join(dict.fromkeys(refusal.message for refusal in refusals[:5])))
        self.refusals, self.question = refusals, question


@dataclass
class Receipt:
    batch: Batch | None = None  # None if no record changed.
    patient_ids: dict[Person, int] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)


def receive(
    gate: Gate,
    hospital: Hospital,
    message: Message,
    vocabulary: Vocabulary,
    answers: dict[str, str] | None = None,
) -> Receipt:
    """Stores all of it, or raises `RefusedMessage`. A repeat changes nothing. `answers` settle questions."""
    gate.hospital(hospital.pk, Use.RECORDS)
    if message.refusals:
        raise RefusedMessage(message.refusals)
    receipt, changed = Receipt(left_out=list(message.left_out)), set()
    with batches.locked(hospital.pk) as ledger:
        for person, items in message.by_person().items():
            (found,) = Identifier(hospital, answers, receipt.batch).identify([person])
            if found.question:
                raise RefusedMessage([Refusal(items[0].row, found.question.message)], found.question)
            stored = found.stored
            history = (
                read_log([stored.patient_id], receipt.batch).get(stored.patient_id, [])
                if stored.entries
                else []
            )
            rows = {statement_for(item, found): item.row for item in items}
            outcome = plan_statements(found.record_number, stored, history, list(rows), vocabulary, MESSAGE)
            if outcome.refused or not outcome.plan:
                raise RefusedMessage([Refusal(rows[each], why) for each, why in outcome.refused.items()])
            if outcome.plan.changed:
                receipt.batch = receipt.batch or batches.open_batch(gate, hospital.pk, Batch.Kind.MESSAGE)
                write_plans(receipt.batch, {found.record_number: outcome.plan})
                changed.add(outcome.plan.after.patient_id)
            patient_id = receipt.patient_ids[person] = outcome.plan.after.patient_id
            logged = set(history)
            write_log(receipt.batch, {patient_id: [each for each in outcome.accepted if each not in logged]})
            receipt.left_out += [
                LeftOut(rows[each], why, subject_of(each)) for each, why in outcome.left_out.items()
            ]
        if receipt.batch:
            batches.commit(gate, receipt.batch, ledger, "patient.changed", sorted(changed))
        remember_people(hospital, receipt.patient_ids, message.references.items())
    return receipt


def statement_for(item: Item, found: Identified) -> Statement:
    """A merge, or an answer, has already chosen between two names and birth dates."""
    statement = item.statement
    is_own_number = any(number.value == found.record_number for number in item.person.numbers)
    if statement.key != PATIENT or is_own_number or not found.stored.entries:
        return statement
    return statement._replace(entries=tuple(e for e in statement.entries if e.variable not in IDENTITY))


def subject_of(statement: Statement) -> str:
    """What a statement is listed under when it is left out."""
    return statement.entries[0].variable if statement.entries else statement.code


def write_plans(batch: Batch, plans: Mapping[str, Plan]) -> None:
    """`plans` are by record number. Each new patient's record gets its id."""
    new = {number: plan.after for number, plan in plans.items() if not plan.before.entries}
    # An import that is still running may have made the row.
    taken = Patient.objects.filter(hospital_id=batch.hospital_id, record_number__in=new)
    if adopted := dict(taken.values_list("record_number", "pk")) if new else {}:
        batches.adopt(batch, list(adopted.values()))
    for number, record in new.items():
        record.patient_id = adopted.get(number, 0)
    listed = (plan for plan in plans.values() if plan.after.patient_id)
    if outdated := [plan.after for plan in listed if not is_listed_alike(plan.before, plan.after)]:
        relist(outdated)
    if unlisted := [record for record in new.values() if not record.patient_id]:
        list_new(batch, unlisted)
    batches.add_revisions(batch, {p.after.patient_id: p.changed for p in plans.values()}, is_listed=True)
