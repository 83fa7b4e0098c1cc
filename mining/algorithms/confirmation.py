"""Tests whether patterns found in one part of the patients hold in another, and measures their risks.

Every kind of pattern goes through `confirm`. It needs only to know which patients match each pattern.

>>> patients = pd.DataFrame({"smokes": [True, False] * 200, "is_tall": [True] * 200 + [False] * 200})
>>> event = patients.smokes & (patients.index % 3 == 0)
>>> comparison = Comparison(patients, event, is_held_out(patients.index))
>>> match = lambda parts: np.flatnonzero(patients[list(parts)].all(axis=1))
>>> [each.verdict for each in confirm([Claim(comparison, (name,), (name,), match) for name in patients])]
[True, False]
"""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy  # It loads scipy.stats, which takes half a second, only for a study that confirms something.
from numpy.typing import ArrayLike
from scipy import special

from core.statistics.proportions import adjusted_relative_risk, proportion, relative_risk, stratified_z

FALSE_DISCOVERY_RATE = 0.05
# Testing the most promising patterns by themselves leaves the held-out patients more power for each.
MOST_TESTED_FIRST = 200
LEAST_PROMISE = 1.645  # In standard deviations: p = 0.05.
AGE, SEX = "age", "sex"
YEARS_PER_BAND, FOLLOW_UP_BANDS = 5, 5
SEARCHED, HELD_OUT, EVERYBODY = range(3)
AT_ONCE = 500

Match = Callable[[Any], np.ndarray]


def is_held_out(patient_ids: ArrayLike) -> np.ndarray:
    """A fixed half of the patients. Nobody changes sides when records are added."""
    return (pd.util.hash_array(np.asarray(patient_ids, np.int64)) & 1).astype(bool)


class Comparison:
    """Patients who had an event and patients who did not, some of whom were held out of the search.

    `patients` may have the columns age, sex, weight (for censoring, at least 1), followed (the days for which
    each was observed, where no horizon makes these equal) and score (a published risk, as a probability).
    `among` marks those who are compared, by default all. `variable` names the event, where there are several.
    """

    def __init__(
        self,
        patients: pd.DataFrame,
        event: ArrayLike,
        held_out: ArrayLike,
        among: np.ndarray | None = None,
        variable: str = "",
    ) -> None:
        self.patients, self.variable = patients, variable
        self.event, self.held_out = np.asarray(event, bool), np.asarray(held_out, bool)
        self.among = np.ones(len(patients), bool) if among is None else among
        self.weight = np.nan_to_num(self.numbers("weight"), nan=1)
        followed = self.numbers("followed")
        known = followed[np.isfinite(followed)]
        fifths = np.quantile(known, np.arange(1, FOLLOW_UP_BANDS) / FOLLOW_UP_BANDS) if len(known) else []
        bands = [
            self.numbers(AGE) // YEARS_PER_BAND,
            patients.get(SEX, np.zeros(len(patients))),
            np.searchsorted(fifths, followed, "right"),
        ]
        strata = [pd.factorize(band, use_na_sentinel=False)[0] for band in bands]
        self._shape = (2, 2, *(int(each.max(initial=0)) + 1 for each in strata))
        cells = np.ravel_multi_index(
            (self.held_out.astype(int), self.event.astype(int), *strata), self._shape
        )
        self._cells = np.where(self.among, cells, np.prod(self._shape)).astype(np.int32)
        self._is_weighted = bool((self.weight != 1).any())
        self.everybody = self.tally(np.arange(len(patients)))
        self.totals = self.everybody.sum((1, 3, 4, 5))  # Counts and weights, without the event and with it.
        weight, event = self.weight[self.among], self.event[self.among]
        spread = weight * np.square(event - weight[event].sum() / max(weight.sum(), 1))
        # By how many times the weights increase a variance.
        self.inflation = float(np.average(weight, weights=spread)) if spread.any() else 1.0

    def numbers(self, column: str) -> np.ndarray:
        if column not in self.patients:
            return np.full(len(self.patients), np.nan)
        return self.patients[column].to_numpy("float64", na_value=np.nan)

    def tally(self, rows: np.ndarray) -> np.ndarray:
        """By count or weight, searched or held out, no event or event, age, sex and follow-up."""
        cells, size = self._cells[rows], int(np.prod(self._shape))
        counts = np.bincount(cells, minlength=size + 1)
        weights = np.bincount(cells, self.weight[rows], size + 1) if self._is_weighted else counts
        return np.array([counts[:size], weights[:size]], float).reshape(2, *self._shape)

    def unadjusted(self, variables: Collection[str]) -> frozenset[str]:
        """What is said of age or sex alone cannot be adjusted for that."""
        own = {*variables} if {*variables} <= {AGE, SEX} else set()
        return frozenset({AGE, SEX} & {*own, self.variable})

    def strength(
        self, inside: np.ndarray, everybody: np.ndarray, part: int, unadjusted: Collection[str]
    ) -> np.ndarray:
        """By how many standard deviations a tally's events exceed its share of `everybody`'s."""
        (events, patients), (all_events, all_patients) = (
            _by_stratum(tally, part, unadjusted) for tally in (inside, everybody)
        )
        z = stratified_z(events, patients, all_events, all_patients) / np.sqrt(self.inflation)
        expected = (patients * all_events / np.maximum(all_patients, 1)).sum(-1)
        return tempered(z, events.sum(-1), expected, patients.sum(-1))


