from patients.models import SavedCohort
from tests.access.table import ANY_STAFF, OWN_STAFF, SIGNED_IN, Url


def rows(cast):
    cohort = SavedCohort.objects.create(
        name="Our smokers", hospital=cast.hospital, verified_only=False, filters={}
    )
    shown = {"Our smokers": OWN_STAFF}
    body = {"name": "Women", "filters": {"sex": "female"}}
    return [
        Url("cohorts", get=ANY_STAFF, post=ANY_STAFF, data={"name": "Women", "sex": "female"}, shows=shown),
        Url("cohort-edit", cohort.pk, get=OWN_STAFF, post=OWN_STAFF, data={"name": "Ours"}, shows=shown),
        Url("cohort-steps", get=ANY_STAFF, query={"where": "diabetes = yes"}),
        Url("cohort-draft", get=ANY_STAFF, query={"variable": "lvef"}),
        Url("api:cohort-count", get=ANY_STAFF),
        Url("cohort-delete", cohort.pk, post=OWN_STAFF),
        Url("api:cohort-list", get=SIGNED_IN, post=ANY_STAFF, data=body, shows=shown),
        Url(
            "api:cohort-detail",
            cohort.pk,
            get=OWN_STAFF,
            put=OWN_STAFF,
            patch=OWN_STAFF,
            delete=OWN_STAFF,
            data=body,
        ),
    ]
