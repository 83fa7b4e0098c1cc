"""The job that scores a hospital, and the work list that it leaves."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from core.errors import UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from mining.models import RiskModel, WorkList, WorkListEntry
from patients.models import Patient
from patients.warehouse.outcomes import FIRST_ATTACK

USUAL_LIST_SIZE = 1000
LARGEST_LIST_SIZE = 20_000


def start_scoring(
    gate: Gate, hospital_id: int, model_id: int | None = None, size: int = USUAL_LIST_SIZE
) -> Job:
    return score_patients.submit(**_scoring_job(gate, hospital_id, model_id, size))


def score_here(
    gate: Gate,
    hospital_id: int,
    model_id: int | None = None,
    size: int = USUAL_LIST_SIZE,
    watch: Callable[[Run], None] | None = None,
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
    model = get_or_not_found(RiskModel.objects.visible_to(gate), pk=model_id)
    if model.is_synthetic and not hospital.is_synthetic:
        raise UserError("This model learnt from synthetic patients, so it never scores real ones.")
    if not RiskModel.objects.able_to_score(hospital).filter(pk=model_id).exists():
        raise UserError(f"Model {model_id} is another hospital's own.")
    return model


@job_kind()
def score_patients(run: Run, model: int, size: int) -> dict[str, Any]:
    from mining.prediction.work_list import score_hospital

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
