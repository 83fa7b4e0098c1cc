"""Recalibrates risk models, and watches the calibration of those in use.

Pages, the API and commands call these. Only the jobs import the numerical libraries, which load slowly.
"""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.addresses import full_url
from accounts.mail import send_mail
from accounts.models import User
from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Scope, Use
from hospitals.models import Hospital, Role
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from mining.analyses.forms import StudyForm
from mining.analyses.model_test import ModelForm
from mining.analyses.services import store_once
from mining.models import CalibrationCheck, RiskModel
from mining.prediction.services import Watch, open_model
from patients.models import Ledger

FIRST_CHECK_AFTER = timedelta(days=1)


def model_named(gate: Gate, model_id: int) -> RiskModel:
    if model := RiskModel.objects.visible_to(gate).filter(pk=model_id).first():
        return model
    raise UserError(f"There is no model {model_id}.")


def why_not_recalibrated(model: RiskModel, scope: Scope) -> str:
    """A hospital's own model holds its patients' values, so no copy of it is made for anybody else."""
    if model.is_shared or (model.hospital == scope.hospital and not scope.verified_only):
        return ""
    return (
        f"Model {model.pk} is a hospital's own, so it is recalibrated only there. "
        "For other hospitals, train a shared model."
    )


def start_recalibration(gate: Gate, hospital_id: int | None, fields: Mapping[str, Any]) -> Job:
    """`fields` name the `model` and choose the cohort, as they do for a test of it."""
    return recalibrate_model.submit_once(**_recalibration_job(gate, hospital_id, fields))


def recalibrate_here(
    gate: Gate, hospital_id: int | None, fields: Mapping[str, Any], watch: Watch = None
) -> RiskModel:
    job = recalibrate_model.run_here(**_recalibration_job(gate, hospital_id, fields), watch=watch)
    return RiskModel.objects.get(job_id=job.pk)


def _recalibration_job(gate: Gate, hospital_id: int | None, fields: Mapping[str, Any]) -> dict[str, Any]:
    form, source = _recalibration(gate, hospital_id, fields)
    return {"title": f"Recalibrate model {source.pk}", **form.job_fields(gate)}


def _recalibration(
    gate: Gate, hospital_id: int | None, fields: Mapping[str, Any]
) -> tuple[StudyForm, RiskModel]:
    form = StudyForm(gate.scope(hospital_id, Use.ANALYSES), fields, ModelForm, has_outcome=False)
    form.check()
    source = model_named(gate, form.settings_form.cleaned_data["model"])
    if refusal := why_not_recalibrated(source, form.scope):
        raise UserError(refusal)
    return form, source


@job_kind()
def recalibrate_model(run: Run, parameters: dict[str, Any]) -> dict[str, Any]:
    from mining.prediction.external_validation import recalibrated

    gate = Gate.of_job(run.job)
    form, source = _recalibration(gate, run.job.hospital_id, parameters)
    model = store_once(
        run,
        RiskModel,
        lambda: recalibrated(run, source, form.scope, form.cohort_form.cohort),
        lambda new: audit(gate, "model.recalibrated", new.hospital_id, model=new.pk, source=source.pk),
    )
    return {"model": model.pk, "url": model.get_absolute_url()}


def checks_of(gate: Gate, model: RiskModel) -> QuerySet[CalibrationCheck]:
    """A hospital's checks are for its own staff, and those across hospitals for site admins."""
    return gate.results(CalibrationCheck.objects.filter(model=model).select_related("hospital"), Use.ANALYSES)


def alarms_of(gate: Gate, models: list[RiskModel]) -> list[CalibrationCheck]:
    """The latest checks that found drift, where the model is still in use."""
    checks = gate.results(CalibrationCheck.objects.filter(model__in=models), Use.ANALYSES)
    latest = {(one.model_id, one.hospital_id): one for one in checks.select_related("hospital").reverse()}
    return [
        one
        for one in latest.values()
        if one.has_drifted
        and one.model_id in [model.pk for model in RiskModel.objects.in_use_at(one.hospital)]
    ]


def drift_at(hospital: Hospital, models: list[RiskModel]) -> dict[int, CalibrationCheck]:
    """By model, the hospital's latest check where it found drift. It goes with every risk that is shown."""
    checks = CalibrationCheck.objects.filter(hospital=hospital, model__in=models).select_related("hospital")
    latest = {one.model_id: one for one in checks.reverse()}
    return {model_id: one for model_id, one in latest.items() if one.has_drifted}


