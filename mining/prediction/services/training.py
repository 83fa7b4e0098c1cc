"""The job that trains a model."""

from collections.abc import Callable
from typing import Any

from django.db import transaction

from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Scope, Use
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from mining.models import RiskModel
from mining.prediction.services.activation import activate_model
from mining.prediction.wording import title_of
from patients.catalogue.current import current_catalogue
from patients.forms.cohort import CohortForm, OutcomeForm, check_forms
from patients.warehouse.cohorts import EVERYBODY, Cohort
from patients.warehouse.outcomes import ANY_ATTACK, AT_FIRST_ATTACK, FIRST_ATTACK, Outcome

TEN_YEAR_RISK = Outcome()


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
    watch: Callable[[Run], None] | None = None,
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
