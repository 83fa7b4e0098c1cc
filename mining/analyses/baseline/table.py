"""Builds a baseline table: each characteristic summed up in each group, with standardised differences.

For a table that leaves its hospital, counts are rounded to 5 and percentages come from the rounded counts.
A count of 1 to 10 is hidden, with as many others as it takes to keep it from being worked out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from core.small_counts import counts_to_hide, rounded
from core.statistics.differences import difference_of_means, difference_of_shares
from core.statistics.estimate import HIDDEN
from mining.analyses.baseline.columns import Column
from mining.analyses.blocks import Measure, Table
from patients.models.variable import NO, YES

AUTOMATIC, MEAN, MEDIAN = "auto", "mean", "median"
MOST_SKEW = 1
EVERYBODY = "All"


def published(count: int, fewest: int) -> Measure:
    """A count of patients, which is rounded where it leaves its hospital."""
    return Measure(int(count) if fewest == 1 else rounded(count), int(count))


@dataclass(frozen=True)
class Row:
    """One line of the table. Each list has everybody first, and then each group. None is a hidden value."""

    key: str  # "sbp", or "smoking:current".
    label: str
    cells: list[str]
    figures: list[dict[str, Any] | None]  # The numbers behind each cell.


@dataclass(frozen=True)
class Characteristic:
    column: Column
    rows: list[Row]
    missing: list[int | None]
    difference: float | None  # Standardised, between the two groups that differ most.
    is_withheld: bool  # Some figure of a group is hidden, and so is the difference.


@dataclass(frozen=True)
class Baseline:
    names: list[str]
    sizes: list[int]
    characteristics: list[Characteristic]

    @property
    def headings(self) -> list[str]:
        return [f"{name} (n = {size:,})" for name, size in zip(self.names, self.sizes, strict=True)]

    def table(self, title: str) -> Table:
        has_groups, rows = len(self.names) > 1, []
        for each in self.characteristics:
            difference = HIDDEN if each.is_withheld else _fixed(each.difference, 2)
            ends = [_count_text(each.missing[0], self.sizes[0]), *([difference] if has_groups else [])]
            for position, row in enumerate(each.rows):
                rows.append([row.label, *row.cells, *([""] * len(ends) if position else ends)])
        note = "Percentages are of the patients in whom it was recorded."
        if has_groups:
            between = "" if len(self.names) == 3 else " between any two groups"
            note += f" SMD is the {'largest ' if between else ''}standardised difference{between}."
        if limits := [each.column.name for each in self.characteristics if each.column.limits]:
            note += f' In {", ".join(limits)}, a result such as "<5" counts as 2.5, and ">90" as 90.'
        columns = ["Characteristic", *self.headings, "Not recorded", *(["SMD"] if has_groups else [])]
        return Table(title, columns, rows, note)

    def blanks(self) -> Table:
        rows = [
            [each.column.label, *map(_count_text, each.missing, self.sizes)]
            for each in self.characteristics
            if each.missing[0] != 0
        ]
        return Table("What was not recorded, in each group", ["Characteristic", *self.headings], rows)


def describe(
    columns: Sequence[Column], groups: Column | None, fewest: int = 1, numbers: str = AUTOMATIC
) -> Baseline:
    """Every patient must be in a group, and every group must have `fewest` patients."""
    members: list[Any] = [slice(None)]
    names, sizes = [EVERYBODY], [len(columns[0].values)]
    if groups:
        members += [np.flatnonzero(groups.values == n) for n in range(len(groups.levels))]
        names += map(groups.level_name, groups.levels)
        sizes += groups.counts.tolist()
    characteristics = [
        _categories(each, members, fewest) if each.levels else _number(each, members, fewest, numbers)
        for each in columns
    ]
    return Baseline(names, [published(size, fewest).value for size in sizes], characteristics)


def _hidden(counts: np.ndarray, fewest: int, spare: int | None = None) -> np.ndarray:
    """Which counts to hide. Each row is a group's, and the first row is their total."""
    hidden = np.zeros(counts.shape, bool)
    if fewest > 1:
        for group, cells in enumerate(counts.tolist()):
            hidden[group, list(counts_to_hide(cells, spare))] = True
        hidden[0] = hidden.any(axis=0)
    return hidden