def places_to_check(gate: Gate, model: RiskModel) -> list[Hospital | None]:
    """Where the model is in use, of the places whose checks the user sees. None is across hospitals."""
    hospitals = _hospitals_with_records() if gate.is_operator else gate.workplaces(Use.ANALYSES)
    places = [*([None] if gate.is_site_admin else []), *hospitals]
    return [place for place in places if model in RiskModel.objects.in_use_at(place)]


def start_check(gate: Gate, model_id: int) -> Job:
    return check_model.submit_once(**_check_job(gate, model_id))


def check_here(gate: Gate, model_id: int, watch: Watch = None) -> QuerySet[CalibrationCheck]:
    job = check_model.run_here(**_check_job(gate, model_id), watch=watch)
    return CalibrationCheck.objects.filter(pk__in=job.result["checks"]).order_by("pk")


def _check_job(gate: Gate, model_id: int) -> dict[str, Any]:
    model = open_model(gate, model_id)
    if not (places := places_to_check(gate, model)):
        raise UserError("Only a model in use is watched. Test any other on a cohort.")
    title, hospital_id = f"Check the calibration of model {model.pk}", places[0] and places[0].pk
    return {"title": title, "owner": gate.user, "hospital_id": hospital_id, "model_id": model.pk}


@job_kind()
def check_model(run: Run, model_id: int) -> dict[str, Any]:
    gate = Gate.of_job(run.job)
    model = open_model(gate, model_id)
    checks = _check_all(run, gate, [(model, place) for place in places_to_check(gate, model)])
    return {"checks": [check.pk for check in checks], "url": f"{model.get_absolute_url()}#watch"}


@job_kind()
def watch_models(run: Run) -> None:
    """Runs every hour, and checks each model in use once a month at each place."""
    _check_all(run, Gate.operator(), list(_due()))


def _due() -> Iterator[tuple[RiskModel, Hospital | None]]:
    now, hospitals = timezone.now(), _hospitals_with_records()
    done = set(
        CalibrationCheck.objects.filter(month=now.date().replace(day=1)).values_list("model", "hospital")
    )
    for place in [None, *hospitals] if hospitals else []:
        for model in RiskModel.objects.in_use_at(place):
            is_new = model.activated_at and now - model.activated_at < FIRST_CHECK_AFTER
            if not is_new and (model.pk, place and place.pk) not in done:
                yield model, place


def _hospitals_with_records() -> list[Hospital]:
    with_records = Ledger.objects.filter(version__gt=0).values("hospital")
    return list(Hospital.objects.filter(is_active=True, pk__in=with_records))


def _check_all(run: Run, gate: Gate, due: list[tuple[RiskModel, Hospital | None]]) -> list[CalibrationCheck]:
    checks = []
    for done, (model, place) in enumerate(due):
        run.progress(done / len(due), "Checking")
        checks.append(_check(model, gate.scope(place.pk if place else None, Use.ANALYSES)))
    return checks


def _check(model: RiskModel, scope: Scope) -> CalibrationCheck:
    """A month has one check, so that one on request replaces it. People are told once of each drift."""
    from mining.prediction.calibration_checks import check_calibration

    today = timezone.now().date()
    verdict, figures = check_calibration(model, scope, today)
    place: dict[str, Any] = {"model": model, "hospital": scope.hospital, "verified_only": scope.verified_only}
    with transaction.atomic():
        RiskModel.objects.select_for_update().only("pk").get(pk=model.pk)  # Two checks may end together.
        before = CalibrationCheck.objects.filter(**place).first()
        found = {"verdict": verdict, "figures": figures, "checked_at": timezone.now()}
        check, _ = CalibrationCheck.objects.update_or_create(
            **place, month=today.replace(day=1), defaults=found
        )
        if check.has_drifted and not (before and before.has_drifted):
            _tell_of_drift(check)
    return check


def _tell_of_drift(check: CalibrationCheck) -> None:
    """Those who can recalibrate it there and put the new model in use."""
    audit(Gate.operator(), "model.drifted", check.hospital_id, model=check.model_id)
    people = User.objects.filter(is_active=True)
    if check.hospital:
        people = people.filter(memberships__hospital=check.hospital, memberships__role=Role.DOCTOR)
    else:
        people = people.filter(is_site_admin=True)
    for person in people:
        send_mail(person.email, "model_drifted", check=check, url=full_url(check.model.get_absolute_url()))
