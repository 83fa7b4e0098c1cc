"""The job that makes the demo's analyses, models, work lists and release while its pages already open.

It is one job, so that whatever a visitor starts meanwhile has a free place in the worker.
Each step passes over what an interrupted attempt has made.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial

from django.utils import timezone

from accounts.models import User
from core.errors import UserError
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.analyses.services import run_analysis_here
from mining.models import Analysis, RiskModel
from mining.prediction.services import score_here, train_here
from mining.prediction.stages import risk_of
from patients.notes.review import read_here
from patients.warehouse.cohorts import EVERYBODY
from reports.releases import freeze_release, latest_release

_STUDIES = {
    "baseline": {"by": "sex"},
    "survival": {"by": "diabetes", "adjust": "age"},
    "series": {},
    "classes": {},
}


def unfinished_job() -> Job | None:
    return Job.objects.unfinished().filter(kind=make_first_results.name).first()


@job_kind(time_limit=timedelta(days=1), most_attempts=10)
def make_first_results(run: Run, site_admin: int, researcher: int, doctors: list[int]) -> None:
    """Takes the ids of users. The first doctor works at the largest hospital."""
    steps = list(_steps(*(Gate(User.objects.get(pk=pk)) for pk in (site_admin, researcher, *doctors))))
    for done, (stage, step) in enumerate(steps):
        run.progress(done / len(steps), stage)
        with suppress(UserError):  # A small demo has too few events for some.
            step()


def _steps(admin: Gate, researcher: Gate, *doctors: Gate) -> Iterator[tuple[str, Callable[[], object]]]:
    """What the tours show comes first."""
    first = doctors[0]
    yield "finding patterns", partial(_analyse, first, "utility")
    yield "training a risk model", partial(_train, admin, "first_attack", doctors)
    yield "reading the letters", partial(read_here, _hospital_of(first), EVERYBODY)
    for kind, settings in _STUDIES.items():
        yield "running the studies", partial(_analyse, researcher, kind, **settings)
    # The release compares hospitals by this model.
    yield "training a risk model", partial(_train, admin, "death_at_30_days", doctors)
    yield "publishing the figures", partial(_publish, admin)
    for risk in ("after_discharge", "death_in_hospital", "long_term"):
        yield "training more risk models", partial(_train, admin, risk, doctors)
    for kind in ("words", "rules", "sequences", "star", "episodes", "trees"):
        yield "running more analyses", partial(_analyse, first, kind)
    for gate in (*doctors[1:], admin):
        yield "finding the other hospitals' patterns", partial(_analyse, gate, "utility")


def _hospital_of(gate: Gate) -> Hospital:
    return next(iter(gate.roles))


def _analyse(gate: Gate, kind: str, **settings: str) -> None:
    if not Analysis.objects.filter(author=gate.user, kind=kind).exists():
        scope = gate.scope(None if gate.is_site_admin else _hospital_of(gate).pk, Use.ANALYSES)
        run_analysis_here(gate, AnalysisForm(KINDS[kind], scope, settings))


def _train(admin: Gate, risk: str, doctors: tuple[Gate, ...]) -> None:
    trained = (
        model for model in RiskModel.objects.filter(author=admin.user) if risk_of(model.outcome) == risk
    )
    model = next(trained, None) or train_here(admin, None, {"risk": risk}, activate=True)
    for doctor in doctors:
        score_here(doctor, _hospital_of(doctor).pk, model.pk)


def _publish(admin: Gate) -> None:
    if not latest_release():
        name = f"Registry report, {timezone.localdate():%B %Y}"
        freeze_release.run_here(f"Prepare “{name}”", owner=admin.user, name=name, and_publish=True)
