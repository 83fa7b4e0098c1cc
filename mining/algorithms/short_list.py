"""Chooses from the confirmed patterns a short list in which each line is news.

Lines are taken one at a time. The next is the pattern that adds most to a logistic model of age, sex,
follow-up and the lines above it, so it marks patients or risk that they do not.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from sklearn.linear_model import LogisticRegression

from core.statistics.estimate import Z_95
from mining.algorithms.confirmation import (
    AGE,
    EVERYBODY,
    HELD_OUT,
    SEX,
    Claim,
    Comparison,
    Evidence,
    parts_test,
    tempered,
)

MOST_LINES, MOST_PER_VARIABLE, MOST_CONSIDERED = 20, 4, 300
# In standard deviations. There are far more combinations than single findings, so they have to show more.
LEAST_GAIN, LEAST_GAIN_OF_COMBINATION = 2.6, 3.3
# Of two lines that add about as much, the shorter is easier to use.
WORTH_WITH_ANOTHER_PART = 0.8
LEAST_FOR_EACH_PART = {EVERYBODY: 2.33, HELD_OUT: 1.0}
MOST_OVERLAP = 0.75  # Two lines may share this much of the patients who have either.
# In a large registry even a trifle is significant.
LEAST_LIFT, LEAST_ODDS_RATIO = 1.15, 1.2
# Of the patients with the event, and of those without. Thinning either leaves odds ratios as they are.
MOST_MODELLED = 15_000
FEWEST_EVENTS_TO_JUDGE, FEWEST_IN_A_STEP = 10, 11
MORE, AS_PREDICTED, LESS = "more", "as_predicted", "less"


class Line(NamedTuple):
    claim: int
    steps: list[int]  # For a single finding: the claims about its variable.
    synergy: str | None  # For a combination: how it compares with its parts' odds ratios, multiplied.
    adds_to_score: bool | None  # None where too few patients have a published score.


def short_list(
    claims: Sequence[Claim],
    evidence: Sequence[Evidence],
    eligible: Collection[int] | None = None,
    check: Callable[[], object] = lambda: None,
) -> list[Line]:
    """Best first, from all the claims or the `eligible` ones. No two lines have the same variables."""
    numbers = range(len(claims)) if eligible is None else eligible
    worthy = [n for n in numbers if _is_worthy(claims[n], evidence[n])]
    if not worthy:
        return []
    worthy.sort(key=lambda n: (len(claims[n].parts) > 1, -evidence[n].strength))
    is_split = claims[0].comparison.held_out.any()
    needs_all = parts_test({k: z for k, z in LEAST_FOR_EACH_PART.items() if is_split or k != HELD_OUT}, check)
    waiting = list(islice((n for n in worthy if needs_all(claims[n])), MOST_CONSIDERED))
    # What every pattern had to include, or to end in, is no repetition.
    common = frozenset.intersection(*map(_variables, claims))
    model_of, lines, used = cache(_Model), list[Line](), Counter[str]()
    column_of = cache(lambda n: model_of(claims[n].comparison).column(claims[n].match(claims[n].parts)))
    gains: dict[int, float] = {}
    while waiting and len(lines) < MOST_LINES:
        check()
        stale = [n for n in waiting if n not in gains]
        for comparison, unadjusted in dict.fromkeys(
            (claims[n].comparison, claims[n].unadjusted) for n in stale
        ):
            alike = [
                n for n in stale if (claims[n].comparison, claims[n].unadjusted) == (comparison, unadjusted)
            ]
            gains.update(
                zip(alike, model_of(comparison).gains(list(map(column_of, alike)), unadjusted), strict=True)
            )
        worth = {
            n: gains[n] * WORTH_WITH_ANOTHER_PART ** len(claims[n].parts)
            for n in waiting
            if gains[n] >= _least_gain(claims[n])
        }
        if not worth:
            break
        best = max(worth, key=worth.__getitem__)
        # A part that would still follow its combination goes before it, where it is no repeat.
        while parts := [
            n
            for n in worth
            if claims[n].comparison is claims[best].comparison
            and _variables(claims[n]) < _variables(claims[best])
            and model_of(claims[n].comparison).gains([column_of(n)], claims[n].unadjusted, column_of(best))[0]
            >= _least_gain(claims[n])
        ]:
            best = max(parts, key=worth.__getitem__)
        claim, model = claims[best], model_of(claims[best].comparison)
        steps = _steps(best, claims, evidence, column_of)
        lines.append(Line(best, steps, model.synergy(claim), model.adds_to_score(column_of(best))))
        model.above += map(column_of, steps or [best])
        used.update(_variables(claim) - common)
        spent = {variable for variable, count in used.items() if count >= MOST_PER_VARIABLE}
        waiting = [
            n
            for n in waiting
            if _variables(claims[n]) != _variables(claim) and not spent & _variables(claims[n])
        ]
        waiting = [
            n
            for n in waiting
            if claims[n].comparison is not claim.comparison or not _is_alike(column_of(n), column_of(best))
        ]
        gains = {n: gains[n] for n in waiting if claims[n].comparison is not claim.comparison}
    return lines


def _least_gain(claim: Claim) -> float:
    return LEAST_GAIN if len(claim.parts) == 1 else LEAST_GAIN_OF_COMBINATION


def _variables(claim: Claim) -> frozenset[str]:
    return frozenset({*claim.variables, claim.comparison.variable})


def _is_alike(one: np.ndarray, other: np.ndarray) -> bool:
    return bool((one & other).sum() > MOST_OVERLAP * (one | other).sum())


def _steps(
    line: int, claims: Sequence[Claim], evidence: Sequence[Evidence], column_of: Callable[[int], np.ndarray]
) -> list[int]:
    """The milder and the graver thresholds of a single finding, then other confirmed ones of its variable."""
    comparison, parts, variables, _ = claims[line]
    if len(parts) > 1:
        return []
    same = [
        n for n, each in enumerate(claims) if each.comparison is comparison and each.variables == variables
    ]
    same = [n for n in same if evidence[n].patients >= FEWEST_IN_A_STEP or n == line]
    same.sort(key=lambda n: -evidence[n].patients)
    nested = [
        n for n in same if (column_of(n) <= column_of(line)).all() or (column_of(n) >= column_of(line)).all()
    ]
    return nested + [n for n in same if n not in nested and evidence[n].verdict]


def _is_worthy(claim: Claim, evidence: Evidence) -> bool:
    if evidence.verdict is False or not evidence.strength >= LEAST_GAIN:
        return False
    weights = claim.comparison.totals[1]
    return is_material(evidence.rate, weights[1] / weights.sum())


def is_material(rate: float, usual: float) -> bool:
    """An event that most patients have cannot be made much commoner, but its absence can be halved."""
    return bool(rate >= LEAST_LIFT * usual or 1 - rate <= (1 - usual) / 2)


class _Model:
    """Logistic models of a comparison's event, and score tests of what a further column would add to them."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        classes = (np.flatnonzero(comparison.among & (comparison.event == had)) for had in (False, True))
        self._rows = rows = np.concatenate(
            [np.random.default_rng(0).permutation(each)[:MOST_MODELLED] for each in classes]
        )
        self._event, self._weight = comparison.event[rows], comparison.weight[rows]
        # Patterns were chosen for their luck in the searched patients, so the others judge them.
        self._is_judge = comparison.held_out[rows] | ~comparison.held_out.any()
        sexes = pd.get_dummies(comparison.patients.get(SEX, np.zeros(len(comparison.event))), drop_first=True)
        followed = comparison.numbers("followed")[rows]
        self._background = {
            AGE: _curve(comparison.numbers(AGE)[rows]),
            SEX: list(sexes.to_numpy()[rows].T),
            "followed": _curve(np.minimum(followed, followed[np.isfinite(followed)].max(initial=0))),
        }
        self.above: list[np.ndarray] = []

    def column(self, members: np.ndarray) -> np.ndarray:
        holds = np.zeros(len(self._comparison.event), bool)
        holds[members] = True
        return holds[self._rows]

    def gains(
        self, columns: list[np.ndarray], unadjusted: Collection[str], *also_above: np.ndarray
    ) -> list[float]:
        """What each adds to the lines above, in standard deviations. A trifling odds ratio counts as none."""
        z, log_odds = self._test(
            columns, [*self._given(unadjusted), *self.above, *also_above], np.ones(len(self._rows), bool)
        )
        return np.where(log_odds >= np.log(LEAST_ODDS_RATIO), z, 0).tolist()

    def synergy(self, claim: Claim) -> str | None:
        if len(claim.parts) == 1 or not self._can_judge(self._is_judge):
            return None
        parts = [self.column(claim.match((part,))) for part in claim.parts]
        whole = self.column(claim.match(claim.parts))
        (z,), _ = self._test([whole], self._given(claim.comparison.unadjusted([])) + parts, self._is_judge)
        return MORE if z >= Z_95 else LESS if z <= -Z_95 else AS_PREDICTED

    def adds_to_score(self, column: np.ndarray) -> bool | None:
        score = special.logit(self._comparison.numbers("score")[self._rows].clip(1e-4, 1 - 1e-4))
        is_scored = self._is_judge & ~np.isnan(score)
        if not self._can_judge(is_scored) or column[is_scored].sum() < FEWEST_EVENTS_TO_JUDGE:
            return None
        (z,), _ = self._test([column], _curve(score), is_scored)
        return bool(z >= Z_95)

    def _given(self, unadjusted: Collection[str]) -> list[np.ndarray]:
        return [
            column for name, each in self._background.items() if name not in unadjusted for column in each
        ]

    def _can_judge(self, which: np.ndarray) -> bool:
        return bool(np.bincount(self._event[which], minlength=2).min() >= FEWEST_EVENTS_TO_JUDGE)

    def _test(
        self, columns: list[np.ndarray], given: list[np.ndarray], which: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each column: Rao's score test as a z, and the first step towards its log odds ratio."""
        design = np.array([np.ones(len(which)), *given]).T[which]
        tested = np.array(columns).compress(which, axis=1).astype(float)
        event = self._event[which]
        weight = self._weight[which]
        # The slight ridge keeps a line whose patients all had the event from running off to infinity.
        model = LogisticRegression(C=100, solver="newton-cholesky", fit_intercept=False)
        risk = model.fit(design, event, weight).predict_proba(design)[:, 1]
        spread = weight * risk * (1 - risk)
        shared = tested @ (design * spread[:, None])
        explained = shared @ np.linalg.pinv(design.T @ (design * spread[:, None]), hermitian=True)
        information = tested @ spread - (explained * shared).sum(1)
        residual = weight * (event - risk)
        excess = np.where(information > 1e-6, tested @ residual - explained @ (residual @ design), 0)
        information = information.clip(1e-6)
        z = excess / np.sqrt(information * self._comparison.inflation)
        totals = (tested @ each for each in (weight * event, weight * risk, weight))
        return tempered(z, *totals), excess / information


def _curve(values: np.ndarray) -> list[np.ndarray]:
    """Columns for a line that bends at the thirds of the values, and one that marks blanks."""
    known = values[~np.isnan(values)]
    if len(np.unique(known)) < 2:
        return []
    bends = (np.maximum(values - knot, 0) / known.std() for knot in np.quantile(known, [0, 1 / 3, 2 / 3]))
    return [*map(np.nan_to_num, bends), np.isnan(values)]