class Claim(NamedTuple):
    """That the patients who have all the `parts` have the comparison's event more often than the others."""

    comparison: Comparison
    parts: tuple[Any, ...]
    variables: tuple[str, ...]  # One for each part.
    match: Match  # Gives the positions of the patients who have some of the parts, or all.

    @property
    def unadjusted(self) -> frozenset[str]:
        return self.comparison.unadjusted(self.variables)


class Evidence(NamedTuple):
    """Counts are of real patients. Rates and risks are weighted, and use everybody. NaN is no figure."""

    patients: int
    events: int
    rate: float
    rate_low: float
    rate_high: float
    rest_rate: float
    risk: float
    risk_low: float
    risk_high: float
    adjusted_risk: float
    adjusted_risk_low: float
    adjusted_risk_high: float
    held_out_risk: float
    strength: float
    q: float  # NaN if it showed no promise in the searched patients, and so was not tested.
    verdict: bool | None  # None if nobody was held out.


def confirm(claims: Sequence[Claim], progress: Callable[[float], object] = lambda _: None) -> list[Evidence]:
    """Tests on the held-out patients the claims that look promising in the searched ones.

    A claim must pass Fisher's exact test, and a weighted Cochran-Mantel-Haenszel test within age, sex and
    follow-up. The false discovery rate is controlled by the method of Benjamini and Hochberg: first among the
    strongest claims that need all their parts, and among the others only if one of those is confirmed.
    Where everybody is held out, every claim is tested.
    """
    if not claims:
        return []
    alike: dict[tuple[Comparison, frozenset[str]], list[int]] = {}
    for number, claim in enumerate(claims):
        alike.setdefault((claim.comparison, claim.unadjusted), []).append(number)
    frames: list[pd.DataFrame] = []
    for (comparison, unadjusted), numbers in alike.items():
        for start in range(0, len(numbers), AT_ONCE):
            progress(0.8 * sum(map(len, frames)) / len(claims))
            some = numbers[start : start + AT_ONCE]
            inside = np.array([comparison.tally(claims[n].match(claims[n].parts)) for n in some])
            frames.append(pd.DataFrame(_measure(comparison, inside, unadjusted), some))
    figures = pd.concat(frames).sort_index()
    p, q = figures.p.to_numpy(), np.full(len(claims), np.nan)
    held_out = claims[0].comparison.held_out
    if held_out.all():
        q = scipy.stats.false_discovery_control(p)
    elif held_out.any():
        promising = figures.promise[figures.promise >= LEAST_PROMISE].sort_values(
            ascending=False, kind="stable"
        )
        needs_all = parts_test({SEARCHED: LEAST_PROMISE}, lambda: progress(0.8))
        first = list(islice((n for n in promising.index if needs_all(claims[n])), MOST_TESTED_FIRST))
        first_q = scipy.stats.false_discovery_control(p[first])
        q[promising.index] = scipy.stats.false_discovery_control(p[promising.index]).clip(
            min(first_q, default=0)
        )
        q[first] = first_q
    figures = figures.assign(q=q, verdict=q <= FALSE_DISCOVERY_RATE if held_out.any() else None)
    return list(map(Evidence._make, figures[list(Evidence._fields)].itertuples(index=False)))


