"""Imports files of messages: keeps their items in a temporary file, then plans and writes them by patient."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from core.bulk_sql import in_chunks
from core.errors import UserError
from patients.exchange import fhir_terms, limits
from patients.exchange.descriptions import Description, differences
from patients.exchange.identity import Identified, Identifier, Number, Person
from patients.exchange.messages.log import read_log, remember_people, write_log
from patients.exchange.messages.message import Item, Message, Statement
from patients.exchange.messages.moves import logged_holders, may_have_moved, withdrawal
from patients.exchange.messages.plan import Outcome, plan_statements
from patients.exchange.messages.store import statement_for, subject_of
from patients.exchange.messages.vocabulary import Vocabulary
from patients.exchange.newcomers import Newcomers
from patients.exchange.report import Fault, Report
from patients.exchange.row_report import count_plan
from patients.exchange.staging import scratch_database
from patients.records.bulk import BulkBatch
from patients.records.entries import IMPORT
from patients.records.read import PATIENTS_PER_QUERY
from patients.records.record import Record

_ITEMS_AT_A_TIME = 10_000
_NO_ROW = 0  # Of a withdrawal that follows from what was sent about another patient.
Group = list[tuple[str, list[Item]]]  # By record number.


class MessageImport:
    def __init__(
        self, bulk: BulkBatch, vocabulary: Vocabulary, identifier: Identifier, report: Report
    ) -> None:
        self.has_logged = False
        self._bulk, self._vocabulary, self._identifier, self._report = bulk, vocabulary, identifier, report
        self._places: dict[Person, int] = {}
        self._ids: dict[Person, int] = {}
        self._references: set[tuple[str, Person]] = set()
        self._noted: set[tuple[str, int]] = set()  # Rows that count as left out, yet withdraw something.
        self._count = 0
        self._store = scratch_database()
        self._newcomers = Newcomers()
        self._store.execute("CREATE TABLE items (person INTEGER, key TEXT, is_revised INTEGER, item BLOB)")
        self._store.execute("CREATE TABLE people (person INTEGER PRIMARY KEY, number TEXT)")

    def close(self) -> None:
        self._store.close()
        self._newcomers.close()

    def read(
        self, file: str, encoding: str, messages: Iterable[Message], progress: Callable[[str], None]
    ) -> None:
        report = self._report
        self._vocabulary.tests.clear()
        for done, message in enumerate(messages):
            if done % 1_000 == 0:
                progress(f"Reading, item {done + 1:,}")
            for _, reason, code in message.left_out:
                report.leave_out(reason, code)
            for row, why in message.refusals:
                report.refuse(Fault(file, row, None, why))
            left_out = {each.row for each in message.left_out}
            report.rows.update(left_out=len(left_out), refused=len({each.row for each in message.refusals}))
            self._references.update(message.references.items())
            self._count += len(message.items)
            rows = (
                (
                    self._places.setdefault(item.person, len(self._places)),
                    ascii(item.statement.key),
                    may_have_moved(item),
                    pickle.dumps((item.row, item.statement, file, item.row in left_out)),
                )
                for item in message.items
            )
            self._store.executemany("INSERT INTO items VALUES (?, ?, ?, ?)", rows)
        tests = list(self._vocabulary.tests.values())
        report.files.append({"name": file, "encoding": encoding, "dates": "", "columns": [], "tests": tests})

    def plan_and_write(self, progress: Callable[[float], None], *, skip_invalid: bool) -> None:
        doubts, done = self._identify(), 0
        self._withdraw_moved(doubts)
        for group in self._groups():
            progress(done / self._count)
            stored = self._bulk.stored([number for number, _ in group])
            log = read_log([record.patient_id for record in stored.values()], self._bulk.batch)
            planned = []
            for number, items in group:
                done += len(items)
                items = self._without_doubts(number, items, doubts)
                found = Identified(number, stored.get(number) or Record())
                items = [item._replace(statement=statement_for(item, found)) for item in items]
                history = log.get(found.stored.patient_id, []) if found.stored.entries else []
                statements = [item.statement for item in items]
                outcome = plan_statements(number, found.stored, history, statements, self._vocabulary, IMPORT)
                self._count_items(number, items, outcome)
                if outcome.plan:
                    planned.append((outcome.plan, outcome.accepted, {item.person for item in items}))
            self._noted.clear()
            if self._bulk.batch and planned and (skip_invalid or not self._report.error_count):
                self._bulk.write([plan for plan, _, _ in planned])
                write_log(
                    self._bulk.batch, {plan.after.patient_id: accepted for plan, accepted, _ in planned}
                )
                self._ids |= {
                    person: plan.after.patient_id for plan, _, people in planned for person in people
                }
                self.has_logged = True

    def remember(self) -> None:
        """Call it once the import has committed."""
        remember_people(self._bulk.hospital, self._ids, self._references)

    def _identify(self) -> dict[Person, str]:
        """Gives each person a record number. Returns why some can have none."""
        doubts: dict[Person, str] = {}
        first: dict[str, Person] = {}  # Of the new patients, by number.
        for people in in_chunks(self._places):
            for person, (number, stored, question, _) in zip(
                people, self._identifier.identify(people), strict=True
            ):
                if question and not stored.entries and self._report.answers.get(number) in first:
                    number, question = self._report.answers[number], None
                elif not (question or stored.entries) and self._may_be_doubled(number, person):
                    question = self._newcomers.meet(number, person.details)
                if question:
                    doubts[person] = question.message
                    if question.stored_number and len(self._report.questions) < limits.ERRORS_LISTED:
                        self._report.questions.append(question._asdict() | {"row": None})
                elif (
                    not stored.entries
                    and person.details
                    and (doubt := _clash(first.setdefault(number, person), person))
                ):
                    doubts[person] = f"Number {number} {doubt}"
                self._store.execute("INSERT INTO people VALUES (?, ?)", (self._places[person], number))
        return doubts

    def _withdraw_moved(self, doubts: dict[Person, str]) -> None:
        """Adds a withdrawal for each patient from whom the sender has moved something."""
        people = list(self._places)
        revised: dict[str, list[tuple[str, str, Statement]]] = {}  # By key: record number, file, statement.
        held: dict[tuple[str, str], list[Statement]] = {}  # By record number and key.
        rows = self._store.execute(
            "SELECT number, person, is_revised, item FROM items JOIN people USING (person)"
            " WHERE key IN (SELECT key FROM items WHERE is_revised) ORDER BY items.rowid"
        )
        for number, place, is_revised, packed in rows:
            if people[place] not in doubts:
                _, statement, file, _ = pickle.loads(packed)
                held.setdefault((number, statement.key), []).append(statement)
                if is_revised:
                    revised.setdefault(statement.key, []).append((number, file, statement))
        statements = (each for some in revised.values() for _, _, each in some)
        for number, log in logged_holders(self._bulk.hospital, statements):
            for statement in reversed(log):
                if statement.key in revised:
                    held.setdefault((number, statement.key), []).insert(0, statement)
        for (number, key), versions in held.items():
            for new_number, file, statement in revised[key]:
                if new_number != number and (taken_back := withdrawal(statement, versions)):
                    self._add_withdrawal(number, file, taken_back)

    def _add_withdrawal(self, number: str, file: str, statement: Statement) -> None:
        place = self._places.setdefault(Person((Number(number),), ()), len(self._places))
        self._store.execute("INSERT OR IGNORE INTO people VALUES (?, ?)", (place, number))
        packed = pickle.dumps((_NO_ROW, statement, file, False))
        self._store.execute("INSERT INTO items VALUES (?, '', 0, ?)", (place, packed))
        self._count += 1

    def _may_be_doubled(self, number: str, person: Person) -> bool:
        """An export comes from a registry that already kept its patients apart."""
        is_exported = person.numbers[0].issuer.startswith(fhir_terms.HOSPITAL)
        return not is_exported and self._identifier.may_ask_if_new(number)

    def _groups(self) -> Iterator[Group]:
        """As many patients as one short transaction takes."""
        people, group, size = list(self._places), Group(), 0
        rows = self._store.execute(
            "SELECT number, person, item FROM items JOIN people USING (person) ORDER BY number, items.rowid"
        )
        for number, own in groupby(rows, itemgetter(0)):
            items = []
            for _, place, packed in own:
                row, statement, file, is_counted = pickle.loads(packed)
                items.append(Item(row, people[place], statement, file))
                if is_counted:
                    self._noted.add((file, row))
                if len(items) > limits.ROWS_PER_PATIENT:
                    raise UserError(
                        f"A patient has over {limits.ROWS_PER_PATIENT:,} items. Send fewer at a time."
                    )
            group.append((number, items))
            size += len(items)
            if len(group) == PATIENTS_PER_QUERY or size >= _ITEMS_AT_A_TIME:
                yield group
                group, size = [], 0
        if group:
            yield group

    def _without_doubts(self, number: str, items: list[Item], doubts: dict[Person, str]) -> list[Item]:
        for file, row, doubt in dict.fromkeys(
            (i.file, i.row, doubts[i.person]) for i in items if i.person in doubts
        ):
            self._report.refuse(Fault(file, row, None, doubt), number)
            self._report.rows["refused"] += 1
        return [item for item in items if item.person not in doubts]

    def _count_items(self, number: str, items: list[Item], outcome: Outcome) -> None:
        report, plan = self._report, outcome.plan
        unclaimed = {entry.slot for entry in plan.changed} if plan else set()
        if plan and plan.changed:
            count_plan(report, number, plan, self._vocabulary.catalogue)
        for (file, row), of_row in groupby(items, lambda item: (item.file, item.row)):
            statements = [item.statement for item in of_row]
            own = unclaimed.intersection(slot for each in statements for slot in outcome.slots.get(each, ()))
            unclaimed -= own
            refusals = [outcome.refused[each] for each in statements if each in outcome.refused]
            left_out = [each for each in statements if each in outcome.left_out]
            for why in dict.fromkeys(refusals):
                report.refuse(Fault(file, row, None, why), number)
            if row == _NO_ROW:
                continue
            for statement in left_out:
                report.leave_out(outcome.left_out[statement], subject_of(statement))
            report.rows["left_out"] -= (file, row) in self._noted and bool(refusals or own)
            if refusals:
                report.rows["refused"] += 1
            elif own and plan:
                report.rows["added" if own.isdisjoint(plan.before.entries) else "updated"] += 1
            elif (file, row) not in self._noted and any(each.entries for each in statements):
                report.rows["left_out" if left_out else "unchanged"] += 1
        if items:
            report.note_patient(number, items[0].file, items[0].row, plan.after if plan else None)


def _clash(first: Person, second: Person) -> str:
    """Why two people who would become one new patient may not be the same. Blank if nothing says so."""
    one, other = Description(first.details), Description(second.details)
    issuers = {first.numbers[0].issuer, second.numbers[0].issuer} - {""}
    if differences(other, one) or (len(issuers) > 1 and not one.same_birth(other)):
        return f"is sent for {one} and for {other}, who may be somebody else. Import the two separately."
    return ""
