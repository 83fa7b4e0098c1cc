"""The watch for drift, on simulated hospitals: how often it cries wolf, and how soon it sees."""

import numpy as np
from scipy.special import expit

from benchmarks.suite import Bench, Table
from mining.algorithms.drift import STEADY, WAITING, drift_verdict
from mining.algorithms.evaluation import Predictions

WINDOW_MONTHS = 24
# What happens to the true log-odds: a shift, and a factor on their distance from the mean.
CHANGES = {
    "no change": (0, 1),
    "odds × 2": (np.log(2), 1),
    "odds × 0.5": (np.log(0.5), 1),
    "slope 0.5": (0, 0.5),
}
HOSPITALS = [(25, 0), (25, WINDOW_MONTHS), (100, 0), (100, WINDOW_MONTHS)]


def alarms_in_a_year(patients_a_month, shift, factor, random, months_before=WINDOW_MONTHS, lost=0.0):
    """Whether any of twelve checks alarms. The change begins with the year. Risks average 7%."""
    month = np.repeat(np.arange(-months_before, 12), patients_a_month)
    spread = random.normal(0, 1.2, month.size)
    true = -3.15 + np.where(month >= 0, shift + factor * spread, spread)
    outcomes = random.random(month.size) < expit(true)
    # Survivors are lost to follow-up, and the others are weighted to stand in for them.
    kept = outcomes | (random.random(month.size) >= lost)
    found = Predictions(outcomes, expit(spread - 3.15), np.where(outcomes, 1, 1 / (1 - lost)))
    windows = (kept & (month > now - WINDOW_MONTHS) & (month <= now) for now in range(12))
    return any(drift_verdict(found.among(rows)) not in (STEADY, WAITING) for rows in windows)


def drift(bench: Bench) -> Table:
    runs = 20 if bench.quick else 100
    table = Table(
        "Prediction: the watch for drift",
        ["new patients a month", "months in use before", *CHANGES],
        f"The share of {runs} simulated years in which any of twelve monthly checks gave an alarm. "
        "The change begins with the year. The event rate is 7%, and a fifth of survivors are lost.",
    )
    for patients, months in HOSPITALS:
        random = np.random.default_rng([bench.seed, patients, months])
        shares = (
            np.mean([alarms_in_a_year(patients, *change, random, months, 0.2) for _ in range(runs)])
            for change in CHANGES.values()
        )
        table.add(patients, months, *(f"{share:.0%}" for share in shares))
    return table
