from django.core.files.base import ContentFile

from hospitals.gate import Gate
from jobs.runner import execute
from patients.exchange import exporting, importing
from patients.exchange.mapping import Mapping
from patients.models import SavedMapping
from tests.access.table import ANY_DOCTOR, DOCTOR, SIGNED_IN, Url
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
        Url("imports", get=ANY_DOCTOR, post=ANY_DOCTOR, shows={"ward-4.csv": DOCTOR}),
        Url("imports", get=DOCTOR, post=DOCTOR, query={"hospital": cast.hospital.pk}),
        Url("import-template", get=ANY_DOCTOR),
        Url("import", checked, get=DOCTOR, post=DOCTOR, shows={"Quillet": DOCTOR}),
        Url("import-run", checked, post=DOCTOR),
        Url("import-discard", checked, post=DOCTOR),
        Url("import-undo", finished, get=DOCTOR, post=DOCTOR),
        Url("import-answers", checked, post=DOCTOR),
        Url("mapping-delete", mapping, post=DOCTOR),
        Url("exports", get=ANY_DOCTOR, post=ANY_DOCTOR, data={"file_format": "csv"}),
        Url("exports", get=DOCTOR, post=DOCTOR, query={"hospital": cast.hospital.pk}),
        Url("export", export.pk, get=DOCTOR),
        Url("transfer-file", file, get=DOCTOR),
        Url("api:import-list", get=SIGNED_IN, post=ANY_DOCTOR, shows={"new_patients": DOCTOR}),
        Url("api:import-detail", checked, get=DOCTOR, delete=DOCTOR),
        Url("api:import-run", checked, post=DOCTOR),
        Url("api:import-undo", finished, post=DOCTOR),
        Url("api:mapping-list", get=SIGNED_IN, shows={"Ward list": DOCTOR}),
        Url("api:mapping-detail", mapping, get=DOCTOR, delete=DOCTOR),
        Url("api:export-list", get=SIGNED_IN, post=ANY_DOCTOR, data={"format": "csv"}, shows={"csv": DOCTOR}),
        Url("api:export-detail", export.pk, get=DOCTOR),
        Url("api:download-detail", file, get=DOCTOR),
    ]
