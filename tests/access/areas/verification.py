from hospitals.gate import Gate
from patients.models import Submission
from patients.records.verification import submit
from tests.access.table import INDEPENDENT, SIGNED_IN, SITE_ADMIN, Url
from tests.fixtures.records import add_patient


def rows(cast):
    submitted = add_patient(cast.practice, "1", family_name="Varnek")
    kept_back = add_patient(cast.practice, "2", family_name="Quillet")
    foreign = add_patient(cast.other_hospital, "3")
    submit(Gate(cast.independent), cast.practice, [submitted.pk])
    submission = Submission.objects.get().pk
    decision = {"submissions": [submission], "reason": "Check the date."}
    return [
        Url(
            "submitting",
            get=INDEPENDENT,
            post=INDEPENDENT,
            data={"ids": [kept_back.pk]},
            foreign={"ids": [foreign.pk]},
            shows={"Quillet": INDEPENDENT},
        ),
        Url("patient-verification", kept_back.pk, get=INDEPENDENT),
        Url("verification-waiting", get=SITE_ADMIN),
        Url(
            "verifying", get=SITE_ADMIN, post=SITE_ADMIN, data={"ids": [submission]}, shows={"Quillet": set()}
        ),
        Url("submission", submission, get=SITE_ADMIN, post=SITE_ADMIN, shows={"Varnek": SITE_ADMIN}),
        Url(
            "api:submission-list",
            get=SIGNED_IN,
            post=INDEPENDENT,
            data={"patients": [kept_back.pk]},
            foreign={"patients": [foreign.pk]},
            shows={"submitted_at": INDEPENDENT | SITE_ADMIN},
        ),
        Url("api:submission-changes", submission, get=SITE_ADMIN),
        Url("api:submission-verify", post=SITE_ADMIN, data=decision),
        Url("api:submission-return", post=SITE_ADMIN, data=decision),
    ]
