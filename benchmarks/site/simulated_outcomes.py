"""Runs a kind's own search many times on one simulated registry, with other heart attacks each time.

The records are stored once. Each run only swaps the snapshot's table of heart attacks.
"""

import gc
import json
import re
import sys
import time
from typing import Any

from config.commands.base import open_database

open_database()

# ruff: noqa: E402
import numpy as np
import pandas as pd
from django.utils.module_loading import import_string

from benchmarks.patterns import PATIENTS, SIZES, STRENGTHS
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from jobs.models import Job
from jobs.run import Run
from mining.analyses.blocks import Pattern, PatternList
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.analyses.study import Study
from patients.catalogue.current import current_catalogue
from patients.notes.terms import Terms
from patients.notes.vocabulary import data
from patients.records.bulk import bulk_batch
from patients.records.dates import RELATIVE, When
from patients.records.entries import AGE, HEART_ATTACK, LETTER, VISIT, Entry
from patients.records.values import read_entry
from patients.warehouse.snapshot import Snapshot, open_snapshot

HISTORY = ["diabetes", "hypertension", "alcohol", "family_history", "kidney_disease", "stroke"]
SYMPTOMS = ["chest_pain", "arm_jaw_pain", "breathlessness", "sweating", "nausea", "fainting"]
# Unit, mean and standard deviation.
MEASUREMENTS = {"sbp": ("mmHg", 135, 18), "total_cholesterol": ("mg/dL", 215, 40)}
WRITTEN = {key: key.replace("_", " ") for key in HISTORY + SYMPTOMS} | {"family_history": "gout"}
CHAFF = [
    word
    for group in ("symptoms", "signs", "diseases")
    for word in data("words")["groups"][group].split()
    if not any(word in each for each in WRITTEN.values())
]
VISIT_DAYS = np.array([0, 700, 1400, 2100])
# An episode's size counts the outcome, and a star pattern holds one result.
LONGEST = {"words": 1, "episodes": 2, "star": 1}
PREVALENCE, YEARLY_HAZARD = 0.3, 0.012


