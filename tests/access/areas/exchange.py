from django.core.files.base import ContentFile

from hospitals.gate import Gate
from jobs.runner import execute
from patients.exchange import exporting, importing
from patients.exchange.mapping import Mapping
from patients.models import SavedMapping
from tests.access.table import (
    ANALYST,
    ANY_ANALYST,
    ANY_CLINICIAN,
    ANY_DOCTOR,
    CLINICIAN,
    DOCTOR,
    SIGNED_IN,
    Url,
)
from tests.exchange.samples import PLAIN


def rows(cast):
    gate = Gate(cast.doctor)

    def imported(**options):
        transfer = importing.upload(
            gate, cast.hospital, [ContentFile(PLAIN.encode(), "ward-4.csv")], Mapping()
        )
        importing.start(gate, transfer, **options)
        execute(transfer.job_id)
        return transfer.pk

    checked, finished = imported(dry_run=True, save_as="Ward list"), imported(dry_run=False)
    export = exporting.start_export(gate, cast.hospital, "csv")
    execute(export.job_id)
    file, mapping = export.files.get().pk, SavedMapping.objects.get().pk
    return [
        Url("imports", get=ANY_CLINICIAN, post=ANY_CLINICIAN, shows={"ward-4.csv": CLINICIAN}),
        Url("imports", get=CLINICIAN, post=CLINICIAN, query={"hospital": cast.hospital.pk}),
        Url("import-template", get=ANY_CLINICIAN),
        Url("import", checked, get=CLINICIAN, post=CLINICIAN, shows={"Quillet": CLINICIAN}),
        Url("import-run", checked, post=CLINICIAN),
        Url("import-discard", checked, post=CLINICIAN),
        Url("import-undo", finished, get=CLINICIAN, post=CLINICIAN),
        Url("import-answers", checked, post=CLINICIAN),
        Url("mapping-delete", mapping, post=CLINICIAN),
        Url("exports", get=ANY_ANALYST, post=ANY_DOCTOR, data={"file_format": "csv"}),
        Url("api:export-list", get=SIGNED_IN, post=ANY_ANALYST, data={"format": "research"}),
        Url("exports", get=ANALYST, post=ANALYST, query={"hospital": cast.hospital.pk}),
        Url("export", export.pk, get=DOCTOR),
        Url("transfer-file", file, get=DOCTOR),
        Url("api:import-list", get=SIGNED_IN, post=ANY_CLINICIAN, shows={"new_patients": CLINICIAN}),
        Url("api:import-detail", checked, get=CLINICIAN, delete=CLINICIAN),
        Url("api:import-run", checked, post=CLINICIAN),
        Url("api:import-undo", finished, post=CLINICIAN),
        Url("api:mapping-list", get=SIGNED_IN, shows={"Ward list": CLINICIAN}),
        Url("api:mapping-detail", mapping, get=CLINICIAN, delete=CLINICIAN),
        Url("api:export-list", get=SIGNED_IN, post=ANY_DOCTOR, data={"format": "csv"}, shows={"csv": DOCTOR}),
        Url("api:export-detail", export.pk, get=DOCTOR),
        Url("api:download-detail", file, get=DOCTOR),
    ]
