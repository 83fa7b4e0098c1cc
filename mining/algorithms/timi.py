"""The TIMI risk scores, from the state on arrival: points, and the risk that goes with them.

Each input is a number or an array, with yes and no as 1 and 0. A blank (NaN) earns no points, so the caller
decides which inputs are needed.

>>> patient = {"age": 76, "heart_rate": 105, "sbp": 95, "killip_class": 2, "weight": 80, "diabetes": 1}
>>> patient |= {"hypertension": 0, "angina": 0, "anterior_or_lbbb": 1, "treated_after_4h": 0}
>>> print(f"{stemi_risk(patient):.1%}, {stemi_points(patient)} points")
35.9%, 12 points
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

# By points. The last holds for any more.
STEMI_RISKS = (0.008, 0.016, 0.022, 0.044, 0.073, 0.124, 0.161, 0.234, 0.268, 0.359)
NSTEMI_RISKS = (0.047, 0.047, 0.083, 0.132, 0.199, 0.262, 0.409)
RISK_FACTORS = ("family_history", "hypertension", "high_cholesterol", "diabetes", "smoker")
NSTEMI_SIGNS = ("known_stenosis", "aspirin", "repeated_angina", "st_deviation", "marker_raised")


def stemi_points(inputs: Mapping[str, Any]) -> Any:
    """Morrow and others, Circulation 2000;102:2031. `sbp` is in mmHg, and `weight` in kg."""
    age = np.asarray(inputs["age"], np.float64)
    return (
        np.select([age >= 75, age >= 65], [3, 2])
        + 3 * np.less(inputs["sbp"], 100)
        + 2 * np.greater(inputs["heart_rate"], 100)
        + 2 * np.greater(inputs["killip_class"], 1)
        + (_count(inputs, ("diabetes", "hypertension", "angina")) > 0)
        + np.less(inputs["weight"], 67)
        + _count(inputs, ("anterior_or_lbbb", "treated_after_4h"))
    )


def nstemi_points(inputs: Mapping[str, Any]) -> Any:
    """Antman and others, JAMA 2000;284:835. It is also for unstable angina."""
    has_three_factors = _count(inputs, RISK_FACTORS) >= 3
    return _count(inputs, NSTEMI_SIGNS) + has_three_factors + np.greater_equal(inputs["age"], 65)


def stemi_risk(inputs: Mapping[str, Any]) -> Any:
    """The probability of death within 30 days."""
    return np.take(STEMI_RISKS, stemi_points(inputs), mode="clip")


def nstemi_risk(inputs: Mapping[str, Any]) -> Any:
    """The probability of death, a heart attack or urgent revascularisation within 14 days."""
    return np.take(NSTEMI_RISKS, nstemi_points(inputs), mode="clip")


def _count(inputs: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return np.sum([np.equal(inputs[name], 1) for name in names], axis=0)
