from hospitals.gate import Gate, Use
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.analyses.services import run_analysis_here
from tests.access.table import ANALYST, ANY_ANALYST, DOCTOR, SIGNED_IN, SITE_ADMIN, Url
from tests.fixtures.records import add_patient

ANALYSTS = ANY_ANALYST | SITE_ADMIN


def rows(cast):
    visits = {0: {"diabetes": "yes"}, 4000: {"heart_attack": "no"}}
    patient = add_patient(cast.hospital, "analysed", visits, family_name="Quillet")
    add_patient(cast.hospital, "compared", visits | {0: {"diabetes": "no"}})
    gate = Gate(cast.doctor)
    analysis = run_analysis_here(
        gate, AnalysisForm(KINDS["utility"], gate.scope(cast.hospital.pk, Use.ANALYSES), {})
    )
    title = {"Findings that go with a first": ANALYST}
    others = {"hospital": cast.other_hospital.pk}
    return [
        Url("analyses", get=ANALYSTS, shows=title),
        Url("analysis-new", "utility", get=ANALYSTS, post=ANALYSTS, data={"is_form": 1}),
        Url(
            "analysis-new",
            "utility",
            get={"outsider", "site_admin"},
            post={"outsider", "site_admin"},
            query=others,
        ),
        Url("analysis", analysis.pk, get=ANALYST),
        Url("analysis-download", (analysis.pk, "csv"), get=ANALYST),
        Url("analysis-repeat", analysis.pk, post=ANALYST),
        Url("analysis-delete", analysis.pk, post=DOCTOR),
        Url("pattern-patients", (analysis.pk, 0), get=DOCTOR, shows={"Quillet": DOCTOR}),
        Url("pattern-patients-download", (analysis.pk, 0), get=DOCTOR, shows={"Quillet": DOCTOR}),
        Url("pattern-cohort", (analysis.pk, 0), post=ANALYST),
        Url("api:analysis-patterns", analysis.pk, get=ANALYST),
        Url("api:analysis-pattern-cohort", (analysis.pk, 0), post=ANALYST),
        Url("api:analysis-pattern-patients", (analysis.pk, 0), get=DOCTOR, shows={"Quillet": DOCTOR}),
        Url("patient-class", patient.pk, get=DOCTOR),
        Url("patient-patterns", patient.pk, get=DOCTOR),
        Url("api:analysis-list", get=SIGNED_IN, post=ANALYSTS, data={"kind": "utility"}, shows=title),
        Url("api:analysis-detail", analysis.pk, get=ANALYST, delete=DOCTOR),
        Url("api:analysis-repeat", analysis.pk, post=ANALYST),
        Url("api:analysis-download", (analysis.pk, "csv"), get=ANALYST),
    ]
