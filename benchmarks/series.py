"""Time series: the coverage of intervals, and forecasts beside last year's values."""

from collections.abc import Iterator

import numpy as np

from benchmarks.series_workloads import REAL_SERIES, SORTS, Errors, back_test, chicago, simulate
from benchmarks.suite import Bench, Table
from mining.algorithms.series.periods import PER_YEAR, first_day
from mining.algorithms.series.regression import fit_series

TRUE_RATIO = 0.85
TARGET_GAIN = 0.1


def run(bench: Bench) -> Iterator[Table]:
    for name, measure in (("coverage", _coverage), ("forecasts", _forecasts)):
        if bench.wants(name):
            yield measure(bench)


def _coverage(bench: Bench) -> Table:
    runs, random = 100 if bench.quick else 600, np.random.default_rng(bench.seed)
    table = Table(
        "How often the 95% intervals hold the truth",
        ["simulated series", "step", "step, cautious", "trend"],
        f"{runs} series of five years each, with a trend, a season and a step of {TRUE_RATIO} after three. "
        "A wandering level breaks the model's straight trend.",
    )
    for name, sort in SORTS.items():
        hits = []
        for _ in range(runs):
            series, yearly = simulate(sort, 5, random, TRUE_RATIO)
            fit = fit_series(series, first_day(series.periods[3 * series.per_year], sort.step).item())
            assert fit.change
            pairs = (fit.change.ratio, TRUE_RATIO), (fit.change.cautious, TRUE_RATIO), (fit.yearly, yearly)
            hits.append([ratio.low <= truth <= ratio.high for ratio, truth in pairs])
        shares = np.mean(hits, axis=0)
        bench.agree(f"coverage on {name}", bool(shares[1:].min() >= (0.78 if sort.wander else 0.9)))
        table.add(name, *(f"{share:.1%}" for share in shares))
    return table


def _forecasts(bench: Bench) -> Table:
    runs, random = 5 if bench.quick else 20, np.random.default_rng(bench.seed + 1)
    table = Table(
        'Forecasts beside "the same month last year"',
        ["series", "forecasts", "our mean error", "last year's", "smaller by", "within the 95% limits"],
        f"Each forecast is for a year, from the earlier periods only. The target is {TARGET_GAIN:.0%}. Each "
        "simulated series is tested in its fourth to sixth years, and its errors are scaled by last year's.",
    )

    def add(name: str, tested: list[Errors], is_scaled: bool = False) -> None:
        scales = [each.last_year.mean() if is_scaled else 1 for each in tested]
        ours = np.mean([each.ours.mean() / scale for each, scale in zip(tested, scales, strict=True)])
        theirs = 1 if is_scaled else tested[0].last_year.mean()
        within = np.concatenate([each.is_within for each in tested])
        gain = f"{1 - ours / theirs:.1%}" + (
            "" if ours <= (1 - TARGET_GAIN) * theirs else " (under the target)"
        )
        table.add(name, len(within), f"{ours:.3g}", f"{theirs:.3g}", gain, f"{within.mean():.1%}")

    if path := bench.public_file("series/chicago-cardiovascular-deaths.csv"):
        add("Chicago's deaths 1991-94, from each January", [back_test(chicago(path), range(48, 85, 12))])
        add("Chicago's deaths 1991-94, from every month", [back_test(chicago(path), range(48, 85))])
    for name, load in REAL_SERIES.items():
        series = load()
        series = series.part(len(series) - 20 * 12)
        add(
            f"{name}, last 15 years",
            [back_test(series, range(60, len(series) - 11, 42 if bench.quick else 7))],
        )
    for name, sort in SORTS.items():
        year = PER_YEAR[sort.step]
        made = (simulate(sort, 6, random)[0] for _ in range(runs if sort.step == "month" else runs // 5))
        add(f"simulated {name}", [back_test(each, [3 * year, 4 * year, 5 * year]) for each in made], True)
    return table