def _categories(column: Column, members: Sequence[Any], fewest: int) -> Characteristic:
    codes = list(column.levels)
    positions = np.nan_to_num(column.values, nan=len(codes)).astype(int)
    exact = np.array([np.bincount(positions[rows], minlength=len(codes) + 1) for rows in members])
    is_one_row = column.is_yes_no and len(codes) == 2
    hidden = _hidden(exact, fewest, codes.index(NO) if is_one_row else None)
    counts = [[published(count, fewest).value for count in group] for group in exact]
    # Beside a hidden number of blanks, a percentage would give it away.
    known = [
        0 if hidden[n, -1] else published(group[:-1].sum(), fewest).value for n, group in enumerate(exact)
    ]
    shown = [codes.index(YES)] if is_one_row else np.flatnonzero(exact[0, :-1]).tolist()
    rows = []
    for level in shown:
        cells = [None if hidden[n, level] else group[level] for n, group in enumerate(counts)]
        figures: list[Any] = [
            None if count is None else {"patients": count, "of": None if hidden[n, -1] else known[n]}
            for n, count in enumerate(cells)
        ]
        label = column.label if is_one_row else f"{column.label}: {column.levels[codes[level]]}"
        texts = list(map(_count_text, cells, known))
        rows.append(Row(f"{column.key}:{codes[level]}", f"{label}, n (%)", texts, figures))
    pairs = combinations([np.array(group[:-1]) for group in counts[1:] if any(group[:-1])], 2)
    missing = [None if hidden[n, -1] else group[-1] for n, group in enumerate(counts)]
    is_withheld = bool(hidden[:, shown].any())
    difference = None if is_withheld else _largest([difference_of_shares(*pair) for pair in pairs])
    return Characteristic(column, rows, missing, difference, is_withheld)


def _number(column: Column, members: Sequence[Any], fewest: int, numbers: str) -> Characteristic:
    values = column.shown
    samples = [values[rows][column.is_known[rows]] for rows in members]
    counts = np.array(
        [[len(each), len(values[rows]) - len(each)] for each, rows in zip(samples, members, strict=True)]
    )
    hidden = _hidden(counts, fewest)
    is_few = [0 < len(each) < fewest for each in samples]
    is_few[0] = is_withheld = any(is_few)
    spread = float(samples[0].std()) if len(samples[0]) else 0
    skew = np.mean((samples[0] - samples[0].mean()) ** 3) / spread**3 if spread > 1e-9 else 0
    is_skewed = numbers == AUTOMATIC and abs(skew) > MOST_SKEW
    # A quartile is some patient's own value, so each quarter must hold enough of them.
    has_quarters = fewest == 1 or all(len(each) >= 4 * fewest or len(each) < fewest for each in samples)
    is_median = (numbers == MEDIAN or is_skewed) and has_quarters
    decimals = 0 if spread >= 100 else 1 if spread >= 2 else 2 if spread >= 0.2 else 3
    cells, figures = [], list[Any]()
    for sample, is_hidden in zip(samples, is_few, strict=True):
        found = {} if is_hidden else _summary(sample, is_median)
        first, *rest = [_fixed(each, decimals) for each in found.values()] or [
            HIDDEN if is_hidden else "none"
        ]
        cells.append(f"{first} ({' to '.join(rest)})" if rest else first)
        kept = {name: round(each, 6 if fewest == 1 else decimals) for name, each in found.items()}
        figures.append(None if is_hidden else kept)
    unit = f" ({column.unit})" if column.unit else ""
    label = f"{column.label}{unit}, {'median (quartiles)' if is_median else 'mean (SD)'}"
    missing = [
        None if hidden[n, 1] else published(count, fewest).value for n, count in enumerate(counts[:, 1])
    ]
    moments = [(each.mean(), each.var(ddof=1)) for each in samples[1:] if len(each) > 1]
    differences = [difference_of_means(*one, *other) for one, other in combinations(moments, 2)]
    difference = None if is_withheld else _largest(differences)
    return Characteristic(column, [Row(column.key, label, cells, figures)], missing, difference, is_withheld)


def _summary(sample: np.ndarray, is_median: bool) -> dict[str, float]:
    if not len(sample):
        return {}
    if is_median:
        quartiles = np.percentile(sample, [50, 25, 75]).tolist()
        return dict(zip(["median", "lower_quartile", "upper_quartile"], quartiles, strict=True))
    return {"mean": float(sample.mean())} | ({"sd": float(sample.std(ddof=1))} if len(sample) > 1 else {})


def _largest(differences: Sequence[float]) -> float | None:
    """None where there is no pair, or where two groups do not overlap at all."""
    return round(max(differences), 4) if differences and np.isfinite(differences).all() else None


def _fixed(number: float | None, decimals: int) -> str:
    return "not available" if number is None else f"{number:,.{decimals}f}"


def _count_text(count: int | None, total: int) -> str:
    if count is None:
        return HIDDEN
    return f"{count:,} ({100 * count / total:.1f}%)" if count and total else f"{count:,}"
