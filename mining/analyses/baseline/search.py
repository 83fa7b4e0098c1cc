"""Describes a cohort's patients at their index, in a table with a column for each group."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from core.charts import Axis, Plot, ReferenceLine, Series
from core.errors import UserError
from core.words import listed
from mining.analyses.baseline.columns import Column, read_columns, read_groups
from mining.analyses.baseline.fields import OUTCOMES, is_known_later
from mining.analyses.baseline.table import AUTOMATIC, MEAN, MEDIAN, MOST_SKEW, Baseline, describe, published
from mining.analyses.blocks import Graph, Measure, Result, Text
from mining.analyses.study import Study
from patients.warehouse.cohorts import EVENT_NAMES, Cohort

USUAL_ROWS = (
    *("age", "sex", "bmi", "smoking", "hypertension", "diabetes", "high_cholesterol", "family_history"),
    *("previous_mi", "previous_pci", "previous_cabg", "stroke", "heart_failure", "atrial_fibrillation"),
    *("kidney_disease", "peripheral_artery_disease", "attack_type", "killip_class", "cardiac_arrest"),
    *("heart_rate", "sbp", "dbp", "total_cholesterol", "ldl", "hdl", "glucose", "hba1c", "creatinine"),
    *("haemoglobin", "hs_troponin_t", "hs_troponin_i", "lvef"),
)
LEAST_SHARE_RECORDED = 0.1  # For one of the usual rows to be shown.
MOST_GROUPS = 60
FEWEST_OUTSIDE = 20
NOTABLE_DIFFERENCE = 0.1
ROUNDING = "Counts were rounded to 5, and percentages were worked out from the rounded counts."


def search(study: Study) -> Result:
    settings, fewest = study.settings, study.scope.fewest_patients
    study.progress("Reading the characteristics", 0.2, 0.9)
    keys = settings["variables"] or [
        key for key in USUAL_ROWS if key in ("age", "sex", "attack_type", *study.catalogue)
    ]
    columns, groups, left_out = read_columns(study.snapshot, study.scope, keys), None, dict[str, Measure]()
    if not len(columns[0].values):
        raise UserError("No patient matches this cohort.")
    if settings["by"]:
        groups, left_out = usable_groups(read_groups(study.snapshot, study.scope, settings["by"]), fewest)
        columns = [
            each.among(groups.is_known) for each in columns if not (each.levels and each.key == groups.key)
        ]
        groups = groups.among(groups.is_known)
    columns = _worth_showing(study, columns)
    patients = len(columns[0].values)
    if patients < FEWEST_OUTSIDE and fewest > 1:
        raise UserError(f"A table from outside a hospital needs {FEWEST_OUTSIDE} patients or more.")
    baseline = describe(columns, groups, fewest, settings["numbers"])
    title = f"Baseline characteristics by {groups.name}" if groups else "Baseline characteristics"
    blocks: list[Any] = [Text(_reading(baseline, groups), patients), baseline.table(title)]
    if groups:
        blanks = baseline.blanks()
        blocks += filter(None, [_differences(baseline, groups), blanks if blanks.rows else None])
    if groups and is_known_later(groups.key, study.catalogue):
        study.notes.append(
            "These groups were settled after the index, so the table describes them and shows no cause."
            + (" It does not allow for the length of follow-up." if groups.key in OUTCOMES else "")
        )
    summary = {
        "groups": [
            {"name": name, "patients": size}
            for name, size in zip(baseline.names, baseline.sizes, strict=True)
        ],
        "rows": [
            {"key": row.key, "label": row.label, "unit": each.column.unit, "groups": row.figures}
            | {"missing": each.missing, "smd": each.difference}
            for each in baseline.characteristics
            for row in each.rows
        ],
        "left_out": left_out,
    }
    return Result(baseline.sizes[0], blocks, title, summary, _methods(study, groups))


def usable_groups(groups: Column, fewest: int, smallest: int = 1) -> tuple[Column, dict[str, Measure]]:
    """Without the groups that are too small, and why patients are now in none. At least two remain."""
    counts, smallest = groups.counts, max(fewest, smallest)
    if (counts >= smallest).sum() < 2:
        size = f" of {smallest} patients or more" if smallest > 1 else ""
        raise UserError(
            f"These patients do not fall into two groups{size} by {groups.name}: it is the same in all of "
            "them, or hardly recorded at the index. Compare by something else, or take more patients."
        )
    if (counts >= smallest).sum() > MOST_GROUPS:
        raise UserError(f"There are over {MOST_GROUPS} groups by {groups.name}. Narrow the cohort.")
    left_out = {
        f"had no record of {groups.name}": int((~groups.is_known).sum()),
        f"were in a group of fewer than {smallest}": int(counts[counts < smallest].sum()),
    }
    reasons = {reason: published(count, fewest) for reason, count in left_out.items() if count}
    return groups.with_levels(counts >= smallest), reasons


def _worth_showing(study: Study, columns: Sequence[Column]) -> list[Column]:
    is_chosen = bool(study.settings["variables"])
    kept = [each for each in columns if each.is_known.mean() > (0 if is_chosen else LEAST_SHARE_RECORDED)]
    if not kept:
        raise UserError(
            "None of the table's rows is recorded for these patients at the index. Choose others."
        )
    if is_chosen and (empty := [each.name for each in columns if not each.is_known.any()]):
        study.notes.append(f"Not recorded for any of these patients at the index: {', '.join(empty)}.")
    return kept


def _reading(baseline: Baseline, groups: Column | None) -> str:
    rows = {row.key: row.figures[0] or {} for each in baseline.characteristics for row in each.rows}
    age, women, facts = rows.get("age", {}), rows.get("sex:female", {}), []
    for name in ("mean", "median"):
        if name in age:
            facts.append(f"their {name} age is {age[name]:.0f}")
    if women.get("of"):
        facts.append(f"{women['patients'] / women['of']:.0%} are women")
    reading = (
        f"The table describes {baseline.sizes[0]:,} patients{': ' if facts else ''}{', and '.join(facts)}."
    )
    ranked = _ranked(baseline)
    if not (groups and ranked):
        return reading
    notable = [each.column.name for each in ranked if each.difference >= NOTABLE_DIFFERENCE]
    if not notable:
        return (
            f"{reading} The groups are much alike: no standardised difference reaches {NOTABLE_DIFFERENCE}."
        )
    return (
        f"{reading} Compared by {groups.name}, they differ most in {listed(notable[:3])}. The "
        f"standardised difference is {NOTABLE_DIFFERENCE} or more in {len(notable)} of the {len(ranked)} "
        "characteristics. Allow for these when you compare outcomes. In small groups, chance alone makes "
        "such differences."
    )


def _ranked(baseline: Baseline) -> list[Any]:
    known = [each for each in baseline.characteristics if each.difference is not None]
    return sorted(known, key=lambda each: -(each.difference or 0))


def _differences(baseline: Baseline, groups: Column) -> Graph | None:
    if not (ranked := _ranked(baseline)):
        return None
    smallest = int(np.min(groups.counts))
    points = Series(
        "Standardised difference",
        [Measure(round(each.difference, 2), smallest) for each in ranked],
        shape="points",
    )
    plot = Plot(
        [points],
        [each.column.label for each in ranked],
        y=Axis("Standardised difference"),
        lines=[ReferenceLine(NOTABLE_DIFFERENCE, is_dashed=True)],
        is_sideways=True,
    )
    note = f"In standard deviations, whichever group is higher. The dotted line is at {NOTABLE_DIFFERENCE}."
    return Graph("Where the groups differ", plot, note)


def index_name(cohort: Cohort) -> str:
    """Such as "each patient's first admission in the cohort"."""
    event = f"each patient's first {EVENT_NAMES[cohort.unit]} in the cohort"
    return f"a landmark {cohort.landmark_days} days after {event}" if cohort.landmark_days else event


def _methods(study: Study, groups: Column | None) -> str:
    numbers = {
        AUTOMATIC: f"mean and standard deviation, or median and quartiles if skewness exceeded {MOST_SKEW}",
        MEAN: "mean and standard deviation",
        MEDIAN: "median and quartiles",
    }
    sentences = [
        f"Characteristics were those known at {index_name(study.snapshot.cohort)}.",
        f"Measurements are given as {numbers[study.settings['numbers']]}, and categories as counts with the "
        "percentage of the patients in whom they were recorded. Missing values were not imputed.",
    ]
    if groups:
        sentences.append(
            f"Groups by {groups.name} were compared by absolute standardised differences"
            + (", of which the largest between any two groups is given." if len(groups.levels) > 2 else ".")
        )
    if study.scope.fewest_patients > 1:
        sentences.append(ROUNDING)
    return " ".join(sentences)
