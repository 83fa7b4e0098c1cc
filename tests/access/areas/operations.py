from jobs.models import Job, Worker
from jobs.presence import announce
from tests.access.table import EVERYBODY, NOBODY, SITE_ADMIN, Url
from tests.jobs import kinds


def rows(cast):
    announce("short")
    Worker.objects.update(id="00000000-0000-0000-0000-000000000001")
    announce("long")
    Worker.objects.update(seen_at="2999-01-01T00:00Z")
    job = kinds.refuse.submit("Import of Varnek.csv", owner=cast.doctor, hospital_id=cast.hospital.pk)
    Job.objects.filter(pk=job.pk).update(state="failed", error='Row 2: "Varnek" is not a number.')
    private = {"Varnek": NOBODY, "only its owner sees": SITE_ADMIN}
    return [
        Url("health", get=EVERYBODY),
        Url("status", get=SITE_ADMIN, shows=private),
        Url("api-status", get=SITE_ADMIN, shows=private),
    ]
