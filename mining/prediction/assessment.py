"""One patient's stage and risks: by each model in use at their hospital, and by the published scores."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pandas as pd
from django.db import transaction

from core.errors import NotFound, UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from mining.models import CalibrationCheck, Prediction, RiskModel
from mining.models.prediction import when_of
from mining.prediction.disagreement import explain_gap, risk_beside
from mining.prediction.eligibility import no_visit_reason, reasons_outside
from mining.prediction.explanation import Contribution, Explanation, MissingTest
from mining.prediction.features import STAGED_PATIENTS, SUSPECTED, IndexVisits, scoring_rows
from mining.prediction.monitoring import drift_at
from mining.prediction.predictions import predict, predictions_of, store
from mining.prediction.published_scores import ScoreResult, latest_scores
from mining.prediction.scoring import data_ages
from mining.prediction.stages import ARRIVAL, BEFORE, OF_A_STAY, page_order, risk_of, stage_of
from mining.prediction.what_if import Scenario, WhatIf, WhatIfField
from patients.catalogue.current import current_catalogue
from patients.models import Patient
from patients.records.dates import When, today_in
from patients.records.read import read_record
from patients.warehouse.outcomes import AT_FIRST_ATTACK, FIRST_VISIT
from patients.warehouse.snapshot import snapshot_of

EARLIER_AFTER_DAYS = 365


@dataclass
class ModelRisk:
    """One model's answer: `now`, with its explanation, or else the reason that the patient is `outside`."""

    model: RiskModel
    outside: str = ""
    now: Prediction | None = None
    data_from: When | None = None
    is_stale: bool = False
    drift: CalibrationCheck | None = None
    history: list[Prediction] = field(default_factory=list)
    baseline: float | None = None
    baseline_log_odds: float | None = None
    contributions: list[Contribution] = field(default_factory=list)
    findings: dict[str, Any] = field(default_factory=dict)  # All that was known, weighed or not.
    findings_used: int = 0
    findings_known: int = 0
    unseen: list[str] = field(default_factory=list)
    missing_tests: list[MissingTest] = field(default_factory=list)
    scenarios: list[Scenario] = field(default_factory=list)
    what_if_fields: list[WhatIfField] = field(default_factory=list)

    @property
    def stage(self) -> str:
        return stage_of(self.model.outcome)


@dataclass(frozen=True)
class Assessment:
    patient: Patient
    stage: str | None  # None for a patient who has died.
    estimates: list[ModelRisk]
    scores: list[ScoreResult]
    is_suspected: bool  # On arrival, with unstable angina or no diagnosis yet.

    @property
    def answers(self) -> list[ModelRisk]:
        """The estimates that have a risk, the leading one first."""
        return sorted((one for one in self.estimates if one.now), key=lambda one: page_order(one.model))

    @property
    def stage_scores(self) -> list[ScoreResult]:
        """The scores for patients like this one, the newest first."""
        fitting = [one for one in self.scores if one.stage == self.stage and not one.is_for_others]
        return sorted(fitting, key=lambda score: -score.year)

    @property
    def widest_disagreement(self) -> str:
        apart = [score for score in self.stage_scores if score.disagreement]
        return max(apart, key=lambda score: score.gap).disagreement if apart else ""

    @property
    def for_handout(self) -> tuple[ModelRisk | None, ScoreResult | None]:
        """The first estimate and the first score that answer one of the stage's own questions."""
        if self.is_suspected:  # Its words and advice would tell of a heart attack that nobody has diagnosed.
            return None, None
        scores = [one for one in self.stage_scores if one.risk is not None and risk_beside(one)]
        estimates = [one for one in self.answers if risk_of(one.model.outcome)]
        return next(iter(estimates), None), next(iter(scores), None)


def assess(gate: Gate, patient_id: int) -> Assessment:
    """Stores each prediction that it gives."""
    with _open(gate, patient_id) as case:
        estimates = case.estimates(RiskModel.objects.in_use_at(case.patient.hospital))
        scores = case.scores(estimates)
    drifted = drift_at(case.patient.hospital, [estimate.model for estimate in estimates])
    for estimate in estimates:
        estimate.drift = drifted.get(estimate.model.pk)
    by_models = [prediction for estimate in estimates for prediction in estimate.history]
    with transaction.atomic():
        store(by_models + predictions_of(gate, patient_id, scores))
        models = [estimate.model.pk for estimate in estimates if estimate.history]
        audit(gate, "patient.risk_viewed", case.patient.hospital_id, patient_id=patient_id, models=models)
    return Assessment(case.patient, case.stage, estimates, scores, case.is_suspected)


def try_values(gate: Gate, patient_id: int, model_id: int, typed: dict[str, str]) -> Scenario:
    """The risk that goes with other values of the findings that can change. The record stays as it is."""
    with _open(gate, patient_id) as case:
        in_use = {model.pk: model for model in RiskModel.objects.in_use_at(case.patient.hospital)}
        if model_id not in in_use:
            raise NotFound
        model = in_use[model_id]
        if outside := case.outside(model):
            raise UserError(outside)
        scenario = case.what_if(model).try_values(typed)
    audit(gate, "patient.risk_viewed", case.patient.hospital_id, patient_id=patient_id, models=[model_id])
    return scenario


