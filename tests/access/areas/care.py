from tests.access.table import DOCTOR, HOSPITAL_ADMIN, SITE_ADMIN, Url


def rows(cast):
    here, charts = {"hospital": cast.hospital.pk}, DOCTOR | HOSPITAL_ADMIN | SITE_ADMIN
    return [
        Url("api:care-audit-list", query=here, get=charts),
    ]
