"""The demo's release, and the model of death at 30 days by which it compares hospitals."""

from typing import Any

from hospitals.gate import Gate, Use
from jobs.kinds import job_kind
from jobs.run import Run
from mining.prediction.services import train_here
from patients.warehouse.outcomes import AT_FIRST_ATTACK, DEATH
from reports.releases import prepare_release

FEWEST_DEATHS = 30  # A small demo has too few to learn from.


@job_kind()
def train_and_release(run: Run) -> dict[str, Any]:
    """One job, because the release has to wait for the model."""
    from patients.warehouse.snapshot import open_snapshot

    gate = Gate.of_job(run.job)
    with open_snapshot(gate.scope(None, Use.CHARTS)) as snapshot:
        deaths = snapshot.value("SELECT count(*) FROM attacks WHERE ordinal = 1 AND died_in_30_days")
    if deaths >= FEWEST_DEATHS:
        outcome = {"event": DEATH, "index": AT_FIRST_ATTACK, "horizon_years": 0.082}
        train_here(gate, None, outcome, True, lambda inner: run.progress(inner.fraction, inner.stage))
    return {"url": prepare_release(gate, and_publish=True).get_absolute_url()}
