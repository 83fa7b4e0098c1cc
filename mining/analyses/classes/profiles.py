"""What sets each class apart: its name, and the share of its patients who have each trait."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.charts import Plot, Series
from core.small_counts import counts_to_hide
from core.statistics.estimate import HIDDEN
from core.words import capitalised
from mining.algorithms.classes.model import BLANK, Rows
from mining.analyses.blocks import Graph, Measure
from mining.analyses.classes.indicators import Indicator

TRAITS_IN_A_NAME = 3
LEAST_CONTRAST = 0.15  # Between the share of a class that has a trait and the share of the others.


class Trait(NamedTuple):
    """Each array has a value for each class."""

    key: str
    text: str
    is_plain: bool
    shares: np.ndarray  # NaN where it may not leave the hospital.
    contrasts: np.ndarray
    patients: np.ndarray


@np.errstate(invalid="ignore", divide="ignore")
def traits_of(indicators: Sequence[Indicator], rows: Rows, members: np.ndarray, fewest: int) -> list[Trait]:
    """Among the patients who are given to each class, and in whom the variable was recorded."""
    classes, traits, first = members.max() + 1, [], 0
    for indicator, cells in zip(indicators, rows.cells.T, strict=True):
        size, known = len(indicator.traits), cells != BLANK
        pairs = (cells[known].astype(int) - first) * classes + members[known]
        counts = np.bincount(pairs, minlength=size * classes).reshape(size, classes)
        totals, first = counts.sum(axis=0), first + size
        shares = counts / totals
        others = (counts.sum(axis=1, keepdims=True) - counts) / (totals.sum() - totals)
        contrasts = np.nan_to_num(shares - others)
        if fewest > 1:
            for position in range(classes):
                shares[list(counts_to_hide(counts[:, position].tolist())), position] = np.nan
            contrasts[counts < fewest] = 0
        for n, text in enumerate(indicator.traits):
            traits.append(
                Trait(indicator.key, text, indicator.is_plain(n), shares[n], contrasts[n], counts[n])
            )
    return traits


def name_of(traits: Sequence[Trait], position: int) -> str:
    """Such as "Women, age over 68 years, hypertension". A trait counts half if it is plain."""
    ranked = sorted(traits, key=lambda each: -each.contrasts[position] / (1 + each.is_plain))
    telling: dict[str, str] = {}
    for trait in ranked:
        if trait.contrasts[position] >= LEAST_CONTRAST:
            telling.setdefault(
                trait.key, f"{'' if trait.shares[position] >= 0.5 else 'more often '}{trait.text}"
            )
    return capitalised(", ".join(list(telling.values())[:TRAITS_IN_A_NAME]) or "nothing stands out")


def profile_graph(traits: Sequence[Trait], labels: Sequence[str]) -> Graph:
    """For each variable, the trait that sets some class furthest apart. The most telling come first."""
    best: dict[str, Trait] = {}
    for trait in sorted(traits, key=lambda each: (each.is_plain, -each.contrasts.max())):
        best.setdefault(trait.key, trait)
    rows = [
        Series(
            capitalised(trait.text),
            [
                Measure(round(100 * share), count) if share == share else HIDDEN if count else None
                for share, count in zip(trait.shares.tolist(), trait.patients.tolist(), strict=True)
            ],
            shape="heatmap",
        )
        for trait in sorted(best.values(), key=lambda each: -each.contrasts.max())
    ]
    note = "The percentage of each class, among those in whom it was recorded."
    return Graph("What sets the classes apart", Plot(rows, labels, fixed_height=90 + 26 * len(rows)), note)