class Registry:
    """Older patients have more history and higher values. Follow-up ends after 2 to 16 years."""

    def __init__(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.age, self.is_male = random.integers(40, 80, PATIENTS), random.random(PATIENTS) < 0.5
        self.last_day = random.integers(730, 5840, PATIENTS)
        self.is_seen = self.last_day[:, None] > VISIT_DAYS
        older = (self.age - 60) / 12
        self.has = {key: (random.random(self.is_seen.shape) < PREVALENCE) & self.is_seen for key in SYMPTOMS}
        self.has |= {key: (random.random(PATIENTS) < PREVALENCE + 0.08 * older)[:, None] for key in HISTORY}
        self.values = {
            key: (mean + spread * (0.3 * older + random.normal(size=PATIENTS)).clip(-3, 3)).astype(int)
            for key, (_, mean, spread) in MEASUREMENTS.items()
        }

    def store(self, hospital: Hospital, has_letters: bool) -> None:
        catalogue, records = current_catalogue(), {}
        for row in range(PATIENTS):
            visits: dict[int, dict[str, object]] = {
                int(day): {key: "yes" for key in SYMPTOMS if self.has[key][row, number]}
                for number, day in enumerate(VISIT_DAYS[self.is_seen[row]])
            }
            visits[0] |= {AGE: self.age[row]} | {key: self.has[key][row, 0] for key in HISTORY}
            visits[0] |= {key: f"{self.values[key][row]} {unit}" for key, (unit, *_) in MEASUREMENTS.items()}
            visits[int(self.last_day[row])] = {HEART_ATTACK: "no"}
            entries = [read_entry(catalogue, "sex", "male" if self.is_male[row] else "female")]
            for day, values in visits.items():
                entries.append(Entry(VISIT, RELATIVE, day))
                entries += [
                    read_entry(catalogue, key, str(values[key]), When(RELATIVE, day)) for key in values
                ]
            if has_letters:
                entries.append(read_entry(catalogue, LETTER, self.letter(row), When(RELATIVE, -7)))
            records[str(row)] = entries
        with bulk_batch(Gate.operator(), hospital) as bulk:
            bulk.write(list(bulk.plan(records).values()))
            bulk.commit()

    def letter(self, row: int) -> str:
        """It names or denies each finding of the first visit, among up to 40 complaints that mean nothing."""
        random = np.random.default_rng([row, 2])
        said = [f"{'Has' if has[row, 0] else 'No'} {WRITTEN[key]}." for key, has in self.has.items()]
        return " ".join([*said, *(f"Has {word}." for word in random.choice(CHAFF, random.integers(40)))])

    def attack_days(
        self, random: np.random.Generator, onsets: list[np.ndarray], strength: float = 1
    ) -> np.ndarray:
        """From the day that a patient has an effect's findings, it adds to their hazard."""
        wait = 365 / (YEARLY_HAZARD * np.exp(0.04 * (self.age - 60) + 0.5 * (self.is_male - 0.5)))
        extra = (onset + random.exponential(wait / (strength - 1)) for onset in onsets)
        return np.ceil(np.min([random.exponential(wait), *extra], axis=0))

    def onset(self, keys: list[str], is_ordered: bool) -> np.ndarray:
        """The day on which each patient has all the findings. Infinity for those who never do."""
        if not is_ordered:
            return np.where(np.all([self.has[key][:, 0] for key in keys], axis=0), 0, np.inf)
        day = np.full(PATIENTS, -1.0)
        for key in keys:
            day = np.where(self.has[key] & (day[:, None] < VISIT_DAYS), VISIT_DAYS, np.inf).min(1)
        return day


def measure(
    kind: str, settings: dict[str, Any], is_ordered: bool, seed: int, shuffles: int, plantings: int
) -> dict[str, Any]:
    registry, random = Registry(seed), np.random.default_rng([seed, 1])
    has_letters = kind == "words"
    name = "Simulated, with letters" if has_letters else "Simulated"
    hospital, is_new = Hospital.objects.get_or_create(name=name, defaults={"is_synthetic": True})
    if is_new:
        registry.store(hospital, has_letters)
    if has_letters:  # They are the same in every run, so each is read once.
        Terms.of = _remembered(Terms.of)  # type: ignore[method-assign]
    form = AnalysisForm(KINDS[kind], Gate.operator().scope(hospital.pk, Use.ANALYSES), settings)
    form.check()
    longest = LONGEST.get(kind) or form.settings_form.cleaned_data.get("max_conditions", max(SIZES))
    with open_snapshot(form.scope) as snapshot:
        gc.freeze()  # Or the collector walks all of Django in every run.
        snapshot.rows("SET threads = 1; CREATE TEMP TABLE unharmed AS FROM stored_patients")
        snapshot.rows("CREATE TEMP TABLE no_attacks AS FROM stored_attacks")
        # Row numbers stand for the patients, so their ids must follow the order in which they were drawn.
        assert (
            snapshot.frame("FROM unharmed ORDER BY patient").last_day.tolist() == registry.last_day.tolist()
        )
        days, started = registry.attack_days(random, []), time.process_time()
        runs = (_search(form, snapshot, random.permutation(days)) for _ in range(shuffles))
        confirming = sum(any(pattern.get("verdict") for pattern in patterns) for patterns in runs)
        seconds, planted = (time.process_time() - started) / shuffles, []
        for strength in STRENGTHS:
            found, false_lines = np.zeros(len(SIZES), int), 0
            for _ in range(plantings):
                # To a tree, that a symptom goes with a heart attack is no news.
                pool = SYMPTOMS if is_ordered else HISTORY if kind == "trees" else SYMPTOMS + HISTORY
                keys = random.permutation(pool).tolist()
                effects = [[keys.pop() for _ in range(size)] for size in SIZES if size <= longest]
                onsets = [registry.onset(effect, is_ordered) for effect in effects]
                lines = _lines(_search(form, snapshot, registry.attack_days(random, onsets, strength)))
                found[: len(effects)] += [set(effect) in lines for effect in effects]
                false_lines += sum(
                    not line.isdisjoint({*registry.has, *MEASUREMENTS, *CHAFF}.difference(*effects))
                    for line in lines
                )
            counts = [
                int(count) if size <= longest else None for size, count in zip(SIZES, found, strict=True)
            ]
            planted.append([counts, false_lines])
    return {"confirming": confirming, "seconds": seconds, "planted": planted}


def _remembered(read: Any) -> Any:
    terms: dict[str, object] = {}
    return lambda self, text, names: terms.get(text) or terms.setdefault(text, read(self, text, names))


def _search(form: AnalysisForm, snapshot: Snapshot, attack_days: np.ndarray) -> list[Pattern]:
    """An attack after the end of follow-up is never recorded."""
    snapshot.sql.register("drawn", pd.DataFrame({"place": np.arange(1, PATIENTS + 1), "day": attack_days}))
    snapshot.rows(
        """CREATE OR REPLACE TEMP VIEW stored_attacks AS FROM no_attacks UNION ALL BY NAME
        SELECT patient, hospital, day::INTEGER AS day, (first_age + day // 365)::SMALLINT AS age,
            'unspecified' AS type, 1::SMALLINT AS ordinal
        FROM (SELECT *, row_number() OVER (ORDER BY patient) AS place FROM unharmed) JOIN drawn USING (place)
        WHERE day <= last_day;
        CREATE OR REPLACE TEMP VIEW stored_patients AS
        SELECT * REPLACE ((patient IN (SELECT patient FROM stored_attacks))::SMALLINT AS attacks)
        FROM unharmed"""
    )
    result = import_string(form.kind.search)(Study(Run(Job()), form, snapshot, None))
    return next(block for block in result.blocks if isinstance(block, PatternList)).patterns


def _lines(patterns: list[Pattern]) -> list[set[str]]:
    """The variables that each line of the short list names, of those that the registry records."""
    recorded = {*HISTORY, *SYMPTOMS, *MEASUREMENTS, *CHAFF, AGE, "sex"}
    listed = (
        each for each in patterns if each.get("verdict") and not each["folded"] and not each.get("level")
    )
    named = (
        each.get("variables", each["items"])
        for each in listed
        if HEART_ATTACK in each.get("variables", [HEART_ATTACK])
    )
    keys = {f"present:{words}": key for key, words in (WRITTEN | {word: word for word in CHAFF}).items()}
    return [recorded & {keys.get(item) or re.split(r"\W", item)[0] for item in items} for items in named]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
