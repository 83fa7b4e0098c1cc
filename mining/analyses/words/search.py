"""Reads each patient's notes from before the index, and tests every term that enough of them have."""

from array import array
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from accounts.models import User
from core.errors import UserError
from mining.algorithms.confirmation import Claim, Comparison
from mining.analyses import phrases
from mining.analyses.blocks import Pattern, PatternList, Result
from mining.analyses.evidence import judge
from mining.analyses.kind import Members
from mining.analyses.study import Study
from patients.notes.findings import ABSENT, FAMILY, PRESENT, UNCERTAIN
from patients.notes.stored import Note, notes_of
from patients.notes.terms import Terms
from patients.records.entries import FAMILY_NAME, GIVEN_NAME
from patients.records.read import read_records
from patients.records.record import Record
from patients.warehouse.labels import follow_up, label

MOST_TESTED = 10_000
# A word gives way to a longer phrase that nearly all of its patients have.
SHARE_IN_LONGER = 0.9
_LABELS = {PRESENT: "“{}”", ABSENT: "“{}” denied", UNCERTAIN: "“{}” in doubt", FAMILY: "“{}” in a relative"}


def search(study: Study) -> Result:
    labels, fewest = study.labels, study.settings["min_patients"]
    rows, holders, noted = _read(study, study.snapshot.versions)
    if len(rows) < fewest:
        raise UserError(
            f"Fewer than {fewest} of these patients have a note from before their index. Count from a later "
            "one, such as the first heart attack or a cohort's landmark, or import earlier letters."
        )
    if rows.event.nunique() == 1:
        raise UserError(
            f"{'All' if rows.event.all() else 'None'} of the patients with an earlier note and a known "
            "outcome had the event, so there is nobody to compare. A patient whose record never says "
            "whether the event happened is left out."
        )
    # Patients without a note may be followed for longer or shorter, so the cohort's weights do not fit.
    weights = label(study.snapshot, labels.outcome, among=noted).rows.set_index("patient").weight
    rows = rows.assign(weight=rows.patient.map(weights))
    # What nearly everybody has is the letterhead, and says as much of the few who lack it.
    common = {code: each for code, each in holders.items() if fewest <= len(each) <= len(rows) - fewest}
    codes = sorted(set(common) - set(_inside_longer(common)), key=lambda code: (-len(common[code]), code))
    if len(codes) > MOST_TESTED:
        study.notes.append(phrases.COMMONEST_TERMS(kept=MOST_TESTED, found=len(codes)))
        del codes[MOST_TESTED:]
    # Longer notes hold more of every word, so their length is allowed for as follow-up is elsewhere.
    comparison = Comparison(rows.rename(columns={"length": "followed"}), rows.event, study.held_out(rows))

    def match(parts: tuple[str, ...]) -> np.ndarray:
        return common[parts[0]]

    claims = [Claim(comparison, (code,), (code,), match) for code in codes]
    patterns = [{"items": [codes[number]], **figures} for number, figures in judge(study, claims)]
    without_notes = len(labels.rows) - len(rows)
    summary = {
        "event": labels.outcome.event_name(study.catalogue),
        "events": int(rows.event.sum()),
        "rate": float(np.average(rows.event, weights=rows.weight)),
        "left_out": labels.left_out | ({phrases.NO_EARLIER_NOTE(): without_notes} if without_notes else {}),
        "held_out": int(comparison.held_out.sum()),
        "score": study.score_name,
    }
    names = {code: _LABELS[code.partition(":")[0]].format(code.partition(":")[2]) for code in codes}
    title = phrases.WORDS_WITH(outcome=labels.outcome.describe(study.catalogue))
    return Result(len(rows), [PatternList(patterns, names)], title, summary)


def members(study: Study, pattern: Pattern) -> Members:
    assert study.earlier is not None
    rows, holders, _ = _read(study, study.earlier.record_versions or {})
    matching = rows.iloc[holders.get(pattern["items"][0], [])]
    return Members(matching.patient.tolist(), matching.event.tolist())


def _read(study: Study, versions: dict[int, int]) -> tuple[pd.DataFrame, dict[str, np.ndarray], list[int]]:
    """The labelled patients with an earlier note, and for each term the places of those who have it.

    Last come all the patients with such a note, also those whose follow-up ended early.
    """
    hospital, rows = study.scope.hospital, study.scored_rows
    assert hospital is not None
    staff = User.objects.filter(memberships__hospital=hospital).values_list("name", flat=True)
    variables = (name for each in study.catalogue.recordable for name in (each.name, *each.synonyms))
    terms = Terms(variables, [*staff, hospital.city])
    followed, _ = follow_up(study.snapshot, study.labels.outcome)
    index_days = dict(zip(followed.patient.tolist(), followed.index_day.astype("float64"), strict=True))
    labelled, noted = set(rows.patient), []
    lengths: dict[int, int] = {}
    holders: dict[str, array[int]] = defaultdict(lambda: array("i"))
    report = study.progress("Reading the notes", 0.2, 0.8)
    for done, record in enumerate(read_records(list(index_days), version=versions.get(hospital.pk))):
        report(done / len(index_days))
        index_day = index_days[record.patient_id]
        if texts := {note.text for note in notes_of(record) if _written_by(note, record) < index_day}:
            noted.append(record.patient_id)
        if texts and record.patient_id in labelled:
            names = [record.text(FAMILY_NAME), record.text(GIVEN_NAME)]
            for status, words in set().union(*(terms.of(text, names) for text in texts)):
                holders[f"{status}:{words}"].append(len(lengths))
            lengths[record.patient_id] = sum(map(len, texts))
    read = rows.set_index("patient", drop=False).loc[list(lengths)].reset_index(drop=True)
    places = {code: np.array(each) for code, each in holders.items()}
    return read.assign(length=list(lengths.values())), places, noted


def _written_by(note: Note, record: Record) -> float:
    """A note of an admission may bear its first day and yet tell how it ended."""
    day, home = note.entry.day, record.encounter_of(note.entry)
    if day is None:
        return np.inf
    return max(day, home.discharged_on.day or day) if home and home.is_admission else day


def _inside_longer(holders: dict[str, np.ndarray]) -> Iterator[str]:
    for code, own in holders.items():
        status, _, phrase = code.partition(":")
        words = phrase.split()
        for first in range(len(words)):
            for last in range(first + 1, len(words) + bool(first)):
                part = f"{status}:{' '.join(words[first:last])}"
                if part in holders and len(own) >= SHARE_IN_LONGER * len(holders[part]):
                    yield part
