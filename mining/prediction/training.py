"""Training a model on a cohort and an outcome."""

from collections.abc import Callable, Iterator
from importlib.metadata import version

import pandas as pd

from core.errors import UserError
from hospitals.gate import Scope
from mining.algorithms.bayes import NaiveBayes
from mining.algorithms.bayes.terms import Finding
from mining.algorithms.validation import Trial
from mining.models import RiskModel
from mining.prediction.eligibility import population_of
from mining.prediction.evaluation import FITS, describe_data, describe_predictors, evaluate
from mining.prediction.features import Moments
from mining.prediction.published_scores import score_inputs
from mining.prediction.wording import title_of
from patients.catalogue.current import Catalogue
from patients.catalogue.grades import GRADE_OF
from patients.models import Variable
from patients.warehouse.cohorts import Cohort
from patients.warehouse.labels import Labels, label
from patients.warehouse.outcomes import FIRST_VISIT, Outcome
from patients.warehouse.snapshot import open_snapshot

FEWEST_EVENTS = 30
OLDER_FROM = 65
# Alone, height mostly says who is a man, and would be shown as raising the risk. BMI still holds it.
NOT_PREDICTORS = ["height"]


def train(
    scope: Scope, cohort: Cohort, outcome: Outcome, progress: Callable[[float, str], None]
) -> RiskModel:
    """The model, not yet saved. One made by a site admin is in the form that may be shared."""
    with open_snapshot(
        scope, cohort, lambda share: progress(0.15 * share, "Reading the records")
    ) as snapshot:
        progress(0.15, "Finding what was known at the index visit")
        catalogue, labels = snapshot.catalogue, label(snapshot, outcome)
        _require_enough_events(labels, catalogue)
        moments = Moments(snapshot, labels.rows, outcome.event)
        features = moments.features.drop(columns=NOT_PREDICTORS, errors="ignore")
        data = describe_data(labels, moments)
        forecasts = outcome.index == FIRST_VISIT and outcome.horizon_days > 0
        published = score_inputs(moments, as_of_now=False) if forecasts else None
    progress(0.25, "Fitting the model")
    classifier = NaiveBayes(list(pattern_findings(features, catalogue)), shareable=scope.verified_only)
    scorecard = classifier.fit(features, labels.rows["event"], labels.rows["weight"]).scorecard_
    if not any(scorecard.anywhere.weights):
        raise UserError(
            "Nothing recorded at the index visit tells these patients' outcomes apart. "
            "Choose a cohort with more findings recorded."
        )
    fits = iter(range(10 * FITS))
    trial = Trial.of(
        features,
        labels.rows["event"],
        labels.rows["weight"],
        on_fit=lambda: progress(
            0.3 + 0.7 * min(next(fits) / FITS, 1), "Testing it on patients it has not seen"
        ),
    )
    sources = [
        hospital for hospital in scope.hospitals if hospital.pk in set(labels.rows["hospital"].unique())
    ]
    card = data | evaluate(classifier, trial, published, {hospital.pk: hospital.name for hospital in sources})
    return RiskModel(
        title=title_of(outcome, catalogue)[:300],
        hospital=scope.hospital,
        verified_only=scope.verified_only,
        is_synthetic=any(hospital.is_synthetic for hospital in sources),
        cohort_data=cohort.to_json(),
        outcome_data=outcome.to_json(),
        data_version=snapshot.data_version,
        program_version=version("cardiomine"),
        population=population_of(labels.rows),
        scorecard_data=scorecard.to_json(),
        card=card | {"predictors": describe_predictors(scorecard, features, catalogue)},
        auroc=card["overall"]["auroc"]["value"],
    )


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
