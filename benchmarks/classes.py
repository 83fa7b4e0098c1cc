"""Latent classes: speed beside StepMix from the same starts, and recovery of planted classes."""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.planted_classes import planted
from benchmarks.suite import Bench, Table
from mining.algorithms.classes.files import read_class_file
from mining.algorithms.classes.fitting import choose_classes, fit_classes
from mining.algorithms.classes.model import BLANK, Model, Rows
from mining.algorithms.control import Control

STARTS = 20


def run(bench: Bench) -> Iterator[Table]:
    for make in (_beside_stepmix, _recovery):
        if bench.wants(make.__name__):
            yield make(bench)


def _beside_stepmix(bench: Bench) -> Table:
    table = Table(
        "Latent classes beside StepMix",
        ["Rows", "Classes", "StepMix", "Ours", "Ratio", "Their log-likelihood", "Ours", "No worse"],
        f"CPU time of the fit on one thread. Both take the same {STARTS} starts, and end at a gain of 1e-10.",
    )
    files = {name: bench.public_file(f"classes/{name}.csv") for name in ("carcinoma", "election")}
    workloads = [(name, read_class_file(file).rows, 3) for name, file in files.items() if file]
    for patients in [3_000] if bench.quick else [3_000, 20_000]:
        workloads.append(
            (f"{patients:,} generated", planted(np.random.default_rng(bench.seed), patients, 4)[0], 4)
        )
    fit_classes(workloads[0][1], 2, 1)  # Compiles.
    for name, rows, classes in workloads:
        began = time.process_time()
        ours = fit_classes(rows, classes, STARTS, bench.seed, Control(1)).log_likelihood
        our_time = time.process_time() - began
        theirs, their_time = _stepmix(
            rows, Model.at_random(rows, classes, STARTS, np.random.default_rng(bench.seed))
        )
        times = f"{their_time:.3g} s", f"{our_time:.3g} s", f"{their_time / our_time:.0f}x"
        table.add(
            name, classes, *times, f"{theirs:.3f}", f"{ours:.3f}", bench.agree(name, ours > theirs - 1e-3)
        )
    return table


def _stepmix(rows: Rows, starts: Model) -> tuple[float, float]:
    """Its best log-likelihood from these starts, and its CPU time."""
    from stepmix import StepMix
    from threadpoolctl import threadpool_limits

    (classes, count), firsts, widest = (
        starts.shares.shape,
        np.cumsum([0, *rows.levels])[:-1],
        max(rows.levels),
    )
    places = [column * widest + level for column, levels in enumerate(rows.levels) for level in range(levels)]
    waiting = iter(np.moveaxis(starts.chances, -1, 0))

    class FromOurStarts(StepMix):  # type: ignore[misc]
        def _initialize_parameters(self, *arguments: Any, **options: Any) -> None:
            super()._initialize_parameters(*arguments, **options)
            self._mm.parameters["pis"][:, places] = next(waiting).T

    measurement = "categorical_nan" if (rows.cells == BLANK).any() else "categorical"
    peer = FromOurStarts(classes, measurement=measurement, n_init=count, verbose=0, progress_bar=0)
    answers = np.where(rows.cells == BLANK, np.nan, rows.cells - firsts)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        began = time.process_time()
        peer.fit(answers)
        seconds = time.process_time() - began
    return peer.score(answers) * len(rows), seconds


def _recovery(bench: Bench) -> Table:
    runs = 5 if bench.quick else 20
    table = Table(
        "Planted classes",
        ["Patients", "Planted", "Contrast", "Right number", "Adjusted Rand index"],
        f"{runs} runs each, with 16 variables and a tenth of the answers blank.",
    )
    random = np.random.default_rng(bench.seed)
    for patients in (500, 3_000):
        for classes, contrast in [(1, 1.2), (3, 0.6), (3, 1.2), (5, 1.2)]:
            right, agreements = 0, []
            for _ in range(runs):
                rows, truth = planted(random, patients, classes, contrast)
                fit, _ = choose_classes(rows, starts=10, tolerance=1e-6)
                right += fit.classes == classes
                agreements.append(adjusted_rand_score(truth, fit.model.memberships(rows).argmax(1)))
            table.add(patients, classes, contrast, f"{right} of {runs}", f"{np.mean(agreements):.2f}")
    return table
