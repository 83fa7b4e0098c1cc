"""The demo's release, and the model of death at 30 days by which it compares hospitals."""

from typing import Any

from demo.risk_models import shared_model, start_training
from hospitals.gate import Gate
from jobs.kinds import job_kind
from jobs.run import Run
from reports.releases import prepare_release


@job_kind()
def train_and_release(run: Run, doctors: list[tuple[int, int]]) -> dict[str, Any]:
    """One job, because the release has to wait for the model."""
    shared_model(run, "death_at_30_days")
    release = prepare_release(Gate.of_job(run.job), and_publish=True)
    # These come last in the queue, so that nothing else in the demo waits for them.
    for risk in ("death_at_30_days", "after_discharge", "long_term", "death_in_hospital"):
        start_training(run.job.owner, risk, doctors)
    return {"url": release.get_absolute_url()}
