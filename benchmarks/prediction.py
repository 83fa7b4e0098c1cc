"""The default model beside its peers: accuracy on public tables, the watch for drift, then speed."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks import heart_tables
from benchmarks.prediction_drift import drift
from benchmarks.prediction_peers import BAGS, KNOTS, PAIRS, BoostingMachine, GaussianBaseline, SplineBaseline
from benchmarks.suite import Bench, Table
from benchmarks.timing import time_call
from mining.algorithms.bayes import NaiveBayes
from mining.algorithms.evaluation import Predictions
from mining.algorithms.logistic import LogisticBaseline

LOG_LOSS_TOLERANCE = 0.005
RESAMPLES = 100
PEERS = {"logistic": LogisticBaseline, "on splines": SplineBaseline, "EBM": BoostingMachine}
LEVEL = 2  # Standard errors of the paired difference.


def run(bench: Bench) -> Iterator[Table]:
    if erbil := bench.public_file("other-tables/erbil.csv"):
        # On tables this small, threads in the linear algebra only slow every model down.
        with threadpool_limits(1):
            yield floors(bench, erbil.parents[1])
            if not bench.quick:
                yield beside_the_best(erbil.parents[1])
                yield other_outcomes(erbil.parents[1])
    yield drift(bench)
    yield speed(bench)


def _cell(found: heart_tables.Accuracy) -> str:
    return f"{found.auroc:.3f} / {found.log_loss:.3f} / {found.slope:.2f}"


def floors(bench: Bench, data: Path) -> Table:
    table = Table(
        "Prediction: floors, and blank values",
        ["task", "GaussianNB", "logistic regression", "NaiveBayes()", "floor", "met"],
        "Out-of-fold AUROC / log-loss / calibration slope. Met: AUROC at or above the floor, log-loss within "
        f"{LOG_LOSS_TOLERANCE} of logistic regression's and, with 30% of test values blank, a higher AUROC.",
    )
    for name, (load, *least) in heart_tables.TASKS.items():
        task = load(data)
        results = [
            heart_tables.measure(task, model) for model in (GaussianBaseline, LogisticBaseline, NaiveBayes)
        ]
        for blanked, (gaussian, logistic, ours) in enumerate(zip(*results, strict=True)):
            met = ours.auroc >= max(least[blanked], logistic.auroc if blanked else 0)
            met &= ours.log_loss <= logistic.log_loss + LOG_LOSS_TOLERANCE
            label = f"{name}, blanked" if blanked else name
            cells = map(_cell, (gaussian, logistic, ours))
            table.add(label, *cells, f"{least[blanked]:.3f}", bench.agree(label, met))
    return table


def beside_the_best(data: Path) -> Table:
    table = Table(
        "Prediction: beside the best",
        ["task", *PEERS, "NaiveBayes()", "AUROC less the best", "log-loss less the best", "level"],
        "Out-of-fold AUROC / log-loss. The differences are from the best peer on each figure, with the "
        f"standard error of {RESAMPLES} paired resamples of the patients. Level: neither is worse by {LEVEL} "
        f"standard errors. Splines are cubic, with {KNOTS} knots at quantiles. The explainable boosting "
        f"machine (EBM) has interpret-core's defaults, but for {BAGS} outer bags and {PAIRS} pairs.",
    )
    tasks = {name: load for name, (load, *_) in heart_tables.TASKS.items()} | heart_tables.MORE_TASKS
    for name, load in tasks.items():
        task = load(data)
        risks = [heart_tables.out_of_fold(task, model)[:, 0] for model in (*PEERS.values(), NaiveBayes)]
        figures = np.array([_figures(task.outcomes, one) for one in risks])
        cells, is_level = [f"{auroc:.4f} / {loss:.4f}" for auroc, loss in figures], True
        for column, sign in enumerate((1, -1)):
            best = (sign * figures[:-1, column]).argmax()
            gap = figures[-1, column] - figures[best, column]
            error = _paired_errors(task.outcomes, risks[-1], risks[best])[column]
            cells.append(f"{gap:+.4f} ± {error:.4f}")
            is_level &= sign * gap > -LEVEL * error
        table.add(name, *cells, "yes" if is_level else "**no**")
    return table


def _figures(outcomes: np.ndarray, repeats: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    pooled = [Predictions(outcomes, risks, weights) for risks in repeats]
    return np.mean([[one.auroc().value, one.log_loss().value] for one in pooled], axis=0)


def _paired_errors(outcomes: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    draws = np.random.default_rng(0).poisson(size=(RESAMPLES, outcomes.size))
    return np.std([_figures(outcomes, ours, w) - _figures(outcomes, theirs, w) for w in draws], axis=0)


def other_outcomes(data: Path) -> Table:
    table = Table(
        "Prediction: other outcomes, and a large table",
        ["task", "logistic", "on splines", "NaiveBayes()", "logistic, blanked", "NaiveBayes(), blanked"],
        "Out-of-fold AUROC / log-loss / calibration slope.",
    )
    for name, load in heart_tables.OTHER_OUTCOMES.items():
        models = (LogisticBaseline, SplineBaseline, NaiveBayes)
        logistic, splines, ours = (heart_tables.measure(load(data), model) for model in models)
        table.add(name, *map(_cell, (logistic[0], splines[0], ours[0], logistic[1], ours[1])))
    return table


def speed(bench: Bench) -> Table:
    table = Table(
        "Prediction: speed",
        [
            *("rows", "train", "logistic", "ratio (target 1x)", "score", "logistic", "ratio (target 2x)"),
            *("memory", "logistic", "AUROC", "logistic"),
        ],
        "12 numbers and 12 categories with a tenth blank, from 8 hospitals. The peer is a scikit-learn "
        "pipeline: impute, scale, one-hot, and one logistic fit with no tuning. Times are CPU time. "
        "Memory includes the rows.",
    )
    for rows in (100_000,) if bench.quick else (100_000, 1_000_000):
        ours, peer = (
            time_call(train_and_score, name, rows, bench.seed, warm=False) for name in ("ours", "peer")
        )
        cells = [
            cell
            for mine, theirs in zip(ours.value[:2], peer.value[:2], strict=True)
            for cell in (f"{mine:.3g} s", f"{theirs:.3g} s", f"{theirs / mine:.1f}x")
        ]
        table.add(rows, *cells, ours.memory, peer.memory, f"{ours.value[2]:.3f}", f"{peer.value[2]:.3f}")
    return table


def train_and_score(name: str, rows: int, seed: int) -> tuple[float, float, float]:
    findings, outcomes = generated_patients(rows, seed)
    model = NaiveBayes() if name == "ours" else logistic_pipeline()
    start = time.process_time()
    model.fit(findings, outcomes)
    trained = time.process_time()
    risks = model.predict_proba(findings)[:, 1]
    scored = time.process_time()
    return trained - start, scored - trained, Predictions(outcomes, risks).auroc().value


def logistic_pipeline():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    preparation = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (categories, make_column_selector(dtype_include="category")),
    )
    return make_pipeline(preparation, LogisticRegression(max_iter=1000))


def generated_patients(rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Correlated findings. Levels are numbers, which the peer handles far faster than text."""
    random = np.random.default_rng(seed)
    frailty, hospitals = random.normal(size=rows), random.integers(8, size=rows)
    columns, log_odds = {"hospital": pd.Categorical(hospitals)}, hospitals / 10 - 2.5
    for position in range(24):
        values = 0.5 * frailty + random.normal(size=rows)
        log_odds += random.uniform(0, 0.2) * values
        blank = random.random(rows) < 0.1
        if position < 12:
            measured = np.exp(values / 2) * 50 if position % 3 == 0 else values * 15 + 120
            columns[f"number_{position}"] = np.where(blank, np.nan, measured.round(1))
        else:
            cuts = np.linspace(0.5, -1, position % 4 + 1)[::-1]
            codes = np.where(blank, -1, np.searchsorted(cuts, values))
            columns[f"category_{position}"] = pd.Categorical.from_codes(codes, np.arange(cuts.size + 1.0))
    return pd.DataFrame(columns), random.random(rows) < expit(log_odds)