def parts_test(least: dict[int, float], check: Callable[[], object]) -> Callable[[Claim], bool]:
    """Gives a test of whether each part of a claim raises the risk of the patients who have its other parts.

    `least` has the standard deviations needed in SEARCHED, HELD_OUT or EVERYBODY.
    """

    @lru_cache(maxsize=2000)
    def tally(comparison: Comparison, match: Match, parts: tuple[Any, ...]) -> np.ndarray:
        return comparison.tally(match(parts))

    def needs_all(claim: Claim) -> bool:
        check()
        comparison, parts, variables, match = claim
        for place in range(len(parts) if len(parts) > 1 else 0):
            inside = tally(comparison, match, parts)
            around = np.maximum(inside, tally(comparison, match, parts[:place] + parts[place + 1 :]))
            for part, needed in least.items():
                if (
                    comparison.strength(inside, around, part, comparison.unadjusted([variables[place]]))
                    < needed
                ):
                    return False
        return True

    return needs_all


@np.errstate(divide="ignore", invalid="ignore")
def tempered(z: np.ndarray, events: np.ndarray, expected: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """A score test flatters rare patterns. This shrinks it by as much as Pearson's exceeds the deviance."""
    others = (patients - events).clip(0), (patients - expected).clip(0)
    deviance = 2 * (special.kl_div(events, expected) + special.kl_div(*others))
    pearson = np.square(events - expected) / (expected * (1 - expected / patients))
    return z * np.sqrt(np.nan_to_num(deviance / pearson, nan=1).clip(0, 1))


def _by_stratum(tally: np.ndarray, part: int, unadjusted: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the events and of the patients, with the strata on the last axis."""
    weights = tally.take(1, -6)
    weights = weights.sum(-5) if part == EVERYBODY else weights.take(part, -5)
    if pooled := tuple(axis for name, axis in ((AGE, -3), (SEX, -2)) if name in unadjusted):
        weights = weights.sum(pooled, keepdims=True)
    weights = weights.reshape(*weights.shape[:-3], -1)
    return weights[..., 1, :], weights.sum(-2)


@np.errstate(divide="ignore", invalid="ignore")
def _measure(comparison: Comparison, inside: np.ndarray, unadjusted: Collection[str]) -> dict[str, Any]:
    """`inside` has the tally of each claim."""
    everybody, inflation = comparison.everybody, comparison.inflation
    outside = (everybody - inside).round(9)

    def groups(part: int) -> list[np.ndarray]:
        return [*_by_stratum(inside, part, unadjusted), *_by_stratum(outside, part, unadjusted)]

    a, n1, c, n0 = (group.sum(-1) for group in groups(EVERYBODY))
    counts, all_counts = inside[:, 0].sum((-3, -2, -1)), everybody[0].sum((-3, -2, -1))
    held, all_held = counts[:, 1], all_counts[1]
    exact = np.nan_to_num(
        scipy.stats.hypergeom.sf(held[:, 1] - 1, all_held.sum(), all_held[1], held.sum(1)), nan=1
    )
    figures = {
        "patients": counts.sum((1, 2)).astype(int),
        "events": counts[:, :, 1].sum(1).astype(int),
        "rest_rate": c / n0,
        "held_out_risk": relative_risk(*(group.sum(-1) for group in groups(HELD_OUT))).value,
        "strength": comparison.strength(inside, everybody, EVERYBODY, unadjusted),
        "promise": comparison.strength(inside, everybody, SEARCHED, unadjusted),
        "p": scipy.stats.norm.sf(comparison.strength(inside, everybody, HELD_OUT, unadjusted))
        .clip(exact)
        .clip(0, 1),
    }
    for name, estimate in {
        "rate": proportion(a / inflation, n1 / inflation),
        "risk": relative_risk(a, n1, c, n0, inflation),
        "adjusted_risk": adjusted_relative_risk(*groups(EVERYBODY), inflation=inflation),  # type: ignore[misc]
    }.items():
        figures |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return figures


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
