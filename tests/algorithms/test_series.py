"""Trend, season, the effect of a change, forecasts, the CUSUM, and `mine series`."""

import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

from benchmarks.series_workloads import SORTS, back_test, chicago, simulate
from config.cli import cardiomine
from core.errors import UserError
from core.statistics.regression import logistic_regression
from mining.algorithms.series.cusum import LIMIT, cases_per_signal, cusum
from mining.algorithms.series.forecast import forecast
from mining.algorithms.series.periods import TimeSeries, first_day, period_name, whole_periods
from mining.algorithms.series.regression import fit_series

JANUARY_2020 = 600


def monthly(counts):
    return TimeSeries.of_counts(JANUARY_2020, "month", np.asarray(counts))


@pytest.fixture
def mine(tmp_path):
    """Gives the JSON, or the message of a refusal."""

    def run(text, *options):
        file, output = tmp_path / "in.csv", tmp_path / "out.json"
        file.write_text(text)
        columns = [] if "--date" in options else ["--date", "date", "--count", "count"]
        done = CliRunner().invoke(
            cardiomine, ["mine", "series", str(file), *columns, *options, "-o", str(output)]
        )
        if isinstance(done.exception, UserError):
            return str(done.exception)
        return done.stderr if done.exit_code else json.loads(output.read_text())

    return run


def months_file(counts, spelling="%Y-%m-%d", separator=","):
    days = pd.date_range("2020-01-01", periods=len(counts), freq="MS").strftime(spelling)
    return "\n".join(
        f"{day}{separator}{count}" for day, count in zip(["date", *days], ["count", *counts], strict=True)
    )


@pytest.mark.parametrize(
    ("options", "published"),
    [((), (0.8851, 0.8394, 0.9332)), (("--without-season",), (0.8944, 0.8392, 0.9532))],
)
def test_the_smoking_ban_in_sicily(mine, public_data, options, published):
    columns = ["--date", "year", "--month", "month", "--count", "aces", "--population", "stdpop"]
    found = mine(
        (public_data / "series/sicily.csv").read_text(), *columns, "--change", "2005-01-01", *options
    )
    assert [found["change"][key] for key in ("ratio", "low", "high")] == pytest.approx(published, abs=5e-5)


def test_two_cardiac_surgeons_signal_and_no_other(public_data):
    cases = pd.read_csv(public_data / "series/cardiac-surgery.csv")
    cases["died"] = (cases.status == 1) & (cases.time <= 30)
    early, later = cases[cases.date <= 730], cases[cases.date > 730]
    design = np.column_stack([np.ones(len(early)), early.Parsonnet])
    intercept, slope = (
        each.value for each in logistic_regression(early.died.to_numpy(), design, np.ones(len(early)))
    )
    assert (intercept, slope) == pytest.approx((-3.7928, 0.0799), abs=5e-5)
    signals = {
        surgeon: cusum(own.died.to_numpy(), expit(intercept + slope * own.Parsonnet.to_numpy())).signals
        for surgeon, own in later.groupby("surgeon")
    }
    assert {surgeon: found[0].case + 1 for surgeon, found in signals.items() if found} == {1: 368, 2: 203}


def test_the_cusum_agrees_with_a_plain_loop():
    random = np.random.default_rng(1)
    risks = random.beta(1, 12, 30_000)
    died = random.random(len(risks)) < 1.3 * risks
    total, start, sums, signals = 0, 0, [], []
    for case, (y, p) in enumerate(zip(died, risks, strict=True)):
        sums.append(total := max(0, total + y * np.log(2) - np.log(1 + p)))
        if total >= LIMIT:
            signals.append((start, case))
        if total >= LIMIT or total == 0:
            total, start = 0, case + 1
    found = cusum(died, risks)
    assert len(signals) > 10 and found.signals == signals
    assert np.allclose(found.sums, sums)


