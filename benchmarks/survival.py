"""Survival curves and regressions: whether their intervals keep their word."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from benchmarks.suite import Bench, Table
from core.statistics.estimate import Estimate
from core.statistics.regression import NoFit, cox_regression, logistic_regression, p_value
from core.statistics.survival import CENSORED, COMPETING, EVENT, incidence_by_day, log_rank, survival_by_day

# Time is in whole weeks, so that events tie.
WEEKLY_EVENTS, WEEKLY_DEATHS, LAST_WEEK, READ_AT = 0.004, 0.003, 104, 52
LOG_RATIOS = np.array([math.log(2), 0.3, 0])  # Of a yes/no, of a number, and of a yes/no with no effect.
INTERVAL, FALSE_ALARM = 0.95, 0.05


def run(bench: Bench) -> Iterator[Table]:
    yield _coverage(bench)


def one_study(random: np.random.Generator, patients: int) -> dict[tuple[str, float], bool]:
    """Whether each interval held the truth, and whether each test raised a false alarm."""
    design = np.column_stack(
        [random.random(patients) < 0.4, random.normal(size=patients), np.arange(patients) % 2]
    )
    lost = random.integers(1, 2 * LAST_WEEK, patients).clip(max=LAST_WEEK)
    event, death = (
        np.ceil(random.exponential(1 / rate, patients)) for rate in (WEEKLY_EVENTS, WEEKLY_DEATHS)
    )
    found = {}

    def holds(name: str, estimate: Estimate, truth: float) -> None:
        if estimate.low is not None:  # As on a page, a curve without events has no interval.
            found[name, INTERVAL] = estimate.low <= truth <= estimate.high

    def at_reading(weeks: np.ndarray, estimates: list[Estimate]) -> Estimate:
        return estimates[np.searchsorted(weeks, READ_AT, "right") - 1]

    weeks, ends = np.minimum(event, lost), np.where(event <= lost, EVENT, CENSORED)
    holds(
        "Kaplan-Meier at a year",
        at_reading(*survival_by_day(weeks, ends)),
        math.exp(-WEEKLY_EVENTS * READ_AT),
    )
    if test := log_rank(weeks, ends == EVENT, design[:, 2]):
        found["log-rank test, with no difference", FALSE_ALARM] = test.p < FALSE_ALARM
    # An event counts in the week of a death too.
    truth = -math.expm1(-WEEKLY_EVENTS) * np.exp(-(WEEKLY_EVENTS + WEEKLY_DEATHS) * np.arange(READ_AT)).sum()
    competing = incidence_by_day(
        np.minimum(weeks, death), np.where((death < event) & (death <= lost), COMPETING, ends)
    )
    holds("cumulative incidence at a year", at_reading(*competing), truth)

    event = np.ceil(random.exponential(np.exp(-design @ LOG_RATIOS) / WEEKLY_EVENTS))
    had_event = random.random(patients) < expit(design @ LOG_RATIOS - 1)
    try:
        cox = cox_regression(np.minimum(event, lost), event <= lost, design)
        odds = logistic_regression(had_event, np.column_stack([design, np.ones(patients)]))
    except NoFit:
        return found
    for n, name in enumerate(["a yes/no", "a number"]):
        holds(f"hazard ratio of {name}", cox.log_ratios[n], LOG_RATIOS[n])
        holds(f"odds ratio of {name}", odds[n], LOG_RATIOS[n])
    found["check of proportional hazards, where they hold", FALSE_ALARM] = (
        p_value(cox.drifts[0]) < FALSE_ALARM
    )
    return found


def shares_found(seed: int, patients: int, studies: int) -> dict[tuple[str, float], float]:
    """By what was asked, and the share that it should have."""
    random, answers = np.random.default_rng([seed, patients]), defaultdict(list)
    for _ in range(studies):
        for question, answer in one_study(random, patients).items():
            answers[question].append(answer)
    return {question: float(np.mean(each)) for question, each in answers.items()}


def _coverage(bench: Bench) -> Table:
    studies, sizes = 200 if bench.quick else 1000, (60, 1000)
    allowed = 4 * math.sqrt(INTERVAL * FALSE_ALARM / studies)
    table = Table(
        "Intervals that held the truth, and false alarms",
        ["figure", "stated", *(f"{size:,} patients" for size in sizes), "as stated"],
        f"{studies:,} simulated studies of each size, with tied and censored times. A share fails if it is "
        f"over {allowed:.1%} from the stated one, which is four standard errors.",
    )
    found = [shares_found(bench.seed, size, studies) for size in sizes]
    for name, stated in found[0]:
        shares = [each[name, stated] for each in found]
        is_near = all(abs(share - stated) <= allowed for share in shares)
        table.add(name, f"{stated:.0%}", *(f"{share:.1%}" for share in shares), bench.agree(name, is_near))
    return table
