"""Files among the settings of an analysis. Its parameters hold their ids, and they are kept for a day."""

from collections.abc import Iterable

from django.core.files import File

from hospitals.gate import Gate, Use
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from mining.models import Upload


def receive_files(gate: Gate, files: Iterable[File]) -> list[str]:
    gate.require(Use.ANALYSES)
    return [Upload.objects.receive(file) for file in files]


@job_kind(Job.Queue.SHORT)
def forget_old_uploads(run: Run) -> None:
    Upload.objects.expired().delete()
