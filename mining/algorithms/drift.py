"""Decides whether risks still come true, with a bounded rate of false alarms.

A check tests the level of the risks and their slope, each in both directions. The year's error rate is split
evenly over those four tails and twelve monthly checks (Bonferroni), so checks may share patients.
"""

import numpy as np
from scipy.special import betaincinv, ndtri

from core.statistics.estimate import Z_95
from mining.algorithms.evaluation import Predictions

WAITING, STEADY = "waiting", "steady"
TOO_LOW, TOO_HIGH, TOO_EXTREME, TOO_FLAT = "too_low", "too_high", "too_extreme", "too_flat"
FALSE_ALARMS_A_YEAR = 0.05
TAIL = FALSE_ALARMS_A_YEAR / 12 / 4
TOLERATED = 1.25  # However sure, a ratio or slope within this factor of 1 is no alarm.
FEWEST_EXPECTED = 5
FEWEST_FOR_SLOPE = 30


def drift_verdict(found: Predictions) -> str:
    """
    >>> [drift_verdict(Predictions(np.arange(500) < events, np.full(500, 0.1))) for events in (25, 60, 80)]
    ['too_high', 'steady', 'too_low']
    """
    weights = found.weights
    if found.risks.sum() < FEWEST_EXPECTED:
        return WAITING
    observed, expected = (np.average(shares, weights=weights) for shares in (found.outcomes, found.risks))
    # Clopper and Pearson's limits at the effective size. Unequal risks vary less than they allow for.
    size = weights.sum() ** 2 / (weights @ weights)
    events, others = observed * size, (1 - observed) * size
    if observed > expected * TOLERATED and betaincinv(events, others + 1, TAIL) > expected:
        return TOO_LOW
    if observed < expected / TOLERATED and betaincinv(events + 1, others, 1 - TAIL) < expected:
        return TOO_HIGH
    if found.rarer_count >= FEWEST_FOR_SLOPE and (slope := found.calibration_slope()):
        margin = (slope.high - slope.value) / Z_95 * -ndtri(TAIL)
        if slope.value < min(1 / TOLERATED, 1 - margin):
            return TOO_EXTREME
        if slope.value > max(TOLERATED, 1 + margin):
            return TOO_FLAT
    return STEADY
