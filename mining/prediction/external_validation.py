"""Tests a stored model on a cohort, and makes the model that is recalibrated on one."""

from dataclasses import replace
from importlib.metadata import version
from math import isclose
from typing import Any

from core.charts import Chart
from core.errors import UserError
from core.small_counts import FEWEST_PATIENTS
from core.statistics.estimate import HIDDEN, Estimate
from hospitals.gate import Gate, Scope
from jobs.run import Run
from mining.algorithms.bayes.recalibration import Recalibrated
from mining.algorithms.validation import CrossValidation
from mining.analyses.blocks import Figures, Graph, Measure, Result, Table, Text
from mining.analyses.study import Study
from mining.models import RiskModel
from mining.prediction.card import card_for, named_groups, without_small_groups
from mining.prediction.charts import risk_charts
from mining.prediction.cohort_risks import CohortRisks, cohort_risks
from mining.prediction.evaluation import (
    as_json,
    describe_predictors,
    describe_risks,
    evaluate_recalibration,
    rows_of,
)
from mining.prediction.monitoring import model_named, why_not_recalibrated
from mining.prediction.training import FEWEST_EVENTS
from mining.prediction.wording import title_of
from patients.catalogue.current import catalogue_for
from patients.warehouse.cohorts import Cohort

ROUGH_BELOW = 100
# With their decimals.
FIGURES = {
    "auroc": ("AUROC", 3),
    "observed_over_expected": ("Observed ÷ predicted", 2),
    "slope": ("Calibration slope", 2),
    "brier": ("Brier score", 3),
}


def search(study: Study) -> Result:
    gate, scope = Gate.of_job(study.run.job), study.scope
    model = model_named(gate, study.settings["model"])
    risks = cohort_risks(
        model, scope, study.snapshot.cohort, study.progress("Scoring the patients", 0.2, 0.6)
    )
    risks.require(FEWEST_PATIENTS, "A test")
    figures = describe_risks(risks.found, risks.features)
    overall, seen = figures["overall"], int(risks.is_seen.sum())
    patients, events = overall["patients"], overall["events"]
    fewer = risks.found.rarer_count
    overlap = Measure(seen, min(seen, patients - seen) or patients if seen else 0)
    study.notes.extend(_cautions(overlap.shown(scope.fewest_patients), patients, fewer))
    outside = study.snapshot.value("SELECT count(*) FROM patients") - risks.members
    left_out = ({"were outside the model's cohort": outside} if outside > 0 else {}) | risks.labels.left_out
    card = card_for(gate, model)
    headline = {
        heading: Measure(replace(cell.value, low=None, high=None), patients)
        for heading, cell in zip(_headings(), _cells(overall), strict=True)
    }
    calibration, *curves = (_graph(one, fewer) for one in risk_charts(figures, f"{patients:,} patients."))
    blocks: list[Text | Figures | Graph | Table] = [
        Text(_verdict(overall, card["overall"]), fewer),
        Figures({"Patients": patients, "Had the event": events} | headline),
        calibration,
        _groups(risks, figures, scope),
        *curves,
    ]
    summary = {
        "model": model.pk,
        "overall": overall,
        "overlap": overlap,
        "left_out": {reason: Measure.count(count) for reason, count in left_out.items()},
        "no_recalibration": why_not_recalibrated(model, scope) or (fewer < FEWEST_EVENTS and _TOO_FEW),
    }
    return Result(patients, blocks, f"Test of model {model.pk}: {model.title}", summary)


_TOO_FEW = (
    f"A recalibration needs at least {FEWEST_EVENTS} patients who had the event and as many who did not."
)


def _cautions(seen: int | None, patients: int, fewer: int) -> list[str]:
    notes = []
    if seen == patients:
        notes.append(
            "All these patients were in the cohort that the model learnt from, so this test flatters it. "
            "Choose a later period or another hospital."
        )
    elif seen != 0:
        some = "Some" if seen is None else f"{seen:,}"
        notes.append(
            f"{some} of these {patients:,} patients were in the cohort "
            "that the model learnt from, which flatters it. The table by group gives the others apart."
        )
    if fewer < ROUGH_BELOW:
        notes.append(
            f"Fewer than {ROUGH_BELOW} patients had one of the two outcomes, so the figures are rough."
        )
    return notes


