"""Chooses the characteristics that classes are told apart by, and turns each into a category.

A measurement is cut into thirds. As a Gaussian, a skewed one would make classes of its own tail.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise

import numpy as np
from scipy.stats.contingency import association, crosstab

from core.errors import UserError
from core.words import listed
from mining.algorithms.classes.model import BLANK, Rows
from mining.analyses.baseline.columns import Column, read_columns
from mining.analyses.baseline.search import USUAL_ROWS
from mining.analyses.study import Study
from patients.models.variable import NO, YES
from patients.records.display import rounded

FEWEST, MOST_CONSIDERED, MOST_CHOSEN = 3, 40, 24
LEAST_SHARE_RECORDED, LEAST_SHARE_DIFFERENT = 0.5, 0.03
# Two variables that agree more than this (Cramér's V) say one thing, and would form classes by themselves.
MOST_ASSOCIATION = 0.45
_ROWS_COMPARED = 5_000
_SEXES = {"female": "women", "male": "men"}


@dataclass(frozen=True)
class Indicator:
    """Either `edges`, in the canonical unit, cut a number, or `levels` are the codes of its answers."""

    key: str
    traits: list[str]  # Each category in words, such as "age over 65 years".
    edges: list[float] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, column: Column) -> "Indicator":
        if column.levels:
            levels = [code for code, count in zip(column.levels, column.counts, strict=True) if count]
            return cls(column.key, [_trait(column, code) for code in levels], levels=levels)
        known = column.shown[column.is_known].round(9)
        thirds: list[float] = np.percentile(known, [100 / 3, 200 / 3]).tolist() if len(known) else []
        digits = 3 if len(known) and thirds[0] >= 100 else 2
        edges = sorted(
            {edge for each in thirds if known.min() <= (edge := float(f"{each:.{digits}g}")) < known.max()}
        )
        ends = list(map(rounded, edges))
        spans = (
            [f"up to {ends[0]}", *(f"{a} to {b}" for a, b in pairwise(ends)), f"over {ends[-1]}"]
            if ends
            else []
        )
        traits = [f"{column.name} {span} {column.unit}".strip() for span in spans]
        return cls(column.key, traits, [edge * column.factor + column.offset for edge in edges])

    def codes(self, column: Column) -> np.ndarray:
        if not column.levels:  # A number that is the same in everybody has no edges either.
            codes = np.searchsorted(np.round(self.edges, 9), column.values.round(9))
            return np.where(column.is_known, codes, BLANK).astype(np.int16)
        places = [self.levels.index(code) if code in self.levels else BLANK for code in column.levels]
        return np.array([*places, BLANK], np.int16)[np.nan_to_num(column.values, nan=-1).astype(int)]

    def is_plain(self, category: int) -> bool:
        """Whether it is a "no" or the middle third, which say little about a class."""
        return self.levels[category] == NO if self.levels else 0 < category < len(self.edges)


def _trait(column: Column, code: str) -> str:
    if column.key == "sex" and code in _SEXES:
        return _SEXES[code]
    if code in (YES, NO):
        return column.name if code == YES else f"no {column.name}"
    return f"{column.name}: {column.levels[code].partition(',')[0]}"


def rows_of(indicators: Sequence[Indicator], columns: Sequence[Column]) -> Rows:
    codes = [indicator.codes(column) for indicator, column in zip(indicators, columns, strict=True)]
    return Rows.of(np.stack(codes, axis=1), [len(each.traits) for each in indicators])


def choose_indicators(study: Study) -> tuple[list[Indicator], list[Column]]:
    """Those that were asked for, or else the well recorded ones that do not repeat each other."""
    asked = study.settings["variables"]
    columns = read_columns(study.snapshot, study.scope, asked or _well_recorded(study))
    if not len(columns[0].values):
        raise UserError("No patient matches this cohort.")
    chosen, samples = list[tuple[Indicator, Column]](), []
    for column in columns:
        indicator = Indicator.of(column)
        codes = indicator.codes(column)
        counts = np.bincount(codes[codes != BLANK], minlength=1)
        different = counts.sum() - counts.max()
        if asked and not different:
            raise UserError(
                f"{column.label} is the same in all of these patients, or not recorded at the index, so it "
                "tells no class apart. Leave it out."
            )
        is_rare = different < LEAST_SHARE_DIFFERENT * len(codes)
        if asked or not (is_rare or counts.sum() < LEAST_SHARE_RECORDED * len(codes)):
            chosen.append((indicator, column))
            samples.append(codes[:: len(codes) // _ROWS_COMPARED + 1])
    repeats = [] if asked else _repeats(samples)
    repeated = [chosen[n][1].name for n in repeats]
    chosen = [each for n, each in enumerate(chosen) if n not in repeats][: None if asked else MOST_CHOSEN]
    if len(chosen) < FEWEST:
        raise UserError(
            f"Classes need {FEWEST} characteristics that vary among the patients and are recorded for most "
            f"of them, and there are {len(chosen)}. Choose more variables, or other patients."
        )
    if repeated:
        study.notes.append(f"Left out, for saying much the same as another variable: {listed(repeated)}.")
    return [indicator for indicator, _ in chosen], [column for _, column in chosen]


def patients_read(study: Study) -> np.ndarray:
    """The id of the patient in each row of the columns."""
    return study.snapshot.frame("SELECT patient FROM first_index ORDER BY row").patient.to_numpy()


def _well_recorded(study: Study) -> list[str]:
    """The baseline table's usual rows first, and then the others by how many patients have them."""
    found = study.snapshot.rows(
        """SELECT variable FROM facts JOIN variables USING (variable)
        WHERE NOT is_known_later AND kind != 'text' GROUP BY variable
        HAVING count(DISTINCT patient) >= $share * (SELECT count(*) FROM patients)
        ORDER BY count(DISTINCT patient) DESC, variable""",
        share=LEAST_SHARE_RECORDED,
    )
    keys = ["age", "sex", "attack_type", *(key for (key,) in found if key not in study.catalogue.treatments)]
    return list(dict.fromkeys([*(key for key in USUAL_ROWS if key in keys), *keys]))[:MOST_CONSIDERED]


def _repeats(samples: Sequence[np.ndarray]) -> list[int]:
    """Those that go closely with an earlier one. What four or more share is a class, and no repetition."""
    ties, repeats = np.zeros((len(samples) + 1,) * 2), list[int]()
    for one, other in combinations(range(len(samples)), 2):
        ties[one, other] = ties[other, one] = _cramers_v(samples[one], samples[other])
    for later in range(len(samples)):
        shared = np.sort(np.minimum(ties[later], ties[:later]), axis=1)[:, -2]
        if set(np.flatnonzero(ties[later, :later] > np.maximum(MOST_ASSOCIATION, 1.5 * shared))) - set(
            repeats
        ):
            repeats.append(later)
    return repeats


def _cramers_v(one: np.ndarray, other: np.ndarray) -> float:
    both = (one != BLANK) & (other != BLANK)
    table = crosstab(one[both], other[both]).count
    return association(table) if min(table.shape) > 1 else 0
