"""Whether patterns found in one part of the patients hold in another."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special, stats

from core.statistics.proportions import adjusted_relative_risk, relative_risk, stratified_z

FALSE_DISCOVERY_RATE = 0.05
# Testing only the most promising patterns leaves the held-out patients more power for each.
MOST_TESTED = 200
LEAST_STRENGTH_TO_ADD = 2.6


def is_held_out(patient_ids: ArrayLike) -> np.ndarray:
    """A fixed half of the patients. Nobody changes sides when records are added."""
    return (pd.util.hash_array(np.asarray(patient_ids, np.int64)) & 1).astype(bool)


def excess_p(both: ArrayLike, exposed: ArrayLike, events: ArrayLike, everybody: ArrayLike) -> np.ndarray:
    """Fisher's exact one-sided test that the exposed have more than their share of the events."""
    return np.nan_to_num(stats.hypergeom.sf(np.subtract(both, 1), everybody, events, exposed), nan=1)


def adjusted_p(
    both: np.ndarray, exposed: np.ndarray, events: np.ndarray, everybody: np.ndarray
) -> np.ndarray:
    """Both tests must agree: one is exact for small counts, and one allows for the last axis's strata."""
    crude = excess_p(both.sum(-1), exposed.sum(-1), events.sum(-1), everybody.sum(-1))
    return np.maximum(crude, stats.norm.sf(stratified_z(both, exposed, events, everybody)))


