"""The demo's risk models, and a work list for each doctor."""

from typing import Any

from accounts.models import User
from hospitals.gate import Gate
from jobs.kinds import job_kind
from jobs.run import Run
from mining.prediction.services import activate_model, start_scoring, train_here


@job_kind()
def train_and_score(run: Run, doctors: list[tuple[int, int]]) -> dict[str, Any]:
    """One job, because scoring has to wait for the model."""
    gate = Gate.of_job(run.job)
    model = train_here(gate, None, watch=lambda inner: run.progress(inner.fraction, inner.stage))
    activate_model(gate, model.pk)
    for hospital_id, user_id in doctors:
        start_scoring(Gate(User.objects.get(pk=user_id)), hospital_id, model.pk)
    return {"url": model.get_absolute_url()}
