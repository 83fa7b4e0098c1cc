"""Prepares the timeline on a patient's page: visits, admissions and events, newest first."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from patients.catalogue.current import SECTIONS, Catalogue
from patients.models import Variable
from patients.models.variable import NO, YES
from patients.notes.stored import Link, Note
from patients.records import entries as fields
from patients.records.admission_course import headline_delays, state_of
from patients.records.dates import When
from patients.records.display import Grade, grade_of, moment_of, value_of
from patients.records.encounters import Encounter
from patients.records.entries import ATTACK_TYPES, DEATH_CAUSES, Entry, Slot
from patients.records.highlights import procedures_of
from patients.records.record import Record


class Finding(NamedTuple):
    label: str
    value: str  # Empty for a plain yes.
    time: str
    grade: Grade
    link: Link | None = None  # To the sentence that it was read from.


@dataclass
class TimelineDay:
    when: When
    age: int | None
    title: str
    kind: str  # visit, attack or death.
    key: str = ""  # Of its day, if that can be edited.
    sections: dict[str, list[Finding]] = field(default_factory=dict)
    absent: list[tuple[str, Link | None]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    letters: list[Note] = field(default_factory=list)
    is_admission: bool = False
    course: list[str] = field(default_factory=list)  # Of an admission: its treatment, delay and end.

    @property
    def headlines(self) -> list[Finding]:
        """The findings furthest from normal, each variable once."""
        findings = [finding for section in self.sections.values() for finding in section]
        if len(findings) <= 2:
            return findings
        worst = {f.label: f for f in sorted(findings, key=lambda f: f.grade.distance) if f.grade.distance}
        return sorted(worst.values(), key=lambda finding: -finding.grade.distance)[:4]


def timeline(
    record: Record, catalogue: Catalogue, today: int, links: Mapping[Slot, Link], most: int | None = None
) -> tuple[list[TimelineDay], int]:
    """The latest moments, and how many earlier ones there are."""
    days = record.encounters[::-1]
    moments = [_moment(day, record, catalogue, today, links) for day in days[:most]]
    if record.death:
        cause = DEATH_CAUSES.get(record.text(fields.DEATH_CAUSE), "cause not recorded").lower()
        title = f"Died: {'cause unknown' if cause == 'unknown' else cause} {record.text(fields.DEATH_CODE)}"
        moments.insert(0, TimelineDay(record.death, record.age_on(record.death.day), title.strip(), "death"))
    return moments, len(days[most:]) if most else 0


def _moment(
    day: Encounter, record: Record, catalogue: Catalogue, today: int, links: Mapping[Slot, Link]
) -> TimelineDay:
    moment = TimelineDay(day.when, record.age_on(day.when.day), day.label, "visit", day.key)
    if day.is_admission:
        moment.is_admission, moment.course = True, _course(day, record, catalogue, today)
    sections: dict[str, list[Finding]] = {}
    for entry in sorted(
        day.values, key=lambda e: catalogue[e.variable].position if e.variable in catalogue else 0
    ):
        variable = catalogue.get(entry.variable)
        if entry.variable == fields.HEART_ATTACK and entry.text in ATTACK_TYPES:
            moment.kind, moment.title = "attack", _attack_title(entry, record)
        elif entry.variable == fields.HEART_ATTACK and entry.text == NO:
            moment.absent.append(("Heart attack", links.get(entry.slot)))
        elif variable is None:
            continue
        elif variable.key == fields.LETTER:
            moment.letters.append(Note(record.patient_id, entry))
        elif catalogue.section(variable.key) == Variable.Section.NOTE:
            moment.notes.append(entry.text)
        elif variable.kind == Variable.Kind.YES_NO and entry.text == NO:
            moment.absent.append((variable.label, links.get(entry.slot)))
        else:
            value, section = value_of(entry, catalogue), catalogue.section(variable.key)
            grade = Grade() if section == Variable.Section.TREATMENTS else grade_of(entry, record, catalogue)
            time = entry.time if entry.day == day.when.day else moment_of(entry)
            finding = Finding(
                variable.label, "" if value == YES else value, time, grade, links.get(entry.slot)
            )
            sections.setdefault(section, []).append(finding)
    moment.sections = {label: sections[key] for key, label in SECTIONS.items() if key in sections}
    return moment


def _course(admission: Encounter, record: Record, catalogue: Catalogue, today: int) -> list[str]:
    delays = [f"{delay.label} {delay}" for delay in headline_delays(admission)[:1]]
    return [*procedures_of(admission, catalogue), *delays, state_of(record, admission, today)]


def _attack_title(entry: Entry, record: Record) -> str:
    if entry.text == "mi_or_coronary_death":
        return ATTACK_TYPES[entry.text]
    is_new_event = any(attack.when.day == entry.day for attack in record.attacks)
    title = "Heart attack" if is_new_event else "Reinfarction within 28 days"
    return title if entry.text == "unspecified" else f"{title}: {ATTACK_TYPES[entry.text]}"
