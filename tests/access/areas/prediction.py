from hospitals.gate import Gate
from mining.prediction.services import score_here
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
    return [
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
