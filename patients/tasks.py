"""The regular job that removes expired files and abandoned batches."""

from jobs.kinds import job_kind
from jobs.run import Run
from patients.exchange.storage import drop_expired
from patients.records.batches import tidy_batches


@job_kind()
def tidy_records(run: Run) -> None:
    drop_expired()
    tidy_batches()
