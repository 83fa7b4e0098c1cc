from hospitals.gate import Gate
from tests.access.table import ANY_ANALYST, SITE_ADMIN, Url
from tests.ontology.small import load_small_ontology


def rows(cast):
    load_small_ontology(Gate(cast.site_admin))
    analysts = ANY_ANALYST | SITE_ADMIN
    return [
        Url("ontology", get=analysts),
        Url("ontology-load", get=SITE_ADMIN, post=SITE_ADMIN),
        Url("ontology-links", get=analysts),
        Url("ontology-link", "stroke", get=SITE_ADMIN, post=SITE_ADMIN, data={"term": "X:2"}),
        Url("api:ontology-list", get=analysts, post=SITE_ADMIN),
        Url("analysis-documents", get=analysts, post=analysts),
        Url("api:upload-list", post=analysts),
        Url("api:term-list", get=analysts),
        Url("api:term-link-list", get=analysts),
        Url("api:term-link-detail", "stroke", get=analysts, put=SITE_ADMIN, data={"term": "X:2"}),
    ]
