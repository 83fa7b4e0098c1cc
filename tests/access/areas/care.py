from tests.access.table import OWN_STAFF, SITE_ADMIN, Url


def rows(cast):
    here, charts = {"hospital": cast.hospital.pk}, OWN_STAFF | SITE_ADMIN
    return [
        Url("api:care-audit-list", query=here, get=charts),
    ]
