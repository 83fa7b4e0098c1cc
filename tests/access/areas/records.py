from hospitals.gate import Gate
from patients.records.days import days_of
from patients.records.reading import read_record
from patients.records.saving import save_record
from tests.access.table import ANY_DOCTOR, ANY_HOSPITAL_ADMIN, DOCTOR, HOSPITAL_ADMIN, SITE_ADMIN, Url
from tests.fixtures.records import add_patient, entries


def rows(cast):
    who = {"family_name": "Varnek", "given_name": "Odile", "birth_date": "1954-02-11"}
    patient = add_patient(cast.hospital, "R-1", {"2021-06-10": {"sbp": "300 mmHg"}}, **who)
    twin = add_patient(cast.hospital, "R-2", **who)
    version = save_record(Gate(cast.doctor), patient, entries(sex="female")).number
    visit = days_of(read_record(patient.pk))[0].key
    own, here, name = patient.pk, {"hospital": cast.hospital.pk}, {"Varnek": DOCTOR}
    return [
        Url("patients", get=ANY_DOCTOR, shows=name),
        Url("patients", get=ANY_DOCTOR, query={"q": "odile"}, shows=name),
        Url("patients", get=DOCTOR, query=here),
        Url("patients-due", get=ANY_DOCTOR, shows=name),
        Url("patient-new", get=DOCTOR, post=DOCTOR, query=here, data={"family_name": "Quillet"}),
        Url("patients-similar", post=DOCTOR, query=here, data=who),
        Url("patient", own, get=DOCTOR, shows=name),
        Url("patient-print", own, get=DOCTOR),
        Url("patient-trend", (own, "sbp"), get=DOCTOR),
        Url("patient-history", own, get=DOCTOR),
        Url("patient-revert", (own, version), post=DOCTOR),
        Url("patient-details", own, get=DOCTOR, post=DOCTOR, data={"record_number": "R-3"}),
        Url("patient-outcomes", own, get=DOCTOR, post=DOCTOR, data={"death_date": "2022-01-01"}),
        Url("patient-follow-up", own, post=DOCTOR),
        Url("visit-new", own, get=DOCTOR, post=DOCTOR, data={"date": "2022-01-01"}),
        Url("visit", (own, visit), get=DOCTOR, post=DOCTOR, data={"date": "2022-01-01"}),
        Url("patient-delete", own, post=DOCTOR),
        Url("patient-restore", own, post=DOCTOR),
        Url("patient-erase", own, get=DOCTOR, post=DOCTOR),
        Url("patient-duplicates", own, get=DOCTOR),
        Url("patient-merge", (own, twin.pk), get=DOCTOR, post=DOCTOR),
        Url("patient-distinct", (own, twin.pk), post=DOCTOR),
        Url("quality", get=DOCTOR, query=here),
        Url("quality-outliers", get=ANY_DOCTOR, shows=name),
        Url("quality-duplicates", get=ANY_DOCTOR, shows=name),
        Url("units", get=ANY_DOCTOR | ANY_HOSPITAL_ADMIN, post=ANY_DOCTOR | ANY_HOSPITAL_ADMIN),
        Url(
            "units",
            query=here,
            get=DOCTOR | HOSPITAL_ADMIN | SITE_ADMIN,
            post=DOCTOR | HOSPITAL_ADMIN | SITE_ADMIN,
        ),
        Url("catalogue", get=SITE_ADMIN),
        Url("variable-new", get=SITE_ADMIN, post=SITE_ADMIN),
        Url("variable", "ldl", get=SITE_ADMIN, post=SITE_ADMIN),
    ]
