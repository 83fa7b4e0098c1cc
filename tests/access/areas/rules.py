from tests.access.table import ANY_DOCTOR, DOCTOR, SITE_ADMIN, Url
from tests.analyses.rules.studies import EVERYTHING, analyse, register

ANALYSTS = ANY_DOCTOR | SITE_ADMIN


def rows(cast):
    register(cast.hospital, (2, {0: {"diabetes": "yes", "angina": "yes"}}), (1, {0: {"diabetes": "no"}}))
    analysis = analyse(cast.doctor, cast.hospital, "rules", then="diabetes:yes", **EVERYTHING)
    return [
        Url("analysis-retest", get=ANALYSTS, post=ANALYSTS),
        Url("analysis-download", (analysis.pk, "xml"), get=DOCTOR),
        Url("rule-mark", (analysis.pk, 0), post=DOCTOR, data={"mark": "useful"}),
        Url("api:rule-mark-list", analysis.pk, get=DOCTOR, post=DOCTOR, data={"number": 0, "mark": "useful"}),
    ]
