"""What pages, the API and commands can ask of prediction. The numerical libraries load only in the jobs."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone

from hospitals.audit import audit
from hospitals.gate import Gate, Scope, Use
from hospitals.models import Hospital
from jobs.errors import UserError
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from mining.models import RiskModel, WorkList, WorkListEntry
from mining.prediction.wording import title_of
from patients.catalogue.current import current_catalogue
from patients.models import Patient
from patients.warehouse.cohorts import EVERYBODY, Cohort
from patients.warehouse.forms import CohortForm, OutcomeForm, check_forms
from patients.warehouse.outcomes import ANY_ATTACK, AT_FIRST_ATTACK, FIRST_ATTACK, Outcome

TEN_YEAR_RISK = Outcome()
USUAL_LIST_SIZE = 1000
LARGEST_LIST_SIZE = 20_000

Watch = Callable[[Run], None] | None


def read_choice(scope: Scope, fields: dict[str, Any]) -> tuple[Cohort, Outcome]:
    """A cohort and an outcome from the API or a command, checked by the page's own forms."""
    cohort_form, outcome_form = CohortForm(scope, fields), OutcomeForm(fields)
    check_forms([cohort_form, outcome_form], fields)
    return cohort_form.cohort, outcome_form.outcome


def start_training(
    gate: Gate,
    hospital_id: int | None,
    cohort: Cohort = EVERYBODY,
    outcome: Outcome = TEN_YEAR_RISK,
    *,
    activate: bool = False,
) -> Job:
    return train_model.submit(**_training_job(gate, hospital_id, cohort, outcome, activate))


def train_here(
    gate: Gate,
    hospital_id: int | None,
    cohort: Cohort = EVERYBODY,
    outcome: Outcome = TEN_YEAR_RISK,
    *,
    activate: bool = False,
    watch: Watch = None,
) -> RiskModel:
    job = train_model.run_here(**_training_job(gate, hospital_id, cohort, outcome, activate), watch=watch)
    return RiskModel.objects.get(pk=job.result["model"])


def _training_job(
    gate: Gate, hospital_id: int | None, cohort: Cohort, outcome: Outcome, activate: bool
) -> dict[str, Any]:
    gate.scope(hospital_id, Use.ANALYSES)
    outcome.check(catalogue := current_catalogue())
    picks_by_outcome = outcome.event in (FIRST_ATTACK, ANY_ATTACK) and outcome.index != AT_FIRST_ATTACK
    if cohort.had_attack is not None and picks_by_outcome:
        raise UserError(
            "A cohort chosen by who had a heart attack gives the answer away. Set that filter to either."
        )
    return {
        "title": f"Train a model: {title_of(outcome, catalogue)}",
        "owner": gate.user,
        "hospital_id": hospital_id,
        "cohort": cohort.to_json(),
        "outcome": outcome.to_json(),
        "activate": activate,
    }


@job_kind()
def train_model(run: Run, cohort: dict[str, Any], outcome: dict[str, Any], activate: bool) -> dict[str, Any]:
    from mining.prediction.training import train

    gate = Gate.of_job(run.job)
    scope = gate.scope(run.job.hospital_id, Use.ANALYSES)
    model = train(scope, Cohort.from_json(cohort), Outcome(**outcome), run.progress)
    with transaction.atomic():
        run.hold()
        model.author = gate.user
        model.save()
        audit(gate, "model.trained", model.hospital_id, model=model.pk)
        # Nobody has read its card yet, so a model that tells nothing must not displace the one in use.
        if activate and model.beats_guessing:
            activate_model(gate, model.pk)
    return {"model": model.pk, "url": model.get_absolute_url()}


def managed_by(gate: Gate) -> QuerySet[RiskModel]:
    """Site admins manage the shared models, and doctors their hospital's own."""
    return gate.results(RiskModel.objects.all(), Use.ANALYSES)


@transaction.atomic
def activate_model(gate: Gate, model_id: int) -> RiskModel:
    """From now on it answers for its outcome, in place of the model activated before it."""
    return _set_activation(gate, model_id, timezone.now(), "model.activated")


@transaction.atomic
def withdraw_model(gate: Gate, model_id: int) -> RiskModel:
    """Go back: the model activated before it, if there is one, answers again."""
    return _set_activation(gate, model_id, None, "model.withdrawn")


def _set_activation(gate: Gate, model_id: int, moment: Any, action: str) -> RiskModel:
    model = get_object_or_404(managed_by(gate), pk=model_id)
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
    model = _scoring_model(gate, gate.hospital(hospital_id, Use.RECORDS), model_id)
    if not 1 <= size <= LARGEST_LIST_SIZE:
        raise UserError(f"A work list holds from 1 to {LARGEST_LIST_SIZE:,} patients.")
    title = f"Score patients: {model.title}"
    return {"title": title, "owner": gate.user, "hospital_id": hospital_id, "model": model.pk, "size": size}


def _scoring_model(gate: Gate, hospital: Hospital, model_id: int | None) -> RiskModel:
    if model_id is None:
        if in_use := RiskModel.objects.in_use_at(hospital):
            return in_use[0]
        raise UserError("No model is in use at this hospital. Train one and activate it first.")
    model = get_object_or_404(RiskModel.objects.visible_to(gate), pk=model_id)
    if model.is_synthetic and not hospital.is_synthetic:
        raise UserError("This model learnt from synthetic patients, so it never scores real ones.")
    if not RiskModel.objects.able_to_score(hospital).filter(pk=model_id).exists():
        raise UserError(f"Model {model_id} is another hospital's own.")
    return model


@job_kind()
def score_patients(run: Run, model: int, size: int) -> dict[str, Any]:
    from mining.prediction.batch import score_hospital

    gate = Gate.of_job(run.job)
    scope = gate.scope(run.job.hospital_id, Use.RECORDS)
    work_list = score_hospital(run, gate, scope, _scoring_model(gate, scope.hospitals[0], model), size)
    audit(gate, "patients.scored", work_list.hospital_id, model=model, patients=work_list.scored)
    return {"work_list": work_list.pk, "url": work_list.get_absolute_url()}


def work_lists(gate: Gate) -> QuerySet[WorkList]:
    lists = WorkList.objects.select_related("model").defer("model__card", "model__scorecard_data")
    return gate.narrow(lists, Use.RECORDS)


def read_work_list(gate: Gate, work_list: WorkList) -> QuerySet[WorkListEntry]:
    """Without those who have since died, been removed, or had the first attack that the list is about."""
    gate.hospital(work_list.hospital_id, Use.RECORDS)
    audit(gate, "work_list.viewed", work_list.hospital_id, model=work_list.model_id)
    entries = work_list.entries.filter(patient__state=Patient.State.ACTIVE, patient__is_dead=False)
    if work_list.model.outcome.event == FIRST_ATTACK:
        entries = entries.filter(patient__attacks=0)
    return entries.select_related("patient")
