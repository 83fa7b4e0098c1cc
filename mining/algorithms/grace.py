"""GRACE: the risk of dying in hospital after an acute coronary syndrome, from the state on arrival.

The model is that of Granger and others, Archives of Internal Medicine 2003;163:2345. Its inputs are `age`,
`heart_rate`, `sbp` (mmHg), `creatinine` (mg/dL), `killip_class` (1 to 4), and `cardiac_arrest`,
`marker_raised` and `st_deviation` as 1 or 0. Each is a number or an array. A blank (NaN) gives NaN.

>>> patient = {"age": 57, "heart_rate": 70, "sbp": 110, "creatinine": 1.2, "killip_class": 3}
>>> patient |= {"cardiac_arrest": 1, "marker_raised": 0, "st_deviation": 1}
>>> print(f"{grace_risk(patient):.1%}, {grace_points(patient):.0f} points")
21.7%, 209 points
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

INTERCEPT = -7.7035
COEFFICIENTS = {
    "age": 0.0531,
    "heart_rate": 0.0087,
    "sbp": -0.0168,
    "creatinine": 0.1823,
    "killip_class": 0.6931,
    "cardiac_arrest": 1.4586,
    "marker_raised": 0.4700,
    "st_deviation": 0.8755,
}
# The bedside table: the points of each band, by the value at which the band starts.
POINTS: dict[str, dict[float, int]] = {
    "age": {0: 0, 30: 8, 40: 25, 50: 41, 60: 58, 70: 75, 80: 91, 90: 100},
    "heart_rate": {0: 0, 50: 3, 70: 9, 90: 15, 110: 24, 150: 38, 200: 46},
    "sbp": {0: 58, 80: 53, 100: 43, 120: 34, 140: 24, 160: 10, 200: 0},
    "creatinine": {0: 1, 0.4: 4, 0.8: 7, 1.2: 10, 1.6: 13, 2: 21, 4: 28},
    "killip_class": {1: 0, 2: 20, 3: 39, 4: 59},
    "cardiac_arrest": {0: 0, 1: 39},
    "marker_raised": {0: 0, 1: 14},
    "st_deviation": {0: 0, 1: 28},
}


def grace_risk(inputs: Mapping[str, Any]) -> Any:
    """The probability of death in hospital, by the logistic equation."""
    terms = (weight * np.asarray(inputs[name], np.float64) for name, weight in COEFFICIENTS.items())
    return 1 / (1 + np.exp(-INTERCEPT - sum(terms)))


def grace_points(inputs: Mapping[str, Any]) -> Any:
    """The score of the bedside table, which approximates the equation."""
    total: Any = 0.0
    for name, bands in POINTS.items():
        values = np.asarray(inputs[name], np.float64)
        band = np.searchsorted(list(bands), values, side="right") - 1
        total = total + np.where(np.isnan(values), np.nan, np.take(list(bands.values()), band))
    return total