def test_the_simulated_false_alarm_rate_is_that_of_the_markov_chain():
    risk, states = 0.08, 1500
    up, down = (round(states * step / LIMIT) for step in (np.log(2 / (1 + risk)), np.log(1 + risk)))
    moves, at = np.zeros((states, states + up)), np.arange(states)
    moves[at, at + up], moves[at, np.maximum(at - down, 0)] = risk, 1 - risk
    exact = np.linalg.solve(np.eye(states) - moves[:, :states], np.ones(states))[0]
    assert cases_per_signal(np.array([risk])) == pytest.approx(exact, rel=0.15)
    assert cases_per_signal(np.array([risk]), odds_ratio=2) < exact / 20


def test_chicago_is_forecast_better_than_by_last_year(public_data):
    errors = back_test(chicago(public_data / "series/chicago-cardiovascular-deaths.csv"), range(48, 96, 12))
    assert errors.last_year.mean() == pytest.approx(81.5, abs=0.05)
    assert errors.ours.mean() < errors.last_year.mean()


@pytest.mark.parametrize("sort", ["overdispersed counts", "shares of 20 to 200"])
def test_intervals_cover_on_simulated_series(sort):
    random, covered = np.random.default_rng(7), []
    for _ in range(60):
        series, yearly = simulate(SORTS[sort], 5, random, ratio=0.8)
        fit = fit_series(series, first_day(series.periods[36], "month").item())
        covered.append([r.low < true < r.high for r, true in ((fit.change.ratio, 0.8), (fit.yearly, yearly))])
    assert np.mean(covered, axis=0).min() > 0.85
    tested = [back_test(simulate(SORTS[sort], 5, random)[0], [48]) for _ in range(6)]
    ours, last_year, is_within = np.concatenate(tested, axis=1)
    assert is_within.mean() > 0.85 and (ours / last_year.mean()).mean() < 1


def test_a_wandering_level_is_seldom_taken_for_a_step():
    random, steps = np.random.default_rng(7), []
    for _ in range(80):
        series, _ = simulate(SORTS["counts with a wandering level"], 5, random)
        change = fit_series(series, first_day(series.periods[36], "month").item()).change
        steps.append([not ratio.low < 1 < ratio.high for ratio in (change.ratio, change.cautious)])
    usual, cautious = np.mean(steps, axis=0)
    assert cautious < 0.15 < 0.25 < usual


def test_the_back_test_reads_only_the_past():
    series = monthly(np.random.default_rng(3).poisson(80, 36))
    errors = [
        abs(forecast(series.part(0, origin), 36 - origin).values.value - series.values[origin:])
        for origin in range(24, 36)
    ]
    # Last year's value wins at no origin of this series, so each of those forecasts is the model's.
    assert forecast(series, 1).back_test.model == pytest.approx(np.concatenate(errors).mean(), rel=1e-3)


def test_last_year_is_the_forecast_where_it_wins():
    year = [30, 90, 10, 70, 20, 80, 55, 15, 95, 40, 5, 60]
    made = forecast(monthly(year * 4), 14)
    assert made.back_test.last_year == 0 < made.back_test.model
    assert made.values.value.tolist() == year + year[:2]
    assert (made.values.low < made.values.value).all() and (made.values.value < made.values.high).all()


def test_a_share_stays_within_its_bounds_and_may_lack_months():
    sizes = np.tile([20.0, 25, 0, 30, 22, 18, 21], 7)
    met = np.random.default_rng(0).binomial(sizes.astype(int), 0.95)
    series = TimeSeries(JANUARY_2020, "month", met / np.maximum(sizes, 1), sizes, "share")
    value, low, high = forecast(series, 12).values
    assert ((low > 0.6) & (value > 0.88) & (high <= 1)).all()
    assert fit_series(series).fitted.min() > 0.85


