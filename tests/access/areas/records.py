from hospitals.gate import Gate
from patients.records.edit_catalogue import save_variable
from patients.records.entries import key_of
from patients.records.read import read_record
from patients.records.save import save_record
from tests.access.table import (
    ANY_CLINICIAN,
    ANY_HOSPITAL_ADMIN,
    ANY_STAFF,
    CLINICIAN,
    DOCTOR,
    HOSPITAL_ADMIN,
    SITE_ADMIN,
    Url,
)
from tests.fixtures.records import add_patient, entries


def rows(cast):
    who = {"family_name": "Varnek", "given_name": "Odile", "birth_date": "1954-02-11"}
    patient = add_patient(cast.hospital, "R-1", {"2021-06-10": {"sbp": "300 mmHg"}}, **who)
    twin = add_patient(cast.hospital, "R-2", **who)
    version = save_record(Gate(cast.doctor), patient, entries(sex="female")).number
    visit = read_record(patient.pk).encounters[0]
    admitted = add_patient(
        cast.hospital, "R-4", {"2021-06-10": {"heart_attack": "stemi"}}, family_name="Ashgrove"
    )
    stay = (admitted.pk, read_record(admitted.pk).admissions[0].key)
    foreign, managers = add_patient(cast.other_hospital, "M-1"), CLINICIAN | HOSPITAL_ADMIN | SITE_ADMIN
    own, here, name = patient.pk, {"hospital": cast.hospital.pk}, {"Varnek": CLINICIAN}
    alive = {"date": "2021-07-10", "status": "alive"}
    staff, frailty = CLINICIAN | HOSPITAL_ADMIN, {"name": "Frailty", "kind": "yes_no"}
    local = save_variable(
        Gate(cast.doctor),
        None,
        frailty | {"key": "frail", "parent_id": "habits"},
        hospital_id=cast.hospital.pk,
    ).key
    return [
        Url("patients", get=ANY_CLINICIAN, shows=name),
        Url("patients", get=ANY_CLINICIAN, query={"q": "odile"}, shows=name),
        Url("patients", get=CLINICIAN, query=here),
        Url("patients-due", get=ANY_CLINICIAN, shows=name),
        Url("patient-new", get=CLINICIAN, post=CLINICIAN, query=here, data={"family_name": "Quillet"}),
        Url("patients-similar", post=CLINICIAN, query=here, data=who),
        Url("patient", own, get=CLINICIAN, shows=name),
        Url("patient-print", own, get=CLINICIAN),
        Url("patient-trend", (own, "sbp"), get=CLINICIAN),
        Url("patient-history", own, get=CLINICIAN),
        Url("patient-revert", (own, version), post=CLINICIAN),
        Url("patient-details", own, get=CLINICIAN, post=CLINICIAN, data={"record_number": "R-3"}),
        Url("patient-outcomes", own, get=CLINICIAN, post=CLINICIAN, data={"death_date": "2022-01-01"}),
        Url("patient-follow-up", own, post=CLINICIAN),
        Url("visit-new", own, get=CLINICIAN, post=CLINICIAN, data={"date": "2022-01-01"}),
        Url("visit", (own, visit.key), get=CLINICIAN, post=CLINICIAN, data={"date": "2022-01-01"}),
        Url("admission-new", own, get=CLINICIAN, post=CLINICIAN, data={"v.arrived_at": "2022-01-01 10:00"}),
        Url("admission", stay, get=CLINICIAN, shows={"Ashgrove": CLINICIAN}),
        Url("admission-stage", (*stay, "stay"), get=CLINICIAN, post=CLINICIAN, data={"v.lvef": "40"}),
        Url("admission-stage", (*stay, "30-days"), get=CLINICIAN, post=CLINICIAN, data=alive),
        Url("admission-move", stay, get=CLINICIAN, post=CLINICIAN, data={"date": "2021-06-11"}),
        Url("admission-restore", stay, post=CLINICIAN),
        Url("patient-delete", own, post=CLINICIAN),
        Url("patient-restore", own, post=CLINICIAN),
        Url("patient-erase", own, get=DOCTOR, post=DOCTOR),
        Url("patient-duplicates", own, get=CLINICIAN),
        Url("patient-merge", (own, twin.pk), get=CLINICIAN, post=CLINICIAN),
        Url("patient-distinct", (own, twin.pk), post=CLINICIAN),
        Url("quality", get=staff, query=here),
        Url("quality-outliers", get=ANY_CLINICIAN, shows=name),
        Url("quality-duplicates", get=ANY_CLINICIAN, shows=name),
        Url("units", get=ANY_CLINICIAN | ANY_HOSPITAL_ADMIN, post=ANY_CLINICIAN | ANY_HOSPITAL_ADMIN),
        Url("units", query=here, get=managers, post=managers),
        Url("forms", query=here, get=staff, post=staff),
        Url("form-layout", "arrival", query=here, get=staff, post=staff),
        Url("own-variable-new", query=here, get=staff, post=staff),
        Url("own-variable", local, get=staff, post=staff),
        Url("api:form-layout-list", query=here, get=staff),
        Url("api:form-layout-detail", "arrival", query=here, get=staff, patch=staff, data={"add": ["ldl"]}),
        Url("api:own-variable-list", query=here, get=staff, post=staff),
        Url("api:own-variable-detail", local, get=staff, patch=staff, data={"weight": 2}),
        Url("catalogue", get=SITE_ADMIN),
        Url("variable-new", get=SITE_ADMIN, post=SITE_ADMIN),
        Url("variable", "ldl", get=SITE_ADMIN, post=SITE_ADMIN),
        Url(
            "api:patient-list",
            get=ANY_CLINICIAN,
            post=ANY_CLINICIAN,
            shows=name,
            data={"record_number": "R-9"},
            foreign={"doctor": cast.viewer.pk},
        ),
        Url(
            "api:patient-detail",
            own,
            get=CLINICIAN,
            patch=CLINICIAN,
            delete=CLINICIAN,
            data={"sex": "male", "version": version},
        ),
        Url("api:patient-restore", own, post=CLINICIAN),
        Url("api:patient-erase", own, post=DOCTOR),
        Url("api:patient-outcomes", own, get=CLINICIAN, patch=CLINICIAN, data={"has_died": True}),
        Url("api:patient-follow-up", own, post=CLINICIAN),
        Url("api:patient-history", own, get=CLINICIAN),
        Url("api:patient-revert", own, post=CLINICIAN, data={"version": version}),
        Url("api:patient-similar", own, get=CLINICIAN),
        *(
            Url(
                f"api:patient-{step}",
                own,
                post=CLINICIAN,
                data={"other": twin.pk},
                foreign={"other": foreign.pk},
            )
            for step in ("compare", "merge", "tell-apart")
        ),
        Url("api:visit-list", own, get=CLINICIAN, post=CLINICIAN, data={"date": "2022-01-01"}),
        Url("api:visit-detail", (own, visit.key), get=CLINICIAN, patch=CLINICIAN, delete=CLINICIAN),
        Url("api:admission-list", own, get=CLINICIAN, post=CLINICIAN, data={"date": "2022-01-01"}),
        Url(
            "api:admission-detail",
            stay,
            get=CLINICIAN,
            patch=CLINICIAN,
            delete=CLINICIAN,
            data={"number": "A1", "version": read_record(admitted.pk).version},
        ),
        Url("api:admission-move", stay, post=CLINICIAN, data={"date": "2021-06-11"}),
        Url("api:admission-stage", (*stay, "arrival"), get=CLINICIAN, patch=CLINICIAN),
        Url("api:admission-follow-up", (*stay, "30-days"), get=CLINICIAN, patch=CLINICIAN, data=alive),
        Url("api:observation-list", own, get=CLINICIAN, post=CLINICIAN),
        Url("api:observation-detail", (own, key_of(own, visit.values[0].slot)), delete=CLINICIAN),
        Url("api:variable-list", get=ANY_STAFF, post=SITE_ADMIN),
        Url("api:variable-detail", "ldl", get=ANY_STAFF, patch=SITE_ADMIN, data={"weight": 2}),
        Url("api:units-usual", query=here, get=managers, patch=managers),
        Url("api:quality-completeness", get=staff, query=here),
        Url("api:quality-outliers", get=CLINICIAN, query=here),
        Url("api:quality-duplicates", get=ANY_CLINICIAN, shows=name),
    ]
