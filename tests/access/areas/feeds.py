from patients.models import HeldMessage
from tests.access.table import (
    ANY_CLINICIAN,
    ANY_HOSPITAL_ADMIN,
    CLINICIAN,
    EVERYBODY,
    FEED,
    HOSPITAL_ADMIN,
    NOBODY,
    SIGNED_IN,
    SITE_ADMIN,
    Url,
)
from tests.feeds.conftest import Ward
from tests.feeds.samples import adt, bundle, encounter, oru, patient, pid


def rows(cast):
    ward = Ward(cast)
    ward.send(adt(), oru(code="TNT^Troponin^L"), oru(55, 2, pid("900")))
    feed, doubt, ada = ward.feed.pk, HeldMessage.objects.get(reason="doubt").pk, ward.patient().pk
    own = CLINICIAN | HOSPITAL_ADMIN
    watchers = own | SITE_ADMIN
    settings, code = (
        {"enrol": "all", "others": "hold", "silent_after_hours": 6},
        {"code": "TNT", "variable": "hs_troponin_t"},
    )
    to_clinicians, to_nobody = {"Quillet": CLINICIAN}, {"Quillet": NOBODY}
    return [
        Url(
            "feeds-waiting",
            get=watchers,
            query={"hospital": cast.hospital.pk},
            shows={"Laboratory": watchers},
        ),
        Url(
            "feeds",
            get=ANY_CLINICIAN | ANY_HOSPITAL_ADMIN,
            post=ANY_HOSPITAL_ADMIN,
            shows={"Laboratory</bdi>": own},
        ),
        Url(
            "feeds",
            get=watchers,
            post=HOSPITAL_ADMIN,
            query={"hospital": cast.hospital.pk},
            data=settings | {"name": "New"},
        ),
        Url("feed", feed, get=watchers, shows=to_nobody),
        Url("feed-settings", feed, post=HOSPITAL_ADMIN, data=settings),
        Url("feed-secret", feed, post=HOSPITAL_ADMIN),
        Url("feed-revoke", feed, post=HOSPITAL_ADMIN),
        Url("feed-codes", feed, get=watchers, post=own, data=code, shows=to_nobody | {"TNT": watchers}),
        Url("feed-questions", feed, get=CLINICIAN, shows=to_clinicians),
        Url("feed-settle", (feed, doubt), post=CLINICIAN, data={"answer": "same"}),
        Url("api:feed-list", get=SIGNED_IN, shows={"Laboratory": watchers}),
        Url("api:feed-detail", feed, get=watchers, shows=to_nobody),
        Url("api:feed-unknown-codes", feed, get=watchers, shows={"TNT": watchers}),
        Url("api:feed-map-code", feed, post=own, data=code),
        Url("api:feed-questions", feed, get=CLINICIAN, shows=to_clinicians),
        Url("api:feed-settle", feed, post=CLINICIAN, data={"question": doubt, "answer": "same"}),
        Url("api:feed-revoke", feed, post=HOSPITAL_ADMIN),
        Url("fhir", post=FEED, data=bundle(patient("008", "Tarnwick"), encounter("008"))),
        Url("fhir-metadata", get=EVERYBODY),
        Url("fhir-search", "Patient", get=ANY_CLINICIAN, shows=to_clinicians),
        Url("fhir-search", "Encounter", get=ANY_CLINICIAN, query={"patient": ada}, shows={"V1": CLINICIAN}),
        Url("fhir-posted-search", "Patient", post=ANY_CLINICIAN),
        Url("fhir-read", ("Patient", ada), get=CLINICIAN, shows=to_clinicians),
        Url("fhir-unsupported", "$export"),
    ]
