from tests.access.table import ANALYST, ANY_ANALYST, SITE_ADMIN, Url
from tests.analyses.rules.studies import EVERYTHING, analyse, register

ANALYSTS = ANY_ANALYST | SITE_ADMIN


def rows(cast):
    register(cast.hospital, (2, {0: {"diabetes": "yes", "angina": "yes"}}), (1, {0: {"diabetes": "no"}}))
    analysis = analyse(cast.doctor, cast.hospital, "rules", then="diabetes:yes", **EVERYTHING)
    return [
        Url("analysis-retest", get=ANALYSTS, post=ANALYSTS),
        Url("analysis-download", (analysis.pk, "xml"), get=ANALYST),
        Url("rule-mark", (analysis.pk, 0), post=ANALYST, data={"mark": "useful"}),
        Url(
            "api:rule-mark-list", analysis.pk, get=ANALYST, post=ANALYST, data={"number": 0, "mark": "useful"}
        ),
    ]
