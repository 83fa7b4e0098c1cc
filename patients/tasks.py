from hospitals.gate import Gate, Use
from jobs.kinds import job_kind
from jobs.run import Run
from patients.exchange.storage import drop_expired
from patients.records.batches import tidy_batches


@job_kind()
def tidy_records(run: Run) -> None:
    drop_expired()
    tidy_batches()


@job_kind()
def prepare_figures(run: Run, of_hospital: int) -> None:
    from patients.warehouse.snapshot import open_snapshot

    with open_snapshot(Gate.of_job(run.job).scope(of_hospital, Use.CHARTS), progress=run.progress):
        pass
