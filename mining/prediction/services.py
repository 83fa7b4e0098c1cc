"""Train, activate and withdraw risk models, and score a hospital's patients.

Pages, the API and commands call these. Only the jobs import the numerical libraries, which load slowly.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from core.errors import UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from mining.analyses.forms import StudyForm
from mining.analyses.services import store_once
from mining.models import RiskModel, WorkList, WorkListEntry
from mining.prediction.stages import ARRIVAL, RISKS, TrainingForm, stage_of
from mining.prediction.wording import title_of
from patients.catalogue.current import catalogue_for
from patients.models import Ledger, Patient
from patients.warehouse.cohorts import EVERYBODY
from patients.warehouse.outcomes import ANY_ATTACK, FIRST_ATTACK, FIRST_VISIT, Outcome

USUAL_LIST_SIZE = 1000
LARGEST_LIST_SIZE = 20_000

Watch = Callable[[Run], None] | None


def start_training(
    gate: Gate, hospital_id: int | None, fields: Mapping[str, Any], activate: bool = False
) -> Job:
    """`fields` choose the cohort and the outcome, as they do for an analysis."""
    return train_model.submit(**_training_job(gate, hospital_id, fields), activate=activate)


def train_here(
    gate: Gate,
    hospital_id: int | None,
    fields: Mapping[str, Any] | None = None,
    activate: bool = False,
    watch: Watch = None,
) -> RiskModel:
    job = train_model.run_here(
        **_training_job(gate, hospital_id, fields or {}), activate=activate, watch=watch
    )
    return RiskModel.objects.get(job_id=job.pk)


def _training_job(gate: Gate, hospital_id: int | None, fields: Mapping[str, Any]) -> dict[str, Any]:
    form = StudyForm(gate.scope(hospital_id, Use.ANALYSES), fields, TrainingForm)
    job_fields = form.job_fields(gate)
    title = title_of(_outcome_to_learn(form), EVERYBODY, catalogue_for(form.scope))
    return {"title": f"Train a model: {title}", **job_fields}


def _outcome_to_learn(form: StudyForm) -> Outcome:
    assert form.outcome_form is not None
    outcome = form.outcome_form.outcome
    if risk := form.settings_form.cleaned_data["risk"]:
        if outcome != Outcome():
            raise UserError(
                "A stage's risk has its own event, horizon and index. Leave those as they are, "
                "or choose another outcome in place of the risk."
            )
        outcome = RISKS[risk].outcome.in_cohort(form.cohort_form.cohort, catalogue_for(form.scope))
    is_an_attack = outcome.event in (FIRST_ATTACK, ANY_ATTACK) and outcome.index == FIRST_VISIT
    if is_an_attack and form.cohort_form.cohort.had_attack is not None:
        raise UserError(
            "A cohort chosen by who had a heart attack gives the answer away. Set that filter to either."
        )
    return outcome


@job_kind()
def train_model(run: Run, parameters: dict[str, Any], activate: bool) -> dict[str, Any]:
    from mining.prediction.training import train

    gate = Gate.of_job(run.job)
    form = StudyForm(gate.scope(run.job.hospital_id, Use.ANALYSES), parameters, TrainingForm)
    form.check()

    def on_saved(model: RiskModel) -> None:
        audit(gate, "model.trained", model.hospital_id, model=model.pk)
        # Nobody has read its card yet, so a model that tells nothing must not displace the one in use.
        if activate and model.beats_guessing:
            activate_model(gate, model.pk)

    model = store_once(run, RiskModel, lambda: train(run, form, _outcome_to_learn(form)), on_saved)
    return {"model": model.pk, "url": model.get_absolute_url()}


def open_model(gate: Gate, model_id: int) -> RiskModel:
    return get_or_not_found(RiskModel.objects.visible_to(gate), pk=model_id)


def managed_by(gate: Gate) -> QuerySet[RiskModel]:
    """Site admins manage the shared models, and doctors their hospital's own."""
    return gate.results(RiskModel.objects.all(), Use.MODELS)


@transaction.atomic
def activate_model(gate: Gate, model_id: int) -> RiskModel:
    """From now on it answers for its outcome, in place of the model activated before it."""
    return _set_activation(gate, model_id, timezone.now(), "model.activated")


@transaction.atomic
def withdraw_model(gate: Gate, model_id: int) -> RiskModel:
    """Go back: the model activated before it, if there is one, answers again."""
    return _set_activation(gate, model_id, None, "model.withdrawn")


