from django.core.files.base import ContentFile

from hospitals.gate import Gate
from jobs.runner import execute
from mining.prediction.file_scoring import start_file_scoring
from mining.prediction.monitoring import check_here
from mining.prediction.services import score_here
from patients.exchange.mapping import Mapping
from tests.access.table import ANALYST, ANY_ANALYST, ANY_DOCTOR, DOCTOR, SITE_ADMIN, Url
from tests.prediction.registry import add_model, add_smoker


def rows(cast):
    patient = add_smoker(cast.hospital)
    own, shared = add_model(cast.hospital, title="Larkfen's own model"), add_model()
    draft, foreign = add_model(activated_at=None, title="A draft model"), add_model(cast.other_hospital)
    work_list = score_here(Gate(cast.doctor), cast.hospital.pk)
    analysts, here = ANY_ANALYST | SITE_ADMIN, {"hospital": cast.hospital.pk}
    titles = {"own model": ANALYST, "A draft model": SITE_ADMIN}
    what_if = {"model": own.pk, "values": {"sbp": "120"}}
    file = ContentFile(
        b"record_number,sex,age,visit_date,sbp (mmHg)\n7,male,60,2020-01-01,140\n", "clinic-list.csv"
    )
    scoring = start_file_scoring(Gate(cast.doctor), cast.hospital.pk, own.pk, [file], Mapping())
    execute(scoring.job_id)
    check_here(Gate(cast.doctor), own.pk)
    return [
        Url("score-file", get=ANY_DOCTOR, post=ANY_DOCTOR, shows={"clinic-list": DOCTOR}),
        Url("scoring", scoring.pk, get=DOCTOR),
        Url("scoring-discard", scoring.pk, post=DOCTOR),
        Url("transfer-file", scoring.files.get().pk, get=DOCTOR),
        Url("api:scoring-list", get=ANY_DOCTOR, post=ANY_DOCTOR, shows={"clinic-list": DOCTOR}),
        Url("api:scoring-detail", scoring.pk, get=DOCTOR, delete=DOCTOR),
        Url("api:risk-model-checks", own.pk, get=ANALYST, shows={"waiting": ANALYST}),
        *(
            Url(f"{prefix}risk-model-{verb}", own.pk, post=ANALYST)
            for prefix in ("", "api:")
            for verb in ("recalibrate", "check")
        ),
        Url("risk-models", get=analysts, shows=titles),
        Url("risk-model-train", get=analysts, post=analysts),
        Url("patient-risk", patient.pk, get=DOCTOR),
        Url("patient-what-if", (patient.pk, own.pk), post=DOCTOR, data={"sbp": "120"}),
        Url("work-list", get=DOCTOR, post=DOCTOR, query=here, shows={"Varnek": DOCTOR}),
        Url("work-list-download", work_list.pk, get=DOCTOR),
        Url("api:work-list-download", work_list.pk, get=DOCTOR),
        *(
            Url(name, patient.pk, get=DOCTOR)
            for name in ("patient-handout", "patient-handout-pdf", "api:risk-handout")
        ),
        Url("api:risk-model-list", get=analysts, post=analysts, shows=titles),
        Url("api:risk-detail", patient.pk, get=DOCTOR),
        Url("api:risk-shown", patient.pk, get=DOCTOR),
        Url("api:risk-what-if", patient.pk, post=DOCTOR, data=what_if, foreign={"model": foreign.pk}),
        Url("api:work-list-list", get=ANY_DOCTOR, post=ANY_DOCTOR, shows={"own model": DOCTOR}),
        Url("api:work-list-detail", work_list.pk, get=DOCTOR),
        Url("api:work-list-entries", work_list.pk, get=DOCTOR),
        *(
            Url(name, model.pk, get=readers)
            for name in ("risk-model", "api:risk-model-detail")
            for model, readers in ((own, ANALYST), (shared, analysts), (draft, SITE_ADMIN))
        ),
        *(
            Url(f"{prefix}risk-model-{verb}", model.pk, post=managers)
            for prefix in ("", "api:")
            for verb in ("activate", "withdraw")
            for model, managers in ((own, DOCTOR), (shared, SITE_ADMIN))
        ),
    ]
