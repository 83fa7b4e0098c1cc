from patients.models import Patient
from patients.records.read import read_record
from tests.access.table import ANY_CLINICIAN, ANY_STAFF, CLINICIAN, DOCTOR, OWN_STAFF, SITE_ADMIN, Url
from tests.audit.admissions import admit_each


def rows(cast):
    admit_each(cast.hospital, {"heart_attack": "nstemi", "angiography": "no"})
    patient = Patient.objects.get(hospital=cast.hospital)
    admission, key = (patient.pk, read_record(patient.pk).admissions[0].key), "angiography_72h"
    here, charts = {"hospital": cast.hospital.pk}, OWN_STAFF | SITE_ADMIN
    missed, reason = {"indicator": key}, {"reason": "lab_busy"}
    case = {"patient": admission[0], "admission": admission[1]}
    return [
        Url("care", query=here, get=charts, shows={"/care/cases/": CLINICIAN}),
        Url("care-indicator", key, query=here, get=charts, shows={"/care/cases/": CLINICIAN}),
        Url("care-delays", get=ANY_STAFF),
        Url("care-delay", "door_to_wire", query={"hospital": "all"}, get=SITE_ADMIN),
        Url("care-deaths", query=here, get=charts, shows={"/care/cases/": CLINICIAN}),
        Url("care-signals", query=here, get=charts),
        Url("care-cases", query=missed, get=ANY_CLINICIAN, shows={"Varnek": CLINICIAN}),
        Url("care-cases", query=missed | here, get=CLINICIAN),
        Url(
            "care-cases",
            query=here | {"deaths": "in_hospital", "state": "unscored"},
            get=CLINICIAN,
            shows={"Risk on arrival": DOCTOR},
        ),
        Url("admission-indicators", admission, get=CLINICIAN),
        Url("care-reason", (*admission, key), post=CLINICIAN, data=reason),
        Url("api:care-audit-list", query=here, get=charts),
        Url("api:care-audit-detail", key, query=here, get=charts),
        Url("api:care-audit-delays", query=here, get=charts),
        Url("api:care-audit-deaths", query=here, get=charts),
        Url("api:care-audit-cases", key, query=here, get=CLINICIAN),
        Url("api:care-audit-reason", key, post=CLINICIAN, data=case | reason),
    ]
