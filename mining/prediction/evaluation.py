"""Works out the figures of a model's card, as JSON. `card.py` words them for a reader."""

import json
from typing import Any

import numpy as np
import pandas as pd

from core.small_counts import FEWEST_PATIENTS
from core.statistics.estimate import Estimate
from mining.algorithms.bayes import NaiveBayes
from mining.algorithms.bayes.recalibration import Recalibrated
from mining.algorithms.bayes.scorecard import Scorecard
from mining.algorithms.bayes.suspect_values import suspect_values
from mining.algorithms.bayes.terms import PatternTerm
from mining.algorithms.evaluation import Predictions
from mining.algorithms.published_scores import published_scores
from mining.algorithms.validation import MOST_COMPARED, MOST_VALIDATED, CrossValidation
from mining.prediction.features import IndexVisits
from patients.records.dates import date_of
from patients.warehouse.labels import Labels

FITS = 45  # About how many fits a card takes, for the progress bar.
THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)
AGE_BANDS = {"0-49": (0, 50), "50-59": (50, 60), "60-69": (60, 70), "70-": (70, np.inf)}


def describe_data(labels: Labels, visits: IndexVisits) -> dict[str, Any]:
    dated = visits.snapshot.frame("SELECT patient FROM patients WHERE is_calendar")["patient"]
    days = np.sort(visits.days[visits.rows["patient"].isin(dated) & np.isfinite(visits.days)])
    # The outermost few are passed over, so that neither year is one patient's.
    ends = days[[FEWEST_PATIENTS - 1, -FEWEST_PATIENTS] if days.size >= 2 * FEWEST_PATIENTS else []]
    return {
        "patients": len(labels.rows),
        "events": int(labels.rows["event"].sum()),
        "hospitals": int(labels.rows["hospital"].nunique()),
        "years": [date_of(int(day)).year for day in ends],
        "is_weighted": bool((labels.rows["weight"] != 1).any()),
        "left_out": [{"reason": reason, "patients": count} for reason, count in labels.left_out.items()],
    }


def describe_predictors(scorecard: Scorecard, features: pd.DataFrame) -> list[dict[str, Any]]:
    """Each term, the most telling first. Influence is its contribution's mean size, where it is known."""
    predictors = [
        {
            "key": term.name,
            "is_pattern": isinstance(term, PatternTerm),
            "recorded": round(float(np.isfinite(term.read(features, term.ratios)).mean()), 2),
            "weight": round(weight, 2),
            "influence": round(weight * term.strength, 3),
        }
        for term, weight in zip(scorecard.terms, scorecard.anywhere.weights, strict=True)
    ]
    return sorted(predictors, key=lambda predictor: -predictor["influence"])


def evaluate(
    classifier: NaiveBayes, whole: CrossValidation, published: pd.DataFrame | None, hospitals: dict[int, str]
) -> dict[str, Any]:
    trial = whole.at_most(MOST_VALIDATED)
    found = trial.judge(trial.out_of_fold(classifier))
    contest = trial.at_most(MOST_COMPARED)
    ours = found if contest is trial else contest.judge(contest.out_of_fold(classifier))
    figures = {
        "by_hospital": rows_of(
            {hospitals[key]: part for key, part in trial.held_out_hospitals(classifier).items()}
        ),
        "rivals": rows_of({"model": ours} | contest.rivals()),
        "credal": contest.credal_verdicts(),
        "suspect_values": [
            {
                "key": one.column,
                "value": one.value,
                "patients": one.rows,
                "is_with_events": one.is_with_events,
            }
            for one in suspect_values(whole.rows, whole.outcomes)
            if one.rows >= FEWEST_PATIENTS or not classifier.shareable
        ],
        "scores": [] if published is None else _beside_scores(found, published.loc[trial.rows.index]),
    }
    return describe_risks(found, trial.rows) | as_json(figures)


def evaluate_recalibration(classifier: Recalibrated, whole: CrossValidation) -> dict[str, Any]:
    trial = whole.at_most(MOST_VALIDATED)
    found = trial.judge(trial.out_of_fold(classifier))
    before = trial.judge(classifier.scorecard.risk(trial.rows))
    figures = {"rivals": rows_of({"model": found, "before": before}), "by_hospital": [], "scores": []}
    return describe_risks(found, trial.rows) | as_json(figures)


def describe_risks(found: Predictions, rows: pd.DataFrame) -> dict[str, Any]:
    """How good the risks are: overall, as curves, and by the `sex` and `age` of their rows."""
    age, sex = rows["age"].to_numpy(), rows["sex"]
    highest_threshold = np.quantile(found.risks, 0.98).clip(0.02, 0.9)
    figures = {
        "overall": found.summary(),
        "roc": found.roc_curve(),
        "calibration": found.calibration_curve(),
        "decision": found.decision_curve(np.linspace(0, highest_threshold, 26)[1:].round(4)),
        "thresholds": [found.at_threshold(cut) for cut in THRESHOLDS if _divides(found, cut)],
        "by_sex": rows_of({name: found.among((sex == name).to_numpy()) for name in sex.cat.categories}),
        "by_age": rows_of(
            {name: found.among((age >= low) & (age < high)) for name, (low, high) in AGE_BANDS.items()}
        ),
    }
    return as_json(figures)


def as_json(figures: Any) -> Any:
    return json.loads(json.dumps(figures, default=Estimate.as_dict, allow_nan=False))


def rows_of(groups: dict[str, Predictions]) -> list[dict[str, Any]]:
    """A group with few of either outcome lacks the figures whose intervals would be far too narrow."""
    blanks = dict.fromkeys(("auroc", "slope", "observed_over_expected"))
    return [
        {"name": name, **group.summary(), **({} if group.rarer_count >= FEWEST_PATIENTS else blanks)}
        for name, group in groups.items()
        if group.outcomes.size
    ]


def _divides(found: Predictions, threshold: float) -> bool:
    """Whether enough patients of each class fall on either side for the threshold's figures to mean much."""
    return np.bincount(2 * found.outcomes + (found.risks >= threshold), minlength=4).min() >= FEWEST_PATIENTS


def _beside_scores(found: Predictions, inputs: pd.DataFrame) -> list[dict[str, Any]]:
    """Each published score that applies to enough patients, and the model on those same patients."""
    rows = []
    for score in published_scores().values():
        risks = score.calculate(inputs) / 100
        ours = found.among(applies := ~np.isnan(risks))
        if ours.rarer_count >= FEWEST_PATIENTS:
            theirs = Predictions(ours.outcomes, risks[applies], ours.weights).summary()
            rows.append({"name": score.name, "outcome": score.outcome, **theirs, "model_auroc": ours.auroc()})
    return rows
