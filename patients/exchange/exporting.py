"""Starts and runs exports for the page, the API and the command, and audits each."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from django.conf import settings
from django.db import connection, transaction
from django.db.models import BooleanField
from django.db.models.expressions import RawSQL
from django.utils import timezone
from django.utils.text import slugify

from core.bulk_sql import in_chunks
from core.processes import MOST_THREADS, Mapper, process_map, thread_map
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from jobs.kinds import job_kind
from jobs.run import Run
from patients.catalogue.current import current_catalogue
from patients.exchange import storage
from patients.exchange.importing import TIME_LIMIT
from patients.models import Patient, Revision, StoredFile, Transfer
from patients.records.batches import version_of
from patients.records.read import IS_NOTE, read_records
from patients.records.record import Record
from patients.warehouse.cohorts import EVERYBODY, Cohort


class Format(NamedTuple):
    label: str
    suffix: str
    purpose: str


FORMATS = {
    "xlsx": Format("Excel workbook", ".xlsx", "Everything, a row per result."),
    "csv": Format("CSV", ".csv", "The same table, for any program."),
    "fhir": Format("FHIR R4 bundle", ".json", "Everything, for another clinical system."),
    "ndjson": Format("FHIR R4 NDJSON", ".ndjson", "The same resources, one to a line."),
    "research": Format(
        "De-identified table for research",
        ".zip",
        "A row per visit or admission, with a data dictionary. No names, record numbers, dates or notes.",
    ),
}


FEWEST_PIECES = 15  # Fewer are done before other processes would have paid for their start.
MOST_PIECES_IN_THREADS = 50  # Beyond that, a process for each of many cores pays for its start.


class _Writer(NamedTuple):
    # Runs in any process. Given a version and ids: how many are active, and their part of the file.
    piece: Callable[[int, list[int]], tuple[int, Any]]
    write: Callable[[Iterator[Any], IO[bytes]], None]
    patients_per_piece: int


def formats_for(gate: Gate, hospital: Hospital) -> dict[str, Format]:
    return FORMATS if hospital in gate.workplaces(Use.EXPORTS) else {"research": FORMATS["research"]}


def open_export(gate: Gate, export_id: int) -> Transfer:
    return get_or_not_found(
        Transfer.objects.visible_to(gate).select_related("job"), kind=Transfer.Kind.EXPORT, pk=export_id
    )


def start_export(gate: Gate, hospital: Hospital, file_format: str, cohort: Cohort = EVERYBODY) -> Transfer:
    with transaction.atomic():
        transfer = _create(gate, hospital, file_format, cohort)
        transfer.job = run_export.submit(
            "Export records", owner=gate.user, hospital_id=hospital.pk, export_id=transfer.pk
        )
        transfer.save(update_fields=["job"])
    return transfer


def export_here(
    hospital: Hospital,
    file_format: str,
    path: Path,
    cohort: Cohort = EVERYBODY,
    watch: Callable[[Run], None] | None = None,
) -> Transfer:
    """For the command, which writes straight to its file."""
    transfer = _create(Gate.operator(), hospital, file_format, cohort)
    run_export.run_here(
        "Export records", hospital_id=hospital.pk, watch=watch, export_id=transfer.pk, path=str(path)
    )
    transfer.refresh_from_db()
    return transfer


def _create(gate: Gate, hospital: Hospital, file_format: str, cohort: Cohort) -> Transfer:
    gate.hospital(hospital.pk, Use.RESEARCH_TABLE if file_format == "research" else Use.EXPORTS)
    options = {"format": file_format, "cohort": cohort.to_json()}
    return Transfer.objects.create(
        kind=Transfer.Kind.EXPORT, hospital=hospital, author=gate.user, options=options
    )


@job_kind(time_limit=TIME_LIMIT)
def run_export(run: Run, export_id: int, path: str = "") -> dict[str, Any]:
    gate = Gate.of_job(run.job)
    transfer = open_export(gate, export_id)
    hospital, file_format = transfer.hospital, transfer.options["format"]
    ids = sorted(_patient_ids(gate, hospital, Cohort.from_json(transfer.options["cohort"])))
    # One version throughout, so that an import which ends meanwhile is wholly in or wholly out.
    version = version_of(hospital.pk)
    writer, written = _writer(file_format, hospital), 0
    # A piece is held in memory, and one letter may be as long as the rest of a record.
    notes = Revision.objects.filter(RawSQL(IS_NOTE, [], BooleanField()), patient__hospital=hospital).count()
    size = max(20, writer.patients_per_piece // (1 + notes // max(1, len(ids))))

    def pieces(each: Mapper) -> Iterator[Any]:
        nonlocal written
        run.progress(0, "Writing")
        for patients, piece in each(partial(writer.piece, version), in_chunks(ids, size)):
            written += patients
            yield piece
            run.progress(0.95 * written / len(ids))

    transfer.files.all().delete()
    with Path(path).open("wb") if path else tempfile.TemporaryFile() as file:
        with _on_every_core(file_format, len(ids) / writer.patients_per_piece) as each:
            writer.write(pieces(each), file)
        if not path:
            file.seek(0)
            name = (
                f"{slugify(hospital.name) or 'records'}-{timezone.localdate()}{FORMATS[file_format].suffix}"
            )
            storage.store(transfer, StoredFile.Role.EXPORT, name, file)
    with transaction.atomic():
        run.hold()
        storage.require_contents(transfer)
        Transfer.objects.filter(pk=export_id).update(counts={"patients": written}, has_contents=not path)
        audit(gate, "records.exported", hospital.pk, format=file_format, patients=written)
    return {} if path else {"url": transfer.get_absolute_url()}  # An address would load every view.


def _on_every_core(file_format: str, pieces: float) -> AbstractContextManager[Mapper]:
    # Only a CSV from PostgreSQL leaves Python so little to do that threads keep the cores busy.
    is_light = file_format == "csv" and connection.vendor == "postgresql"
    if is_light and (settings.MINING_THREADS < MOST_THREADS or pieces <= MOST_PIECES_IN_THREADS):
        return thread_map()
    return process_map(pieces > FEWEST_PIECES)


def _patient_ids(gate: Gate, hospital: Hospital, cohort: Cohort) -> list[int]:
    if cohort == EVERYBODY:
        patients = gate.narrow(Patient.objects.committed(), Use.RESEARCH_TABLE).filter(hospital=hospital)
        return list(patients.values_list("pk", flat=True))
    from patients.warehouse.snapshot import open_snapshot  # Its libraries are slow to load.

    with open_snapshot(gate.scope(hospital.pk, Use.RESEARCH_TABLE), cohort) as snapshot:
        return [patient for (patient,) in snapshot.rows("SELECT patient FROM patients")]


def _writer(file_format: str, hospital: Hospital) -> _Writer:
    from patients.exchange.writers import (  # Their libraries are slow to load.
        fhir,
        long_table,
        research,
        table,
    )

    catalogue = current_catalogue(hospital.pk)
    if file_format == "csv":
        return _Writer(partial(table.csv_piece, catalogue), table.write_csv, 2_000)
    if file_format == "xlsx":
        return _Writer(partial(long_table.long_table, catalogue), table.write_xlsx, 500)
    if file_format == "research":
        convert = partial(research.research_piece, catalogue)
        return _Writer(partial(_from_records, convert), partial(research.write_research, catalogue), 500)
    is_bundle = file_format == "fhir"
    encode = partial(fhir.bundle_piece if is_bundle else fhir.ndjson_piece, catalogue, hospital)
    return _Writer(partial(_from_records, encode), fhir.write_bundle if is_bundle else fhir.write_ndjson, 200)


def _from_records(convert: Callable[[list[Record]], Any], version: int, ids: list[int]) -> tuple[int, Any]:
    records = [
        record for record in read_records(ids, version=version) if record.state == Patient.State.ACTIVE
    ]
    return len(records), convert(records)
