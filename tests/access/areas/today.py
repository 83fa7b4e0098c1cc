from patients.records.dates import date_of, today_in
from tests.access.table import ANY_CLINICIAN, CLINICIAN, Url
from tests.audit.admissions import admit_each


def rows(cast):
    admit_each(cast.hospital, {"heart_attack": "stemi"}, day=date_of(today_in("UTC") - 1).isoformat())
    here, named = {"hospital": cast.hospital.pk}, {"Varnek": CLINICIAN}
    routes = {
        "today": (),
        "today-list": "in_hospital",
        "api:today-list": (),
        "api:today-detail": "in_hospital",
    }
    return [
        url
        for name, args in routes.items()
        for url in (
            Url(name, args, get=ANY_CLINICIAN, shows=named),
            Url(name, args, query=here, get=CLINICIAN),
        )
    ]
