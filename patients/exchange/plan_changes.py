"""Combines one patient's rows into a plan of changes, and refuses rows that conflict or are invalid."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from hospitals.models import Hospital
from patients.exchange.corrections import apply_corrections
from patients.exchange.messages.message import Status
from patients.exchange.parse_rows import Claim, ParsedRow, claim_of, distinct_entries
from patients.models import Patient
from patients.records import entries as fields
from patients.records.dates import EXACT
from patients.records.entries import ATTACK_TYPES, IMPORT, Entry, Reference, variable_of
from patients.records.read import read_records
from patients.records.record import SAME_EVENT_DAYS, Record
from patients.records.validation import Plan, plan_changes

_LIFE_ENDS = (fields.BIRTH, fields.DEATH)
_FINAL = Status.FINAL
_faults_of = attrgetter("faults")


def merged_record_numbers(hospital: Hospital) -> dict[str, str]:
    """The record number that each merged one now leads to."""
    patients = Patient.objects.filter(hospital=hospital)
    merged = dict(patients.filter(state=Patient.State.MERGED).values_list("pk", "record_number"))
    kept = {
        record.patient_id: int(record.text(fields.MERGED_INTO) or 0) for record in read_records(list(merged))
    }
    numbers = {pk: patient.record_number for pk, patient in patients.in_bulk(set(kept.values())).items()}
    survivors = {}
    for patient_id, survivor in kept.items():
        for _ in kept:
            if survivor not in kept:
                break
            survivor = kept[survivor]
        survivors[merged[patient_id]] = numbers.get(survivor, merged[patient_id])
    return survivors


def plan_patient(record_number: str, lines: list[ParsedRow], stored: Record, zone: str) -> Plan | None:
    """The plan of the lines that end up without faults, if there are any."""
    for line in lines:
        if line.status is not _FINAL or line.may_echo_attack or line.layout.mapping.leave_out_after_death:
            apply_corrections(lines, stored)
            _leave_out_after_death(lines, stored)
            _leave_out_echoes(lines, stored)
            break
    while sound := [line for line in lines if not line.faults and (line.entries or line.is_age_unknown)]:
        wanted = _merge(sound)
        if any(map(_faults_of, sound)):
            continue
        if stored.entries:
            wanted = [_exacter(each, stored) if each.variable in _LIFE_ENDS else each for each in wanted]
        number = Entry(fields.RECORD_NUMBER, text=record_number)
        plan = plan_changes(stored, [number, *wanted], zone, IMPORT)
        if objection := plan.changed and _objection(record_number, plan, lines):
            for line in sound:
                line.faults.append((line.layout.heading_of(objection[0]), objection[1]))
        elif not plan.problems:
            return plan
        else:
            _blame(plan, sound)
    return None


def plan_new_patient(record_number: str, entries: list[Entry], zone: str) -> Plan | None:
    """The plan of entries that need no reconciling, unless something speaks against it."""
    plan = plan_changes(Record(), entries, zone, IMPORT)
    return None if plan.problems or _objection(record_number, plan, ()) else plan


def _merge(lines: Sequence[ParsedRow]) -> list[Entry]:
    entries = distinct_entries(lines)
    is_each_its_own = len(set(map(variable_of, entries))) == len(entries)
    if is_each_its_own or len(set(map(claim_of, entries))) == len(entries):
        return entries
    return list(_reconcile(lines).values())


def _reconcile(lines: Sequence[ParsedRow]) -> dict[Claim, Entry]:
    """For lines of which some make the same claim."""
    wanted: dict[Claim, Entry] = {}
    clashes: set[Claim] = set()
    seen: set[int] = set()
    for line in lines:
        for entry in line.entries:
            if id(entry) in seen:
                continue
            seen.add(id(entry))
            slot = claim_of(entry)
            first = wanted.setdefault(slot, entry)
            if first is entry or first == entry:
                continue
            if agreed := _agreed(first, entry):
                wanted[slot] = agreed
            elif line.layout.mapping.keep_repeats and entry is line.result:
                seen.remove(id(entry))
                line.entries[line.entries.index(entry)] = line.result = _as_repeat(entry, wanted)
            elif line.layout.is_redcap and entry.unit and first not in line.entries:
                # A repeating form may be filled in several times on one day.
                line.entries[line.entries.index(entry)] = _as_repeat(entry, wanted)
            else:
                clashes.add(slot)
    if clashes:
        _refuse_clashes(lines, clashes)
    return wanted


def _agreed(first: Entry, second: Entry) -> Entry | None:
    """The one that covers both, where two entries of a slot do not contradict each other."""
    if first.is_removal or second.is_removal:
        return first if second.is_removal else second
    if first.variable == fields.DEATH and None in (first.day, second.day):
        return first if second.day is None else second
    if first.variable in fields.FOLLOW_UP and first.day is not None and second.day is not None:
        return max(first, second, key=lambda entry: entry.day or 0)
    if first.variable == fields.HEART_ATTACK and {first.text, second.text} <= set(ATTACK_TYPES):
        return second if first.text == "unspecified" else first if second.text == "unspecified" else None
    if first._replace(end_day=second.end_day).changes(second):
        return None
    return max(first, second, key=lambda entry: (entry.end_day is None, entry.end_day or 0))


def _as_repeat(entry: Entry, wanted: dict[Claim, Entry]) -> Entry:
    count = 2
    while True:
        repeat = entry._replace(source_id=f"{entry.source_id}#{count}")
        if wanted.setdefault(claim_of(repeat), repeat) == repeat:
            return repeat
        count += 1


def _refuse_clashes(lines: Sequence[ParsedRow], clashes: set[Claim]) -> None:
    claims: dict[Claim, list[tuple[ParsedRow, Entry]]] = defaultdict(list)
    for line in lines:
        for entry in line.entries:
            if claim_of(entry) in clashes:
                claims[claim_of(entry)].append((line, entry))
    for rivals in claims.values():
        first = rivals[0]
        dissenter = next((rival for rival in rivals if not _agreed(first[1], rival[1])), rivals[-1])
        for line, entry in rivals:
            other_line, other = dissenter if _agreed(first[1], entry) else first
            where = f"row {other_line.number}"
            if other_line.layout is not line.layout:
                where += f" of {other_line.layout.sheet.name}"
            scope = "patient" if entry.variable in fields.ONCE_PER_PATIENT else "patient and date"
            message = (
                f"Row {line.number} says {describe_entry(entry)}, but {where} says {describe_entry(other)}"
            )
            message += f" for the same {scope}."
            if other_line is line:
                message = (
                    f"Two columns say {describe_entry(entry)} and {describe_entry(other)} "
                    f"for the same {scope}. Give one its own date or time (--when), or ignore it."
                )
            line.faults.append((line.layout.heading_of(entry.variable), message))


def describe_entry(entry: Entry) -> str:
    if entry.is_removal:
        return "removed"
    return f"{entry.comparator}{entry.text[:60]} {entry.unit}".strip() or str(entry.when)


def _exacter(sent: Entry, stored: Record) -> Entry:
    """A bare year, or "has died", says nothing against the exact date that is known."""
    known = stored.field(sent.variable)
    if known and known.basis == EXACT != sent.basis:
        return known if sent.day is None or abs(sent.day - (known.day or 0)) <= 183 else sent
    return sent


def _objection(record_number: str, plan: Plan, lines: Sequence[ParsedRow]) -> tuple[str, str] | None:
    """A reason why none of these rows can go to this patient, with the field that it concerns."""
    before, after = plan.before, plan.after
    if not before.entries:
        if after.field(fields.BIRTH) or any(line.is_age_unknown for line in lines):
            return None
        if any(entry.variable == fields.AGE for entry in plan.changed):
            return None
        if any(line.faults and _describes_patient(line) for line in lines):
            return fields.RECORD_NUMBER, "The row that describes this patient was refused."
        return fields.BIRTH, (
            f"Patient {record_number} is not registered, and a new patient needs a birth date or an age. "
            'Write "unknown" if neither is known.'
        )
    if before.state != Patient.State.ACTIVE:
        advice = (
            "Restore it first" if before.state == Patient.State.DELETED else "Use the number that was kept"
        )
        return fields.RECORD_NUMBER, f"Record {record_number} was {before.state}. {advice}."
    return None


def _describes_patient(line: ParsedRow) -> bool:
    return any(column.rule.to in (fields.BIRTH, fields.AGE) for column in line.layout.values)


def _blame(plan: Plan, lines: Sequence[ParsedRow]) -> None:
    messages: dict[Reference, list[str]] = defaultdict(list)
    for problem in plan.problems:
        messages[problem.entry.reference].append(problem.message)
    for line in lines:
        blamed = {
            message: entry
            for entry in reversed(line.entries)
            for message in messages.get(entry.reference, ())
        }
        for message, entry in blamed.items():
            is_about_the_day = entry.variable not in fields.ONCE_PER_PATIENT and str(entry.when) in message
            is_about_the_day = is_about_the_day and not line.layout.catalogue.is_time(entry.variable)
            line.faults.append(
                (line.layout.heading_of(fields.VISIT if is_about_the_day else entry.variable), message)
            )
    if not any(line.faults for line in lines):
        for line in lines:
            line.faults.append((None, plan.problems[0].message))


def _leave_out_after_death(lines: Sequence[ParsedRow], stored: Record) -> None:
    if not (lenient := [line for line in lines if line.layout.mapping.leave_out_after_death]):
        return
    sent = (entry for line in lines for entry in line.entries if entry.variable == fields.DEATH)
    death = next(sent, stored.field(fields.DEATH))
    if death and death.day is not None:
        for line in lenient:
            kept = [entry for entry in line.entries if entry.day is None or entry.day <= death.day]
            if len(kept) < len(line.entries):
                line.entries = kept
                line.left_out.append(("Dated after the death", line.layout.sheet.name))


def _leave_out_echoes(lines: Sequence[ParsedRow], stored: Record) -> None:
    """Some systems note a "history of heart attack" with the attack itself. That is no earlier attack."""
    if not (echoes := [line for line in lines if line.may_echo_attack and line.result]):
        return
    entries = [*stored.attack_answers, *(entry for line in lines for entry in line.entries)]
    attacks = [e.day for e in entries if e.variable == fields.HEART_ATTACK and e.text in ATTACK_TYPES]
    for line in echoes:
        noted = line.result.day if line.result else None
        if noted is not None and any(
            day is not None and 0 <= noted - day <= SAME_EVENT_DAYS for day in attacks
        ):
            line.entries = [entry for entry in line.entries if entry is not line.result]
            line.left_out.append(("History of the heart attack recorded with it", line.layout.sheet.name))