def strata_of(patients: pd.DataFrame) -> np.ndarray:
    """A number for each patient's sex and decade of age."""
    decade_and_sex = [(patients.age.astype("float64") // 10).fillna(-1), patients.sex]
    return patients.groupby(decade_and_sex).ngroup().to_numpy()


def q_values(p_values: ArrayLike) -> np.ndarray:
    """Benjamini and Hochberg. A pattern is confirmed if its q is at most FALSE_DISCOVERY_RATE."""
    return stats.false_discovery_control(np.clip(p_values, 0, 1))


class Holders:
    """For each item, the rows that hold it, as bits."""

    def __init__(self, items: np.ndarray, offsets: np.ndarray, item_count: int) -> None:
        self.row_count = len(offsets) - 1
        rows = np.repeat(np.arange(self.row_count, dtype=np.int32), np.diff(offsets))
        self._bits = np.zeros((item_count, -(-self.row_count // 8)), np.uint8)
        np.bitwise_or.at(self._bits, (items, rows >> 3), (128 >> (rows & 7)).astype(np.uint8))

    def rows_with(self, items: Sequence[int]) -> np.ndarray:
        shared = np.bitwise_and.reduce(self._bits[list(items)])
        return np.flatnonzero(np.unpackbits(shared, count=self.row_count).view(bool))


def weigh_evidence(
    labelled: pd.DataFrame, held_out: np.ndarray, members: Iterable[np.ndarray]
) -> pd.DataFrame:
    """A row of figures for each pattern, given as the positions of its patients in `labelled`.

    `labelled` has event, weight, age and sex. Patterns must have been found without the held-out rows.
    Counts are of real patients; rates and risks are weighted, and use both parts.
    """
    stratum = strata_of(labelled)
    shape = (2, 2, int(stratum.max()) + 1)  # Held out or not, event or not, stratum.
    event, weight = labelled.event.to_numpy(bool), labelled.weight.to_numpy(float)
    cell = np.ravel_multi_index((held_out.astype(int), event.astype(int), stratum), shape)

    def tally(rows: np.ndarray) -> list[np.ndarray]:
        cells = cell[rows]
        return [np.bincount(cells, by, int(np.prod(shape))).reshape(shape) for by in (None, weight[rows])]

    all_counts, all_weights = tally(np.arange(len(cell)))
    counts, weights = np.reshape([tally(rows) for rows in members], (-1, 2, *shape)).swapaxes(0, 1)
    inflation = np.square(weight[event]).sum() / weight[event].sum() if event.any() else 1

    def groups(inside: np.ndarray, everybody: np.ndarray) -> list[np.ndarray]:
        outside = (everybody - inside).round(9)
        return [inside[:, 1], inside.sum(1), outside[:, 1], outside.sum(1)]

    by_stratum = groups(weights.sum(1), all_weights.sum(0))
    a, n1, c, n0 = (group.sum(-1) for group in by_stratum)
    held = [group.sum(-1) for group in groups(weights[:, 1], all_weights[1])]
    p_found, p_held = (_association_p(counts[:, part], all_counts[part]) for part in (0, 1))
    promising = np.argsort(p_found, kind="stable")[: min(MOST_TESTED, (p_found <= 0.05).sum())]
    q = np.full(len(counts), np.nan)
    q[promising] = q_values(p_held[promising])
    figures = {
        "patients": counts.sum((1, 2, 3)).astype(int),
        "events": counts[:, :, 1].sum((1, 2)).astype(int),
        "rate": a / np.where(n1 > 0, n1, np.nan),
        "rest_rate": c / np.where(n0 > 0, n0, np.nan),
        "held_out_risk": relative_risk(*held).value,
        "strength": _strength(counts.sum(1), all_counts.sum(0)),
        "q": q,
        "confirmed": q <= FALSE_DISCOVERY_RATE,
    }
    for name, estimate in {
        "risk": relative_risk(a, n1, c, n0, inflation),
        "adjusted_risk": adjusted_relative_risk(*by_stratum, inflation=inflation),  # type: ignore[misc]
    }.items():
        figures |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return pd.DataFrame(figures)


def adds_nothing(
    itemsets: Sequence[frozenset[int]], evidence: pd.DataFrame, check: Callable[[], object] = lambda: None
) -> np.ndarray:
    """Among the patients of some shorter pattern that is as well confirmed, it marks no higher risk."""
    patients, events, confirmed = (evidence[name].to_numpy() for name in ("patients", "events", "confirmed"))
    by_first_item: dict[int, list[int]] = {}
    for index, itemset in enumerate(itemsets):
        by_first_item.setdefault(min(itemset), []).append(index)
    pairs = []
    for longer, itemset in enumerate(itemsets):
        check()
        candidates = (shorter for item in itemset for shorter in by_first_item.get(item, []))
        pairs += [(longer, shorter) for shorter in candidates if itemsets[shorter] < itemset]
    long, short = np.array(pairs, int).reshape(-1, 2).T
    is_no_better = excess_p(events[long], patients[long], events[short], patients[short]) > 0.01
    return np.isin(np.arange(len(itemsets)), long[is_no_better & (confirmed[short] >= confirmed[long])])


def repeats_stronger(members: Iterable[np.ndarray], event: np.ndarray) -> list[bool]:
    """Patterns come strongest first. One repeats those kept before it if, given them, it tells no more."""
    first_match, repeats = np.zeros(len(event), int), []
    for rows in members:
        strata = first_match.max() + 1
        inside, everybody = (
            np.bincount(event[which] * strata + first_match[which], minlength=2 * strata).reshape(2, strata)
            for which in (rows, slice(None))
        )
        repeats.append(strata > 1 and bool(_strength(inside[None], everybody)[0] < LEAST_STRENGTH_TO_ADD))
        if not repeats[-1]:
            first_match[rows[first_match[rows] == 0]] = strata
    return repeats


def _strength(inside: np.ndarray, everybody: np.ndarray) -> np.ndarray:
    """The signed root of the deviance, given the strata. Unlike z, it does not flatter rare patterns."""
    events, patients = inside[:, 1].sum(-1), inside.sum((1, 2))
    expected = (inside.sum(1) * everybody[1] / np.maximum(everybody.sum(0), 1)).sum(-1)

    def table(both: np.ndarray) -> np.ndarray:
        others = everybody[1].sum() - both
        return np.array([both, patients - both, others, everybody.sum() - patients - others]).clip(1e-9)

    deviance = 2 * special.kl_div(table(events), table(expected)).sum(0)
    return np.sign(events - expected) * np.sqrt(deviance.clip(0))


def _association_p(inside: np.ndarray, everybody: np.ndarray) -> np.ndarray:
    return adjusted_p(inside[:, 1], inside.sum(1), everybody[1], everybody.sum(0))
