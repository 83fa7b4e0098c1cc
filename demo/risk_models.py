"""The demo's risk models, one for each stage's risks, and their work lists for each doctor."""

from contextlib import suppress
from typing import Any

from accounts.models import User
from core.errors import UserError
from hospitals.gate import Gate
from jobs.kinds import job_kind
from jobs.run import Run
from mining.models import RiskModel
from mining.prediction.services import activate_model, start_scoring, train_here
from mining.prediction.stages import RISKS, risk_of


def shared_model(run: Run, risk: str) -> RiskModel | None:
    """The demo's model of this risk, trained if there is none. A small demo has too few events for some."""
    for model in RiskModel.objects.in_use_at(None):
        if not model.starter and risk_of(model.outcome) == risk:
            return model
    gate = Gate.of_job(run.job)
    with suppress(UserError):
        model = train_here(
            gate, None, {"risk": risk}, watch=lambda inner: run.progress(inner.fraction, inner.stage)
        )
        return activate_model(gate, model.pk)
    return None


def start_training(site_admin: User | None, risk: str, doctors: list[tuple[int, int]]) -> None:
    """`doctors` are the ids of each hospital that gets a work list, and of its doctor."""
    title = f"Train a shared model: {RISKS[risk].title}"
    train_and_score.submit(title, owner=site_admin, doctors=doctors, risk=risk)


@job_kind()
def train_and_score(run: Run, doctors: list[tuple[int, int]], risk: str = "first_attack") -> dict[str, Any]:
    """One job, because scoring has to wait for the model."""
    if not (model := shared_model(run, risk)):
        return {}
    for hospital_id, user_id in doctors:
        start_scoring(Gate(User.objects.get(pk=user_id)), hospital_id, model.pk)
    return {"url": model.get_absolute_url()}
