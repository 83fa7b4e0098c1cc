"""The demo's release, and the model of death at 30 days by which it compares hospitals."""

from typing import Any

from demo.risk_models import shared_model
from hospitals.gate import Gate
from jobs.kinds import job_kind
from jobs.run import Run
from reports.releases import prepare_release


@job_kind()
def train_and_release(run: Run) -> dict[str, Any]:
    """One job, because the release has to wait for the model."""
    shared_model(run, "death_at_30_days")
    return {"url": prepare_release(Gate.of_job(run.job), and_publish=True).get_absolute_url()}
