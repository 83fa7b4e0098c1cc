"""Trains a model on a cohort and an outcome, and tests it by cross-validation."""

import itertools
from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd

from core.errors import UserError
from jobs.run import Run
from mining.algorithms.bayes import NaiveBayes
from mining.algorithms.bayes.terms import Finding
from mining.algorithms.validation import CrossValidation
from mining.analyses.forms import StudyForm
from mining.analyses.study import open_study
from mining.models import RiskModel
from mining.prediction.eligibility import population_of
from mining.prediction.evaluation import FITS, describe_data, describe_predictors, evaluate
from mining.prediction.features import IndexVisits
from mining.prediction.score_inputs import arrival_inputs, score_inputs
from mining.prediction.stages import ARRIVAL, RISKS, risk_of, stage_of
from mining.prediction.wording import title_of
from patients.catalogue.current import Catalogue
from patients.catalogue.grades import GRADE_OF
from patients.models import Variable
from patients.warehouse.labels import Labels, label
from patients.warehouse.outcomes import FIRST_VISIT, Outcome
from patients.warehouse.snapshot import Snapshot

FEWEST_EVENTS = 30
OLDER_FROM = 65
# Alone, height mostly says who is a man, and would be shown as raising the risk. BMI still holds it.
# Ethnicity mostly says where a patient was treated, and would be shown as a reason for their risk.
NOT_PREDICTORS = ["height", "ethnicity"]


def train(run: Run, form: StudyForm, outcome: Outcome) -> RiskModel:
    """The model, not yet saved. One made by a site admin is in the form that may be shared."""
    scope = form.scope
    with open_study(run, form) as study:
        run.progress(0.2, "Finding what was known at the index visit")
        outcome = _as_recorded(outcome, study.snapshot)
        # Not `study.labels`, which would shorten a horizon that follow-up cannot support.
        snapshot, catalogue, labels = study.snapshot, study.catalogue, label(study.snapshot, outcome)
        _require_enough_events(labels, catalogue)
        visits = IndexVisits(snapshot, labels.rows, outcome.event)
        # The treated are iller, so a model that read a treatment would raise the risk for taking it.
        features = visits.features.drop(columns=[*NOT_PREDICTORS, *catalogue.treatments], errors="ignore")
        data = describe_data(labels, visits)
        forecasts = outcome.index == FIRST_VISIT and outcome.horizon_days > 0
        published = score_inputs(visits, as_of_now=False) if forecasts else None
        if risk_of(outcome) and stage_of(outcome) == ARRIVAL:
            published = arrival_inputs(visits)
    run.progress(0.25, "Fitting the model")
    classifier = NaiveBayes(list(pattern_findings(features, catalogue)), shareable=scope.verified_only)
    scorecard = classifier.fit(features, labels.rows["event"], labels.rows["weight"]).scorecard_
    if not any(scorecard.anywhere.weights):
        raise UserError(
            "Nothing recorded at the index visit tells these patients' outcomes apart. "
            "Choose a cohort with more findings recorded."
        )
    fits, report = itertools.count(), study.progress("Testing it on patients it has not seen", 0.3, 1)
    events, weights = labels.rows["event"], labels.rows["weight"]
    trial = CrossValidation.of(features, events, weights, on_fit=lambda: report(min(next(fits) / FITS, 1)))
    sources = [
        hospital for hospital in scope.hospitals if hospital.pk in set(labels.rows["hospital"].unique())
    ]
    card = data | evaluate(classifier, trial, published, {hospital.pk: hospital.name for hospital in sources})
    return RiskModel(
        title=title_of(outcome, form.cohort_form.cohort, catalogue)[:300],
        hospital=scope.hospital,
        verified_only=scope.verified_only,
        author=run.job.owner,
        job_id=run.job.pk,
        is_synthetic=any(hospital.is_synthetic for hospital in sources),
        cohort_data=form.cohort_form.cohort.to_json(),
        outcome_data=outcome.to_json(),
        data_version=snapshot.data_version,
        program_version=version("cardiomine"),
        population=population_of(labels.rows),
        scorecard_data=scorecard.to_json(),
        card=card | {"predictors": describe_predictors(scorecard, features)},
        auroc=card["overall"]["auroc"]["value"],
    )


def _as_recorded(outcome: Outcome, snapshot: Snapshot) -> Outcome:
    """Where no heart attack has a date, death at 30 days is an answer of the admission."""
    undated = next((risk.undated for risk in RISKS.values() if risk.outcome == outcome), None)
    return undated if undated and not snapshot.value("SELECT count(day) FROM attacks") else outcome


def _require_enough_events(labels: Labels, catalogue: Catalogue) -> None:
    events, event = int(labels.rows["event"].sum()), labels.outcome.describe(catalogue)
    for count, verb in ((events, "had"), (len(labels.rows) - events, "did not have")):
        if count < FEWEST_EVENTS:
            raise UserError(
                f"Only {count} of these {len(labels.rows):,} patients {verb} {event}. "
                f"A model needs at least {FEWEST_EVENTS} who did and {FEWEST_EVENTS} who did not, "
                f"so {FEWEST_EVENTS - count} more. Widen the cohort or change the horizon."
            )


def pattern_findings(features: pd.DataFrame, catalogue: Catalogue) -> Iterator[Finding]:
    """The abnormal findings that may combine into pattern terms, weighted as for utility mining."""
    yield Finding("age", f"Age {OLDER_FROM} or over", low=OLDER_FROM)
    for variable in (variable for variable in catalogue.recordable if variable.key in features):
        for level in variable.levels:
            if not (utility := variable.weight * variable.distance(level)):
                continue
            if variable.kind != Variable.Kind.NUMBER:
                yield Finding(variable.key, variable.finding(level), levels=(level,), utility=utility)
                continue
            # A term has one cut for both sexes, so it is named by its number and not by its grade.
            cut = next(cuts[level] for cuts in variable.cuts.values() if level in cuts)
            amount = f"{cut:g} {variable.unit_label}".strip()
            if GRADE_OF[level] in (1, 2):
                yield Finding(variable.key, f"{variable.label} {amount} or more", low=cut, utility=utility)
            elif GRADE_OF[level] in (-1, -2):
                yield Finding(variable.key, f"{variable.label} under {amount}", high=cut, utility=utility)
