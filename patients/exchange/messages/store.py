"""The steps of storing statements that files and feeds share, and the write of a feed's plans."""

from collections.abc import Mapping

from patients.catalogue.current import Catalogue
from patients.exchange.identity import Identified
from patients.exchange.messages.message import PATIENT, Item, Statement
from patients.models import Batch, Patient
from patients.records import batches
from patients.records.entries import IDENTITY
from patients.records.list_index import list_new, relist_changed
from patients.records.validation import Plan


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


def write_plans(batch: Batch, plans: Mapping[str, Plan], catalogue: Catalogue) -> None:
    """`plans` are by record number. Each new patient's record gets its id."""
    new = {number: plan.after for number, plan in plans.items() if not plan.before.entries}
    # An import that is still running may have made the row.
    taken = Patient.objects.filter(hospital_id=batch.hospital_id, record_number__in=new)
    if adopted := dict(taken.values_list("record_number", "pk")) if new else {}:
        batches.adopt(batch, list(adopted.values()))
    for number, record in new.items():
        record.patient_id = adopted.get(number, 0)
    listed = [(plan.before, plan.after) for plan in plans.values() if plan.after.patient_id]
    relist_changed(listed, catalogue)
    if unlisted := [record for record in new.values() if not record.patient_id]:
        list_new(batch, unlisted)
    batches.add_revisions(batch, {p.after.patient_id: p.changed for p in plans.values()}, is_listed=True)