def _set_activation(gate: Gate, model_id: int, moment: datetime | None, action: str) -> RiskModel:
    model = get_or_not_found(managed_by(gate), pk=model_id)
    model.activated_at = moment
    model.save(update_fields=["activated_at"])
    audit(gate, action, None if model.is_shared else model.hospital_id, model=model.pk)
    return model


def start_scoring(
    gate: Gate, hospital_id: int, model_id: int | None = None, size: int = USUAL_LIST_SIZE
) -> Job:
    return score_patients.submit(**_scoring_job(gate, hospital_id, model_id, size))


def score_here(
    gate: Gate,
    hospital_id: int,
    model_id: int | None = None,
    size: int = USUAL_LIST_SIZE,
    watch: Watch = None,
) -> WorkList:
    job = score_patients.run_here(**_scoring_job(gate, hospital_id, model_id, size), watch=watch)
    return WorkList.objects.get(pk=job.result["work_list"])


def _scoring_job(gate: Gate, hospital_id: int, model_id: int | None, size: int) -> dict[str, Any]:
    model = scoring_model(gate, gate.hospital(hospital_id, Use.RISKS), model_id)
    if not 1 <= size <= LARGEST_LIST_SIZE:
        raise UserError(f"A work list holds from 1 to {LARGEST_LIST_SIZE:,} patients.")
    title = f"Score patients: {model.title}"
    return {"title": title, "owner": gate.user, "hospital_id": hospital_id, "model": model.pk, "size": size}


def scoring_model(gate: Gate, hospital: Hospital, model_id: int | None) -> RiskModel:
    if model_id is None:
        if in_use := RiskModel.objects.in_use_at(hospital):
            return in_use[0]
        raise UserError("No model is in use at this hospital. Train one and activate it first.")
    model = open_model(gate, model_id)
    if model.is_synthetic and not hospital.is_synthetic:
        raise UserError("This model learnt from synthetic patients, so it never scores real ones.")
    if not RiskModel.objects.able_to_score(hospital).filter(pk=model_id).exists():
        raise UserError(f"Model {model_id} is another hospital's own.")
    return model


@job_kind()
def score_patients(run: Run, model: int, size: int) -> dict[str, Any]:
    from mining.prediction.work_list import score_hospital

    gate = Gate.of_job(run.job)
    scope = gate.scope(run.job.hospital_id, Use.RISKS)
    work_list = score_hospital(run, gate, scope, scoring_model(gate, scope.hospitals[0], model), size)
    audit(gate, "patients.scored", work_list.hospital_id, model=model, patients=work_list.scored)
    return {"work_list": work_list.pk, "url": work_list.get_absolute_url()}


@job_kind()
def refresh_arrival_lists(run: Run) -> None:
    """Hourly. Who is in hospital changes too fast for these lists to wait for somebody to score again."""
    gate = Gate.operator()
    later = Ledger.objects.filter(hospital=OuterRef("hospital"), version__gt=OuterRef("ledger_version"))
    for found in work_lists(gate).filter(Exists(later), hospital__is_active=True):
        if stage_of(found.model.outcome) == ARRIVAL and found.model in RiskModel.objects.in_use_at(
            found.hospital
        ):
            with suppress(UserError):  # Its queue is full, and the next hour will try again.
                start_scoring(gate, found.hospital_id, found.model_id)


def work_lists(gate: Gate) -> QuerySet[WorkList]:
    lists = WorkList.objects.select_related("model").defer("model__card", "model__scorecard_data")
    return gate.narrow(lists, Use.RISKS)


def read_work_list(gate: Gate, work_list: WorkList, *, only_own: bool = False) -> QuerySet[WorkListEntry]:
    """Without those who have since died, been removed, or had the first attack that the list is about."""
    gate.hospital(work_list.hospital_id, Use.RISKS)
    audit(gate, "work_list.viewed", work_list.hospital_id, model=work_list.model_id)
    entries = work_list.entries.filter(patient__state=Patient.State.ACTIVE, patient__is_dead=False)
    entries = entries.filter(patient__doctor=gate.user) if only_own else entries.filter(is_for_doctor=False)
    if work_list.model.outcome.event == FIRST_ATTACK:
        entries = entries.filter(patient__attacks=0)
    return entries.select_related("patient")