def _verdict(overall: dict[str, Any], on_card: dict[str, Any]) -> str:
    ratio, slope = overall["observed_over_expected"], overall["slope"]
    is_weighted = not isclose(overall["observed"]["value"], overall["events"] / overall["patients"])
    level = "too low" if ratio["low"] > 1 else "too high" if ratio["high"] < 1 else ""
    sentences = [
        f"The model predicted the event in {overall['expected']:.1%} of these patients, and "
        f"{overall['observed']['value']:.1%} had it"
        f"{', allowing for those who were lost to follow-up' if is_weighted else ''}.",
        f"Its risks are {level} here." if level else "That difference could be chance.",
    ]
    if slope and slope["high"] < 1:
        sentences.append("Its risks are spread too widely between low-risk and high-risk patients.")
    elif slope and slope["low"] > 1:
        sentences.append("Its risks differ too little between low-risk and high-risk patients.")
    sentences.append(
        f"It gave the higher risk to the patient who had the event in {overall['auroc']['value']:.0%} of "
        f"pairs, against {on_card['auroc']['value']:.0%} on its card."
    )
    return " ".join(sentences)


def _headings() -> list[str]:
    return [heading for heading, _ in FIGURES.values()]


def _cells(group: dict[str, Any]) -> list[Measure]:
    return [
        Measure(Estimate(**group[key] or {}, decimals=decimals), group["patients"])
        for key, (_, decimals) in FIGURES.items()
    ]


def _graph(chart: Chart, patients: int) -> Graph:
    """Each group of a calibration curve has enough patients of both outcomes by construction."""
    assert chart.plot
    series = [replace(one, values=[Measure(v, patients) for v in one.values]) for one in chart.plot.series]
    return Graph(chart.title, replace(chart.plot, series=series), chart.note)


def _groups(risks: CohortRisks, figures: dict[str, Any], scope: Scope) -> Table:
    found, sites = risks.found, risks.labels.rows["hospital"].to_numpy()
    splits = [
        {
            "New to the model": found.among(~risks.is_seen),
            "In its training cohort": found.among(risks.is_seen),
        },
        {hospital.name: found.among(sites == hospital.pk) for hospital in scope.hospitals},
    ]
    tables = [
        *(as_json(rows_of(split)) for split in splits),
        *map(named_groups, (figures["by_sex"], figures["by_age"])),
    ]
    rows = [
        [
            row["name"],
            *([HIDDEN] * 6 if row.get("is_hidden") else [row["patients"], row["events"], *_cells(row)]),
        ]
        for table in [[figures["overall"] | {"name": "All"}], *(table for table in tables if len(table) > 1)]
        for row in (without_small_groups(table) if scope.verified_only else table)
    ]
    note = "With 95% intervals. The ratio and the slope should be near 1."
    return Table("By group", ["Group", "Patients", "Events", *_headings()], rows, note)


def recalibrated(run: Run, source: RiskModel, scope: Scope, asked: Cohort) -> RiskModel:
    """The new model, not yet saved. One made by a site admin is in the form that may be shared."""
    run.progress(0, "Reading the records")
    risks = cohort_risks(source, scope, asked, lambda share: run.progress(0.5 * share))
    risks.require(FEWEST_EVENTS, "A recalibration")
    run.progress(0.5, "Recalibrating, and testing it on patients it has not seen")
    events, weights = risks.found.outcomes, risks.found.weights
    classifier = Recalibrated(source.scorecard, scope.verified_only).fit(risks.features, events, weights)
    if not any(classifier.scorecard_.anywhere.weights):
        raise UserError("The model does not tell these patients' outcomes apart. Train a new one.")
    card = risks.data | evaluate_recalibration(
        classifier, CrossValidation.of(risks.features, events, weights, run.check)
    )
    card["predictors"] = describe_predictors(classifier.scorecard_, risks.features)
    card["factor"] = round(classifier.factor_, 2)
    used = set(risks.labels.rows["hospital"])
    # It goes on to score later patients, so its title names no years.
    whom, before = (
        replace(one, hospitals=(), date_from=None, date_to=None) for one in (risks.cohort, source.cohort)
    )
    keeps_title = source.starter and whom == before
    return RiskModel(
        title=source.title if keeps_title else title_of(source.outcome, whom, catalogue_for(scope))[:300],
        recalibrated_from=source,
        hospital=scope.hospital,
        verified_only=scope.verified_only,
        author=run.job.owner,
        job_id=run.job.pk,
        is_synthetic=any(hospital.is_synthetic for hospital in scope.hospitals if hospital.pk in used),
        cohort_data=risks.cohort.to_json(),
        outcome_data=source.outcome_data,
        data_version=risks.data_version,
        program_version=version("cardiomine"),
        population=source.population,
        scorecard_data=classifier.scorecard_.to_json(),
        card=card,
        auroc=card["overall"]["auroc"]["value"],
    )