def test_a_month_that_is_not_over_is_not_a_fall(mine):
    days = pd.date_range("2020-01-15", "2023-06-10")
    counts = np.random.default_rng(0).poisson(10, len(days))
    found = mine(pd.DataFrame({"date": days, "count": counts}).to_csv(index=False), "--forecast", "2")
    assert (found["first"], found["last"], len(found["notes"])) == ("2020-02", "2023-05", 2)
    assert [each["month"] for each in found["forecast"]] == ["2023-06", "2023-07"]
    assert (
        found["forecast"][0]["low"] < 290 < found["forecast"][0]["count"] < 310 < found["forecast"][0]["high"]
    )
    firsts = np.arange("2025-01", "2025-07", dtype="datetime64[M]").astype("datetime64[D]")
    assert period_name(whole_periods(firsts, "month", date(2025, 6, 30))[-1], "month") == "May 2025"


COUNTS = np.random.default_rng(0).poisson(1200, 40).tolist()


@pytest.mark.parametrize(
    "text",
    [
        *(months_file(COUNTS, spelling) for spelling in ("%Y-%m", "%b %Y", "%d/%m/%Y", "%m/%d/%Y", "%Y%m")),
        months_file(COUNTS, "%Y-%m-%dT08:30:00Z"),
        "Admissions\n\n" + months_file([f"{n:,}".replace(",", ".") for n in COUNTS], "%d.%m.%Y", ";").upper(),
        months_file([f'"{n:,}"' for n in COUNTS]) + "\n,\n\n",
    ],
    ids=range(8),
)
def test_a_file_as_people_save_it_gives_the_same_result(mine, text):
    assert mine(text) == mine(months_file(COUNTS))


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        (months_file(COUNTS[:23]), (), "too short: it has 23 whole months"),
        (months_file([0] * 40), (), "zero in every month"),
        (months_file([7] * 40), ("--forecast", "3"), "the same in every month"),
        (months_file([0, 0, 0, 1] * 10), (), "fewer than 20 cases"),
        (months_file(COUNTS), ("--change", "2030-01"), "outside the series, which runs from January 2020"),
        (months_file(COUNTS), ("--change", "Mar 2020"), "2 whole months before"),
        (months_file(COUNTS), ("--change", "soon"), "Write the date as"),
        (months_file(COUNTS), ("--forecast", "61"), "from 1 to 60 months"),
        (months_file(COUNTS[:24] + [0] * 12), ("--change", "2022-01"), "did not converge"),
        (months_file([*COUNTS, -1]), (), "line 42: '-1' is not a number"),
        (months_file([*COUNTS, ""]), (), "line 42: the column 'count' is empty"),
        (months_file(COUNTS) + "\nTotal,48000", (), "line 42: 'Total' is not a date"),
        (months_file(COUNTS) + "\n2023-07-01,5", (), "no row for May 2023, nor for 1 more"),
        ("date,count\n01/02/2020,1\n03/04/2020,1", (), "--dates dmy"),
        ("date,count\n", (), "no rows"),
    ],
    ids=range(15),
)
def test_what_cannot_be_estimated_gets_a_reason(mine, text, options, reason):
    assert reason in mine(text, *options)


def test_a_month_that_the_change_cuts_in_two_is_left_out():
    one, other = (fit_series(monthly([*COUNTS[:24], n, *COUNTS[25:]]), date(2022, 1, 15)) for n in (0, 9000))
    assert one.change.ratio == other.change.ratio
    with pytest.raises(UserError, match="2 after it"):
        fit_series(monthly(COUNTS), date(2023, 2, 15))


def test_the_command_loads_no_django(tmp_path):
    (file := tmp_path / "in.csv").write_text(months_file(COUNTS))
    arguments = ["mine", "series", str(file), "--date", "date", "--count", "count", "-o", f"{file}.json"]
    script = (
        f"import sys, config.cli as c; c.cardiomine({arguments}, standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "mining.algorithms.series.forecast" in loaded and "django" not in loaded
