"""Tests whether patterns found in one part of the patients hold in another, and measures their risks."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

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


class Evidence(NamedTuple):
    """For each pattern: its q-value, which is NaN if it was not tested, and whether it is confirmed."""

    q: np.ndarray
    confirmed: np.ndarray


def confirm(
    searched: np.ndarray | None,
    held_out: np.ndarray,
    is_adjusted: np.ndarray | bool = True,
    most_tested: int | None = None,
) -> Evidence:
    """Tests on the held-out patients the patterns that look promising in the searched ones.

    Both arrays have the shape (4, patterns, strata). They count the patients with pattern and event, with
    the pattern, with the event, and in all. If nobody was `searched`, every pattern is tested. A pattern
    must pass Fisher's exact test and, where `is_adjusted`, the Cochran-Mantel-Haenszel test over the
    strata. The false discovery rate is controlled by the method of Benjamini and Hochberg.

    >>> counts = np.array([[30, 11], [50, 50], [40, 40], [200, 200]])[..., None]
    >>> confirm(None, counts).confirmed.tolist()
    [True, False]
    """

    def p_values(counts: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        crude = excess_p(*counts[:, chosen].sum(-1))
        adjusted = np.maximum(crude, stats.norm.sf(stratified_z(*counts[:, chosen])))
        return np.where(np.broadcast_to(is_adjusted, len(q))[chosen], adjusted, crude)

    q = np.full(held_out.shape[1], np.nan)
    tested = np.arange(len(q))
    if searched is not None:
        p = p_values(searched, tested)
        tested = np.argsort(p, kind="stable")[: (p <= FALSE_DISCOVERY_RATE).sum()][:most_tested]
    q[tested] = stats.false_discovery_control(p_values(held_out, tested).clip(0, 1))
    return Evidence(q, q <= FALSE_DISCOVERY_RATE)


def strata_of(patients: pd.DataFrame) -> np.ndarray:
    """A number for each patient's sex and decade of age."""
    decade_and_sex = [(patients.age.astype("float64") // 10).fillna(-1), patients.sex]
    return patients.groupby(decade_and_sex).ngroup().to_numpy()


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
    searched, kept_back = (_four_counts(counts[:, part], all_counts[part]) for part in (0, 1))
    evidence = confirm(searched, kept_back, most_tested=MOST_TESTED)
    figures = {
        "patients": counts.sum((1, 2, 3)).astype(int),
        "events": counts[:, :, 1].sum((1, 2)).astype(int),
        "rate": a / np.where(n1 > 0, n1, np.nan),
        "rest_rate": c / np.where(n0 > 0, n0, np.nan),
        "held_out_risk": relative_risk(*held).value,
        "strength": _strength(counts.sum(1), all_counts.sum(0)),
        **evidence._asdict(),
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


def _four_counts(inside: np.ndarray, everybody: np.ndarray) -> np.ndarray:
    return np.array(np.broadcast_arrays(inside[:, 1], inside.sum(1), everybody[1], everybody.sum(0)))
