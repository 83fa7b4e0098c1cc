"""Finds a cohort's latent classes, and describes their size, stability, profiles and outcomes."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from core.errors import UserError
from core.small_counts import FEWEST_PATIENTS
from core.words import listed
from mining.algorithms.classes import stability
from mining.algorithms.classes.fitting import MOST_SEARCHED, Fit, choose_classes, fit_classes, refine
from mining.algorithms.classes.model import BLANK, Rows
from mining.algorithms.classes.stability import FAIRLY_STABLE, STABLE
from mining.algorithms.control import Control
from mining.analyses.baseline.columns import Column
from mining.analyses.baseline.search import index_name
from mining.analyses.baseline.table import describe, published
from mining.analyses.blocks import Measure, Result, Table, Text
from mining.analyses.classes.definition import MOST_CLASSES
from mining.analyses.classes.indicators import choose_indicators, patients_read, rows_of
from mining.analyses.classes.outcomes import Rates, main_outcome, outcome_blocks, outcome_rates
from mining.analyses.classes.profiles import name_of, profile_graph, traits_of
from mining.analyses.study import Study

FEWEST_TO_SEARCH = 50
LEAST_SHARE = 0.03  # Of a class that the records themselves choose.
_TOLERANCE = 1e-7


def search(study: Study) -> Result:
    fewest = study.scope.fewest_patients
    study.progress("Reading the characteristics", 0.2, 0.3)
    indicators, columns = choose_indicators(study)
    patients = patients_read(study)
    rows = rows_of(indicators, columns)
    is_known = (rows.cells != BLANK).sum(axis=1) >= 2
    rows, patients = rows.take(is_known), patients[is_known]
    columns = [each.among(is_known) for each in columns]
    fit, tried, (overlaps, returns) = _fit(study, rows)
    memberships = fit.model.memberships(rows)
    members = memberships.argmax(axis=1)
    total, unknown = published(len(rows), fewest), published(int((~is_known).sum()), fewest)
    summary: dict[str, Any] = {
        "classes": fit.classes,
        "log_likelihood": fit.log_likelihood,
        "bic": fit.bic,
        "shares": fit.shares.round(4 if fewest == 1 else 2).tolist(),
        "left_out": {"had under two of the variables recorded": unknown} if unknown.patients else {},
    }
    methods, choice = _methods(study, columns, len(rows)), _choice_table(tried, fit)
    if fit.classes == 1:
        reading = (
            f"These {total.value:,} patients form one class: their {len(columns)} characteristics go "
            "together too little to split them. More patients or other variables might."
        )
        return Result(
            total.value, [Text(reading, len(rows)), choice], "Classes of patients", summary, methods
        )

    labels = [f"Class {n + 1}" for n in range(fit.classes)]
    traits = traits_of(indicators, rows, members, fewest)
    names = [name_of(traits, n) for n in range(fit.classes)]
    baseline = describe(
        columns,
        Column("class", "Class", members.astype(float), dict(zip(labels, labels, strict=True))),
        fewest,
    )
    study.progress("Comparing their outcomes", 0.9, 1)
    outcomes = outcome_rates(study, patients, members, fit.classes)
    holds = np.minimum(overlaps, returns) >= FAIRLY_STABLE
    lines = [
        [
            f"{labels[n]}: {names[n]}",
            size,
            f"{size / total.value:.0%}",
            f"{memberships[members == n, n].mean():.0%}",
            f"{_verdict(overlaps[n])} ({overlaps[n]:.2f})",
            f"{'Yes' if returns[n] >= FAIRLY_STABLE else 'No'} ({returns[n]:.2f})",
        ]
        for n, size in enumerate(baseline.sizes[1:])
    ]
    overview = Table(
        "The classes",
        ["Class", "Patients", "Share", "Certainty", "On resampling", "Returns in held-out patients"],
        lines,
        "A name says what is commoner in a class, not what everybody in it has. Certainty is its patients' "
        "mean chance of belonging to it. In brackets is the overlap, from 0 to 1, with the class that is "
        "found again.",
    )
    blocks: list[Any] = [Text(_reading(total.value, names, holds, outcomes), len(rows)), overview]
    blocks += [profile_graph(traits, labels), *(outcome_blocks(outcomes, labels) if outcomes else [])]
    blocks += [baseline.table("Characteristics of each class"), choice]
    summary["names"] = names
    if fewest == 1:  # For patients' pages. Its chances would give small counts away outside the hospital.
        summary["model"] = {
            "indicators": list(map(asdict, indicators)),
            "shares": fit.shares.tolist(),
            "chances": fit.model.chances[..., 0].tolist(),
            "is_stable": holds.tolist(),
        }
    return Result(total.value, blocks, f"{fit.classes} classes of patients", summary, methods)


def _control(study: Study, stage: str, start: float, end: float) -> Control:
    return replace(study.control(start, end), progress=study.progress(stage, start, end))


def _fit(study: Study, rows: Rows) -> tuple[Fit, list[Fit], stability.Stability]:
    wanted, starts, seed = (study.settings[name] for name in ("classes", "starts", "seed"))
    if len(rows) < (needed := max(FEWEST_TO_SEARCH, rows.free_parameters(wanted or 1))):
        raise UserError(
            f"Too few patients have these characteristics recorded: classes need {needed:,} or more. "
            "Take more patients, or fewer variables or classes."
        )
    control = _control(study, "Finding classes", 0.3, 0.6)

    def smallest(fit: Fit, among: Rows) -> int:
        return int(np.bincount(fit.model.memberships(among).argmax(axis=1), minlength=fit.classes).min())

    # With ever more patients, BIC would split off ever slighter differences.
    sample = rows.sample(MOST_SEARCHED, np.random.default_rng(seed))
    least = max(FEWEST_PATIENTS, LEAST_SHARE * len(sample))
    if wanted:
        tried = [best := fit_classes(sample, wanted, starts, seed, control, _TOLERANCE)]
    else:
        best, tried = choose_classes(
            sample,
            MOST_CLASSES,
            starts,
            seed,
            control,
            _TOLERANCE,
            lambda fit: smallest(fit, sample) >= least,
        )
    control = _control(study, "Testing their stability", 0.6, 0.9)
    candidates = [best, *(each for each in tried[::-1] if 1 < each.classes < best.classes)]
    fit, tests = stability.first_that_holds(rows, candidates, seed, control)
    fit = fit if sample is rows else refine(rows, fit.model, control, _TOLERANCE)
    if smallest(fit, rows) < FEWEST_PATIENTS:
        raise UserError(
            f"Of {fit.classes} classes, one has under {FEWEST_PATIENTS} patients. Ask for fewer classes."
        )
    return fit, tried, tests


def _verdict(overlap: float) -> str:
    return "Stable" if overlap >= STABLE else "Fairly stable" if overlap >= FAIRLY_STABLE else "Unstable"


def _reading(patients: int, names: Sequence[str], holds: np.ndarray, outcomes: Sequence[Rates]) -> str:
    sentences = [f"These {patients:,} patients fall into {len(names)} classes."]
    if outcomes and not any(
        (main := main_outcome(outcomes)).by_class[n].value is None for n in range(len(names))
    ):
        order = np.argsort([each.value for each in main.by_class])
        (low, high), rates = (order[0], order[-1]), main.by_class
        sentences.append(
            f"{main.name.capitalize()} was commonest in class {high + 1} ({rates[high].short}%), and "
            f"rarest in class {low + 1} ({rates[low].short}%)"
            + ("." if rates[high].low > rates[low].high else ", but that could be chance.")
        )
    unstable = [str(n + 1) for n in np.flatnonzero(~holds)]
    sentences.append(
        f"Do not rely on class{'es' if len(unstable) > 1 else ''} {listed(unstable)}, which changed on "
        "resampling or in held-out patients."
        if unstable
        else "Every class was found again on resampling, and in held-out patients."
    )
    return " ".join(sentences)


def _choice_table(tried: Sequence[Fit], chosen: Fit) -> Table:
    rows = [
        [
            f"{each.classes}{' (chosen)' if each.classes == chosen.classes else ''}",
            *(Measure(round(figure, 1), 0) for figure in (each.log_likelihood, each.bic)),
            f"{each.shares.min():.0%}" if each.shares.min() >= LEAST_SHARE else f"under {LEAST_SHARE:.0%}",
        ]
        for each in tried
    ]
    columns = ["Classes", "Log-likelihood", "BIC", "Smallest class"]
    return Table(
        "The choice of a number of classes",
        columns,
        rows,
        "A lower BIC is better. Fewer classes are chosen where more do not hold up. A share here is the "
        "model's, and can differ from the share of patients for whom that class is the likeliest.",
    )


def _methods(study: Study, columns: Sequence[Column], patients: int) -> str:
    settings = study.settings
    choice = (
        f"Classes were added, up to {MOST_CLASSES}, while the Bayesian information criterion fell and the "
        f"smallest held {LEAST_SHARE:.0%} of the patients"
        + (f", in a random sample of {MOST_SEARCHED:,}" if patients > MOST_SEARCHED else "")
    )
    choice += (
        ". Of these models, the largest was taken whose classes all had overlaps of at least "
        f"{FAIRLY_STABLE} on resampling and in held-out patients, or else the one with the least BIC"
    )
    if settings["classes"]:
        choice = "The number of classes was set beforehand"
    return (
        f"Latent classes were fitted by expectation-maximisation from {settings['starts']} random starts "
        f"(seed {settings['seed']}), on what was known at {index_name(study.snapshot.cohort)}: "
        f"{listed([each.name for each in columns])}. Measurements were cut into thirds, and missing values "
        f"were left out of the likelihood. {choice}. Each patient was given to their likeliest class. "
        f"Stability is the mean Jaccard overlap over {stability.RESAMPLES} bootstrap samples of up to "
        f"{stability.MOST_ROWS:,} patients. For held-out patients, classes were fitted to two halves apart, "
        "and compared in the second. Outcomes were no input, and their rates were weighted by the inverse "
        "probability of censoring."
    )
