"""The default model beside scikit-learn: accuracy on public heart tables, then speed."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks import heart_tables
from benchmarks.suite import Bench, Table
from benchmarks.timing import time_call
from mining.algorithms.bayes import NaiveBayes
from mining.algorithms.evaluation import Predictions
from mining.algorithms.logistic import ImputedClassifier, LogisticBaseline

LOG_LOSS_TOLERANCE = 0.005

# Outcomes and a table that have no floor: a check that the defaults are not tuned to those that do.
OTHER_TASKS = {
    "cardio, first 5,000": heart_tables.cardio,
    "framingham death": partial(heart_tables.framingham, flag="DEATH", day="TIMEDTH"),
    "framingham stroke": partial(heart_tables.framingham, flag="STROKE", day="TIMESTRK"),
    "framingham angina": partial(heart_tables.framingham, flag="ANGINA", day="TIMEAP"),
    "mi atrial fibrillation": partial(heart_tables.mi_complication, outcome="FIBR_PREDS"),
    "mi lung oedema": partial(heart_tables.mi_complication, outcome="OTEK_LANC"),
    "mi heart failure": partial(heart_tables.mi_complication, outcome="ZSN"),
    "mi reinfarction": partial(heart_tables.mi_complication, outcome="REC_IM"),
}


class GaussianBaseline(ImputedClassifier):
    def _fit_model(self, design, outcomes, weights):
        return GaussianNB().fit(design, outcomes)


def run(bench: Bench) -> Iterator[Table]:
    if erbil := bench.public_file("other-tables/erbil.csv"):
        # On tables this small, threads in the linear algebra only slow every model down.
        with threadpool_limits(1):
            yield accuracy(bench, erbil.parents[1])
            if not bench.quick:
                yield other_accuracy(erbil.parents[1])
    yield speed(bench)


def _cell(found: heart_tables.Accuracy) -> str:
    return f"{found.auroc:.3f} / {found.log_loss:.3f} / {found.slope:.2f}"


def accuracy(bench: Bench, data: Path) -> Table:
    table = Table(
        "Prediction: accuracy",
        ["task", "GaussianNB", "logistic regression", "NaiveBayes()", "floor", "met"],
        "Out-of-fold AUROC / log-loss / calibration slope. Met: AUROC at or above the floor, log-loss within "
        f"{LOG_LOSS_TOLERANCE} of logistic regression's and, with 30% of test values blank, a higher AUROC.",
    )
    for name, (load, *floors) in heart_tables.TASKS.items():
        task = load(data)
        results = [
            heart_tables.measure(task, model) for model in (GaussianBaseline, LogisticBaseline, NaiveBayes)
        ]
        for blanked, (gaussian, logistic, ours) in enumerate(zip(*results, strict=True)):
            met = ours.auroc >= max(floors[blanked], logistic.auroc if blanked else 0)
            met &= ours.log_loss <= logistic.log_loss + LOG_LOSS_TOLERANCE
            label = name + ", blanked" * blanked
            cells = map(_cell, (gaussian, logistic, ours))
            table.add(label, *cells, f"{floors[blanked]:.3f}", bench.agree(label, met))
    return table


def other_accuracy(data: Path) -> Table:
    table = Table(
        "Prediction: accuracy on other outcomes",
        ["task", "logistic regression", "NaiveBayes()", "logistic, blanked", "NaiveBayes(), blanked"],
        "Out-of-fold AUROC / log-loss / calibration slope.",
    )
    for name, load in OTHER_TASKS.items():
        logistic, ours = (heart_tables.measure(load(data), model) for model in (LogisticBaseline, NaiveBayes))
        table.add(name, *map(_cell, (logistic[0], ours[0], logistic[1], ours[1])))
    return table


def speed(bench: Bench) -> Table:
    table = Table(
        "Prediction: speed",
        [
            *("rows", "train", "logistic", "ratio (target 1x)", "score", "logistic", "ratio (target 2x)"),
            *("memory", "logistic", "AUROC", "logistic"),
        ],
        "12 numbers and 12 categories with a tenth blank, from 8 hospitals. The peer is a scikit-learn "
        "pipeline: impute, scale, one-hot, and one logistic fit with no tuning. Memory includes the rows.",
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
    start = time.perf_counter()
    model.fit(findings, outcomes)
    trained = time.perf_counter()
    risks = model.predict_proba(findings)[:, 1]
    scored = time.perf_counter()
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
