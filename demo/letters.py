"""Writes short referral letters for some synthetic patients, dated before their first visit.

They repeat the first visit's history, add some that the record lacks, and speak more often of calf pain and
snoring in those who later had a heart attack.
"""

from random import Random

from hospitals.gate import Gate
from hospitals.models import Hospital
from patients.catalogue.current import current_catalogue
from patients.models import Patient
from patients.models.variable import NO, YES
from patients.notes.stored import letter_entry
from patients.records.bulk import bulk_batch
from patients.records.entries import RECORD_NUMBER
from patients.records.read import read_records
from patients.records.record import Record

MOST_LETTERS = 600
# What is written for yes and for no.
_HISTORY = {
    "diabetes": ("Known type 2 diabetes.", "No diabetes."),
    "hypertension": ("Treated for hypertension.", ""),
    "atrial_fibrillation": ("Has atrial fibrillation.", ""),
}
_UNRECORDED = 0.025  # The chance of a condition that the clinic never wrote down.
# The chance in those who later had a heart attack, and in the others.
_SENTENCES = {
    "Describes calf pain on walking.": (0.5, 0.08),
    "Snores loudly.": (0.5, 0.15),
    "Has some ankle swelling.": (0.14, 0.08),
    "Denies palpitations.": (0.3, 0.3),
    "Has occasional heartburn.": (0.15, 0.15),
    "Lives alone.": (0.2, 0.2),
    "Enjoys gardening.": (0.2, 0.2),
    "A brother has diabetes.": (0.08, 0.08),
    "An echo last month showed an LVEF of 55%.": (0.04, 0.04),
}
_DENIALS = {
    "Describes calf pain on walking.": "No calf pain.",
    "Has some ankle swelling.": "No ankle swelling.",
}


def add_letters(hospital: Hospital) -> None:
    random, catalogue, letters = Random(0), current_catalogue(), {}
    patients = Patient.objects.visible_to(Gate.operator()).filter(hospital=hospital).order_by("pk")
    for record in read_records(list(patients.values_list("pk", flat=True)[:MOST_LETTERS])):
        first = next(iter(record.encounters), None)
        if first and first.when.day and not first.is_admission:
            when = first.when._replace(day=first.when.day - random.randint(10, 40))
            letters[record.text(RECORD_NUMBER)] = [letter_entry(catalogue, _letter(record, random), when)]
    with bulk_batch(Gate.operator(), hospital) as bulk:
        bulk.write(list(bulk.plan(letters).values()))
        bulk.commit()


def _letter(record: Record, random: Random) -> str:
    sentences = ["Thank you for seeing this patient about their cardiovascular risk."]
    for key, (yes, no) in _HISTORY.items():
        answer = next((entry.text for entry in record.by_variable.get(key, [])), "")
        sentences.append(yes if answer == YES or random.random() < _UNRECORDED else no * (answer == NO))
    for sentence, (with_attack, without) in _SENTENCES.items():
        if random.random() < (with_attack if record.attacks else without):
            sentences.append(sentence)
        elif random.random() < 0.3:
            sentences.append(_DENIALS.get(sentence, ""))
    return (
        f"Dear colleague,\n\n{' '.join(filter(None, sentences))}\n\nYours sincerely,\nThe referring practice"
    )
