"""The job that refreshes a hospital's snapshot after a large import, before anybody asks for a chart."""

from contextlib import suppress

from core.errors import UserError
from hospitals.gate import Gate, Use
from jobs.kinds import job_kind
from jobs.models import Job, Worker
from jobs.run import Run

MANY_PATIENTS = 1_000  # After a change to more, the first chart or analysis would be kept waiting.


def prepare_figures_after(run: Run, hospital_id: int, patients: int) -> None:
    """For a job that has changed so many patients. A command may have no worker to leave it to."""
    if patients <= MANY_PATIENTS:
        return
    if run.job.queue != Job.Queue.COMMAND or Worker.objects.filter(queue=Job.Queue.LONG).alive():
        with suppress(UserError):  # The queue is full, so the first chart does it.
            prepare_figures.submit("Prepare the figures", hospital_id=hospital_id, of_hospital=hospital_id)


@job_kind()
def prepare_figures(run: Run, of_hospital: int) -> None:
    from patients.warehouse.snapshot import open_snapshot  # Its libraries are slow to load.

    with open_snapshot(Gate.of_job(run.job).scope(of_hospital, Use.CHARTS), progress=run.progress):
        pass