@contextmanager
def _open(gate: Gate, patient_id: int) -> Iterator["_PatientRisks"]:
    patient = get_or_not_found(
        gate.narrow(Patient.objects.visible_to(gate), Use.RISKS).select_related("hospital"), pk=patient_id
    )
    with snapshot_of(
        [read_record(patient.pk)], patient.hospital_id, current_catalogue(patient.hospital_id)
    ) as snapshot:

        @cache
        def visits(index: str) -> IndexVisits:
            return IndexVisits(snapshot, scoring_rows(snapshot, index, latest_only=False))

        stage = snapshot.value(f"SELECT any_value(stage) FROM ({STAGED_PATIENTS}) WHERE NOT is_dead")
        is_suspected = not visits(SUSPECTED).rows.empty
        yield _PatientRisks(gate, patient, ARRIVAL if is_suspected else stage, is_suspected, visits)


@dataclass(frozen=True)
class _PatientRisks:
    gate: Gate
    patient: Patient
    stage: str | None
    is_suspected: bool
    visits: Callable[[str], IndexVisits]

    def outside(self, model: RiskModel) -> str:
        visits = self.visits(model.outcome.index)
        if visits.rows.empty:
            return no_visit_reason(model)
        return reasons_outside(model, visits, as_of_now=True)[-1]

    def what_if(self, model: RiskModel) -> WhatIf:
        visits = self.visits(model.outcome.index)
        return WhatIf(
            model.scorecard, visits.features.tail(1), visits.catalogue, self.patient.hospital.usual_units
        )

    def estimates(self, models: list[RiskModel]) -> list[ModelRisk]:
        """Of the models for one outcome, the most specific that fits answers; then the hospital's own."""
        found: dict[RiskModel, ModelRisk] = {}
        for model in sorted(
            models, key=lambda one: (one.specificity, not one.is_shared, one.pk), reverse=True
        ):
            rival = next((m for m, one in found.items() if one.now and m.question == model.question), None)
            found[model] = (
                ModelRisk(model, f"Model {rival.pk} fits this patient more closely.")
                if rival
                else self._estimate(model)
            )
        return [found[model] for model in models]

    def scores(self, estimates: list[ModelRisk]) -> list[ScoreResult]:
        scores = latest_scores(self.visits(FIRST_VISIT), BEFORE)
        if self.stage == ARRIVAL:
            scores += latest_scores(self.visits(SUSPECTED if self.is_suspected else AT_FIRST_ATTACK), ARRIVAL)
        answers = {risk_of(one.model.outcome): one for one in estimates if one.now}
        for score in scores:
            if (
                score.risk is not None
                and (beside := answers.get(risk_beside(score) or "none"))
                and beside.now
            ):
                row = self.visits(beside.model.outcome.index).features.tail(1)
                score.gap = abs(beside.now.risk - score.risk)
                score.disagreement = explain_gap(
                    score, beside.now.risk, beside.model.scorecard, row, beside.contributions
                )
        return scores

    def _estimate(self, model: RiskModel) -> ModelRisk:
        estimate, visits = ModelRisk(model, self.outside(model)), self.visits(model.outcome.index)
        if visits.rows.empty or (estimate.outside and estimate.stage in OF_A_STAY):
            return estimate
        inside = reasons_outside(model, visits, as_of_now=False) == ""
        if inside.any():
            estimate.history = predict(self.gate, model, visits.rows[inside], visits.features[inside])
            for prediction in estimate.history:
                prediction.patient = self.patient
        if not estimate.outside:
            self._explain(estimate, visits)
        return estimate

    def _explain(self, estimate: ModelRisk, visits: IndexVisits) -> None:
        estimate.now = estimate.history[-1]
        scorecard, what_if = estimate.model.scorecard, self.what_if(estimate.model)
        reasons = Explanation(
            scorecard, visits.features.tail(1), visits.catalogue, self.patient.hospital.usual_units
        )
        estimate.baseline, estimate.baseline_log_odds = reasons.baseline, reasons.baseline_log_odds
        estimate.contributions = reasons.contributions(dict(self._notes(visits)))
        estimate.findings_used, estimate.unseen = len(reasons.used), reasons.unseen()
        estimate.findings_known = len(reasons.known)
        estimate.findings = {str(key): value for key, value in visits.features.iloc[-1].dropna().items()}
        estimate.missing_tests = reasons.missing_tests()
        day, is_stale = data_ages(estimate.model, visits, today_in(self.patient.hospital.time_zone)).iloc[-1]
        estimate.data_from = when_of(self.patient, None if pd.isna(day) else int(day))
        estimate.is_stale = bool(is_stale)
        if estimate.stage != ARRIVAL:  # The state on arrival is nothing that a patient could change.
            estimate.scenarios, estimate.what_if_fields = what_if.scenarios(), what_if.fields()

    def _notes(self, visits: IndexVisits) -> Iterator[tuple[str, str]]:
        """A caution for each measurement that is old, or that stands in for a result beyond a limit."""
        known = visits.known(list(visits.features.select_dtypes("number")))
        for fact in known[known["row"] == len(visits.rows) - 1].itertuples():
            if fact.comparator:
                yield (
                    fact.variable,
                    "half the reported limit" if "<" in fact.comparator else "the reported limit",
                )
            elif not pd.isna(fact.day) and visits.days[-1] - fact.day > EARLIER_AFTER_DAYS:
                yield fact.variable, f"measured earlier: {when_of(self.patient, int(fact.day))}"
