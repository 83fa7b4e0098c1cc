from django.core.files.base import ContentFile

from hospitals import applications, invitations, tickets
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import Document
from tests.access.areas.sign_in import query_of
from tests.access.table import (
    ANY_HOSPITAL_ADMIN,
    DOCTOR,
    EVERYBODY,
    HOSPITAL_ADMIN,
    NURSE,
    SIGNED_IN,
    SITE_ADMIN,
    VIEWER,
    Url,
)

MANAGERS = HOSPITAL_ADMIN | SITE_ADMIN
ANY_MANAGER = ANY_HOSPITAL_ADMIN | SITE_ADMIN


def rows(cast):
    return queue_rows(cast) + hospital_rows(cast)


def queue_rows(cast):
    details = {
        "kind": "hospital",
        "subject": "Tessaly Infirmary",
        "name": "Applicant",
        "licence_number": "T-1",
    }
    application = applications.apply(
        Gate(cast.viewer), documents=[ContentFile(b"%PDF-1.7", "a.pdf")], **details
    ).pk
    anonymous = applications.apply(Gate(None), **details, email="applicant@example.org")
    problem = tickets.report_problem(Gate(cast.doctor), "Import stalls", "It stalls.").pk
    text = {"text": "Words."}
    return [
        Url("apply-hospital", get=EVERYBODY, post=EVERYBODY),
        Url("apply-doctor", get=EVERYBODY, post=EVERYBODY),
        Url("follow", query=query_of(tickets.follow_path(anonymous)), get=EVERYBODY, post=EVERYBODY),
        Url("help", get=SIGNED_IN, post=SIGNED_IN, shows={"Import stalls": DOCTOR}),
        Url("own-ticket", problem, get=DOCTOR, post=DOCTOR, data=text),
        Url("first-run", get=SITE_ADMIN),
        Url("first-steps-hide", post=SIGNED_IN),
        Url("hospital-new", get=SITE_ADMIN, post=SITE_ADMIN),
        # Only the demo's own accounts have these.
        Url("tour", 1),
        Url("tour-leave"),
        Url("demo-progress"),
        Url("queue", get=SITE_ADMIN),
        Url("ticket", application, get=SITE_ADMIN, post=SITE_ADMIN, data={"step": "approve"}),
        Url("document", Document.objects.get().pk, get=SITE_ADMIN),
        Url(
            "api:help-list",
            get=SIGNED_IN,
            post=SIGNED_IN,
            data=text | {"subject": "Hello"},
            shows={"Import stalls": DOCTOR | SITE_ADMIN},
        ),
        Url("api:help-detail", problem, get=DOCTOR | SITE_ADMIN),
        Url("api:help-reply", problem, post=DOCTOR | SITE_ADMIN, data=text),
        Url(
            "api:application-list",
            get=SIGNED_IN,
            post=SIGNED_IN,
            data=details,
            shows={"Tessaly": VIEWER | SITE_ADMIN},
        ),
        Url("api:application-detail", application, get=VIEWER | SITE_ADMIN),
        Url("api:application-reply", application, post=VIEWER | SITE_ADMIN, data=text),
        *[
            Url(f"api:application-{step}", application, post=SITE_ADMIN, data=text)
            for step in ("approve", "reject", "ask-for-more")
        ],
    ]


def hospital_rows(cast):
    hospital, here = cast.hospital.pk, {"hospital": cast.hospital.pk}
    [invitation], _ = invitations.invite(
        Gate(cast.hospital_admin), cast.hospital, "doctor", "invited@example.org"
    )
    role = cast.colleague.memberships.get().pk
    audit(Gate(cast.colleague), "patient.viewed", hospital, patient_id=7)
    newcomer = {"people": "new@example.org", "role": "doctor"}
    colleague = {cast.colleague.email: MANAGERS}
    return [
        Url("directory", get=SIGNED_IN),
        Url("hospital", hospital, get=SIGNED_IN, shows={"Colleague": SIGNED_IN, cast.colleague.email: set()}),
        Url("hospital-suspend", hospital, post=SITE_ADMIN),
        Url("hospital-restore", hospital, post=SITE_ADMIN),
        Url("hospital-details", query=here, get=MANAGERS, post=MANAGERS, data={"time_zone": "Asia/Tokyo"}),
        Url("staff", query=here, get=MANAGERS, post=MANAGERS, data=newcomer),
        Url("staff-remove", role, post=MANAGERS),
        Url("invitation-resend", invitation.pk, post=MANAGERS),
        Url("invitation-withdraw", invitation.pk, post=MANAGERS),
        Url("people", get=SITE_ADMIN, post=SITE_ADMIN, data=newcomer),
        Url("person", cast.colleague.pk, get=SITE_ADMIN, post=SITE_ADMIN, data={"step": "suspend"}),
        Url("audit", query=here, get=ANY_MANAGER, shows=colleague),
        Url("audit-export", get=ANY_MANAGER, post=ANY_MANAGER, shows=colleague),
        Url("patient-audit", 7, get=MANAGERS | DOCTOR | NURSE),
        Url("api:hospital-list", get=SIGNED_IN, shows={cast.colleague.email: set()}),
        Url("api:hospital-detail", hospital, get=SIGNED_IN, patch=MANAGERS, data={"city": "Larkfen"}),
        Url("api:hospital-suspend", hospital, post=SITE_ADMIN),
        Url("api:hospital-restore", hospital, post=SITE_ADMIN),
        Url("api:staff-list", get=ANY_MANAGER, shows=colleague),
        Url("api:staff-detail", role, get=MANAGERS, delete=MANAGERS),
        Url(
            "api:invitation-list",
            get=ANY_MANAGER,
            post=MANAGERS,
            data=newcomer | here,
            foreign={"hospital": cast.other_hospital.pk},
            shows={invitation.email: MANAGERS},
        ),
        Url("api:invitation-detail", invitation.pk, get=MANAGERS, delete=MANAGERS),
        Url("api:invitation-resend", invitation.pk, post=MANAGERS),
        Url("api:audit-list", get=ANY_MANAGER, shows=colleague),
        Url("api:audit-export", get=ANY_MANAGER, shows=colleague),
        Url("api:person-list", get=SITE_ADMIN),
        Url("api:person-detail", cast.colleague.pk, get=SITE_ADMIN),
        *(
            Url(f"api:person-{step}", cast.colleague.pk, post=SITE_ADMIN)
            for step in ("suspend", "restore", "demote")
        ),
    ]
