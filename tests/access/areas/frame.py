from jobs.models import Job
from tests.access.table import CLINICIAN, DOCTOR, EVERYBODY, OWN_STAFF, SIGNED_IN, Url
from tests.fixtures.records import add_patient
from tests.jobs import kinds


def rows(cast):
    job = kinds.refuse.submit("Larkfen's own job", owner=cast.doctor, hospital_id=cast.hospital.pk)
    Job.objects.filter(pk=job.pk).cancel()
    add_patient(cast.hospital, family_name="Varnek")
    own = {"own job": DOCTOR}
    return [
        Url("home", get=SIGNED_IN),
        Url("search", get=SIGNED_IN, post=SIGNED_IN, query={"find": "varn"}, shows={"Varnek": CLINICIAN}),
        Url("manual", get=SIGNED_IN),
        Url("manual-chapter", "architecture", get=SIGNED_IN),
        Url("switch-hospital", post=OWN_STAFF, data={"hospital": cast.hospital.pk}),
        Url("jobs", get=SIGNED_IN, shows=own),
        Url("job", job.pk, get=DOCTOR),
        Url("job-cancel", job.pk, post=DOCTOR),
        Url("job-retry", job.pk, post=DOCTOR),
        Url("api:job-list", get=SIGNED_IN, shows=own),
        Url("api:job-detail", job.pk, get=DOCTOR),
        Url("api:job-cancel", job.pk, post=DOCTOR),
        Url("api:job-retry", job.pk, post=DOCTOR),
        Url("api-schema", get=EVERYBODY),
        Url("api-docs", get=EVERYBODY),
    ]
