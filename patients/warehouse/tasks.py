"""The job that refreshes a hospital's snapshot after a large import, before anybody asks for a chart."""

from hospitals.gate import Gate, Use
from jobs.kinds import job_kind
from jobs.run import Run


@job_kind()
def prepare_figures(run: Run, of_hospital: int) -> None:
    from patients.warehouse.snapshot import open_snapshot  # Its libraries are slow to load.

    with open_snapshot(Gate.of_job(run.job).scope(of_hospital, Use.CHARTS), progress=run.progress):
        pass
