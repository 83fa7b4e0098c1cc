from jobs.kinds import job_kind
from jobs.run import Run
from patients.records.batches import tidy_batches


@job_kind()
def tidy_records(run: Run) -> None:
    tidy_batches()
