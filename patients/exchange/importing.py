"""Uploads, checks, runs and undoes imports for the page, the API and the command."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.core.files import File
from django.db import transaction
from django.urls import reverse

from core.errors import UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from jobs.kinds import JobKind, job_kind
from jobs.models import Job
from jobs.run import Run
from jobs.scratch import scratch_folder
from patients.exchange import limits, storage
from patients.exchange.mapping import Mapping, profiles
from patients.exchange.readers.sheets import Source
from patients.exchange.report import Report
from patients.models import PatientNumber, SavedMapping, StoredFile, Transfer
from patients.records.bulk import BulkBatch, bulk_batch
from patients.records.undo_import import undo_import
from patients.warehouse.tasks import prepare_figures_after

TIME_LIMIT = timedelta(hours=4)


def open_import(gate: Gate, import_id: int) -> Transfer:
    # In one query, or a job that ends in between would look finished with no result.
    return get_or_not_found(
        Transfer.objects.visible_to(gate).select_related("job"), kind=Transfer.Kind.IMPORT, pk=import_id
    )


def mapping_named(hospital: Hospital | None, name: str) -> Mapping:
    saved = {row.name: row.mapping for row in SavedMapping.objects.filter(hospital=hospital)}
    for known, mapping in (profiles() | saved).items():
        if known.casefold() == name.strip().casefold():
            return mapping if isinstance(mapping, Mapping) else Mapping.from_json(mapping)
    raise UserError(f'No profile is named "{name}". There are: {", ".join([*profiles(), *saved])}.')


def check_mapping_name(hospital: Hospital | None, name: str, mapping: Mapping, may_replace: bool) -> str:
    """The name to save it under. Only the mapping that it began as is replaced without being asked for."""
    name = "".join(filter(str.isprintable, name)).strip()[:120]
    if name.casefold() in profiles():
        raise UserError(f'"{name}" is the name of a built-in profile. Choose another.')
    for saved in SavedMapping.objects.filter(hospital=hospital):
        if saved.name.casefold() == name.casefold():
            if not (
                may_replace or saved.name == mapping.title or saved.mapping == _to_save(mapping, saved.name)
            ):
                raise UserError(
                    f'Another mapping is saved as "{saved.name}". Choose another name, '
                    "or ask for that one to be replaced (--replace-mapping)."
                )
            return saved.name
    return name


def save_mapping(
    gate: Gate, hospital: Hospital, name: str, mapping: Mapping, may_replace: bool = False
) -> None:
    gate.hospital(hospital.pk, Use.RECORDS)
    name = check_mapping_name(hospital, name, mapping, may_replace)
    SavedMapping.objects.update_or_create(
        hospital=hospital, name=name, defaults={"mapping": _to_save(mapping, name)}
    )


def _to_save(mapping: Mapping, name: str) -> dict[str, Any]:
    """Next month's file has another name and may have a longer title, and its headings will be known."""
    heading_rows = {"*": 0} if set(mapping.heading_rows.values()) == {0} else {}
    return replace(mapping, title=name, must_find=[], heading_rows=heading_rows).to_json()


def suggested_name(transfer: Transfer, mapping: Mapping) -> str:
    """Blank if there is nothing to save: no correction, or a profile as it stands."""
    if mapping == Mapping() or mapping in profiles().values():
        return ""
    saved = SavedMapping.objects.filter(hospital=transfer.hospital, name=mapping.title)
    return mapping.title if saved.exists() else f"Mapping of {transfer.created_at:%d %b %Y, %H:%M}"


def upload(
    gate: Gate,
    hospital: Hospital,
    files: Sequence["File[Any]"],
    mapping: Mapping,
    kind: str = Transfer.Kind.IMPORT,
) -> Transfer:
    if not 0 < len(files) <= limits.FILES or sum(file.size for file in files) > limits.FILE_BYTES:
        megabytes = limits.FILE_BYTES // limits.MEGABYTE
        raise UserError(f"Send 1 to {limits.FILES:,} files, of at most {megabytes:,} MB together.")
    transfer = _create(gate, hospital, mapping, [file.name or "upload" for file in files], kind)
    for file in files:
        storage.store(transfer, StoredFile.Role.UPLOAD, file.name or "upload", file)
    return transfer


def start(
    gate: Gate,
    transfer: Transfer,
    mapping: Mapping | None = None,
    *,
    dry_run: bool,
    skip_invalid: bool = False,
    save_as: str = "",
    replace_mapping: bool = False,
    reviewed: str = "",
    answers: dict[str, str] | None = None,
) -> None:
    """Check the uploaded files, or import them, on a worker. `answers` are those of `identity.Identifier`.

    `reviewed` is the digest of the check that was seen. If the import would now do otherwise, it only checks.
    """
    with _next_step(gate, transfer):
        if transfer.counts.get("saved"):
            raise UserError("These files are already imported.")
        storage.require_contents(transfer)
        _keep_answers(transfer, answers)
        transfer.options = mapping.to_json() if mapping else transfer.options
        if save_as.strip():
            save_mapping(
                gate, transfer.hospital, save_as, Mapping.from_json(transfer.options), replace_mapping
            )
        title = "Check files for import" if dry_run else "Import records"
        _submit(
            run_import, title, gate, transfer, dry_run=dry_run, skip_invalid=skip_invalid, reviewed=reviewed
        )


def start_undo(gate: Gate, transfer: Transfer, *, dry_run: bool = False, previewed: str = "") -> None:
    """`previewed` is the digest of the account that was seen. If that no longer holds, nothing is undone."""
    with _next_step(gate, transfer):
        if not transfer.batch or transfer.is_undone:
            raise UserError("This import left nothing to undo.")
        title = "See what an undo would do" if dry_run else "Undo an import"
        _submit(run_undo, title, gate, transfer, dry_run=dry_run, previewed=previewed)


def discard(gate: Gate, transfer: Transfer) -> None:
    with _next_step(gate, transfer):
        Transfer.objects.filter(pk=transfer.pk).drop_contents()


def import_here(
    hospital: Hospital,
    paths: Sequence[Path],
    mapping: Mapping,
    *,
    dry_run: bool = False,
    skip_invalid: bool = False,
    watch: Callable[[Run], None] | None = None,
    answers: dict[str, str] | None = None,
    by: str = "",
) -> Transfer:
    """For the command, which reads the files where they lie. `by` names a feed in the audit trail."""
    transfer = _create(Gate.operator(), hospital, mapping, [path.name for path in paths])
    _keep_answers(transfer, answers)
    transfer.job = run_import.run_here(
        "Import records",
        hospital_id=hospital.pk,
        watch=watch,
        import_id=transfer.pk,
        dry_run=dry_run,
        skip_invalid=skip_invalid,
        paths=[str(path) for path in paths],
        by=by,
    )
    transfer.save(update_fields=["job"])
    transfer.refresh_from_db()
    return transfer


def read_report(gate: Gate, transfer: Transfer) -> dict[str, Any]:
    if transfer.details and gate.user:  # It quotes the files, and the values that they replace.
        audit(gate, "import.viewed", transfer.hospital_id, transfer=transfer.pk)
    blank = Report()
    return blank.counts() | blank.details() | transfer.counts | transfer.details


def _keep_answers(transfer: Transfer, answers: dict[str, str] | None) -> None:
    """They hold record numbers, so they go with the files and not into the job."""
    if answers:
        if any(
            "\0" in text or len(text) > PatientNumber.LONGEST for pair in answers.items() for text in pair
        ):
            raise UserError("An answer is a record number, or blank for a new patient.")
        transfer.details["answers"] = transfer.details.get("answers", {}) | answers
        transfer.save(update_fields=["details"])


def _create(
    gate: Gate, hospital: Hospital, mapping: Mapping, file_names: list[str], kind: str = Transfer.Kind.IMPORT
) -> Transfer:
    gate.hospital(hospital.pk, Use.RECORDS)
    return Transfer.objects.create(
        kind=kind,
        hospital=hospital,
        author=gate.user,
        options=mapping.to_json(),
        file_names=["".join(filter(str.isprintable, name))[-255:] for name in file_names],
    )


@contextmanager
def _next_step(gate: Gate, transfer: Transfer) -> Iterator[None]:
    gate.hospital(transfer.hospital_id, Use.RECORDS)
    with transaction.atomic():
        transfer.refresh_from_db(from_queryset=Transfer.objects.select_for_update())
        if transfer.is_busy:
            raise UserError("This import is still at work. Wait for it, or cancel it.")
        yield
        transfer.save(update_fields=["job", "options"])


def _submit(kind: JobKind, title: str, gate: Gate, transfer: Transfer, **parameters: Any) -> None:
    transfer.job = kind.submit(
        title, owner=gate.user, hospital_id=transfer.hospital_id, import_id=transfer.pk, **parameters
    )


@job_kind(time_limit=TIME_LIMIT)
def run_import(
    run: Run,
    import_id: int,
    dry_run: bool,
    skip_invalid: bool,
    paths: list[str] | None = None,
    reviewed: str = "",
    by: str = "",
) -> dict[str, Any]:
    from patients.exchange.pipeline import ImportPipeline  # Its libraries are slow to load.

    gate = Gate.of_job(run.job)
    gate.stands_for = by
    transfer = open_import(gate, import_id)
    result = {} if paths else {"url": transfer.get_absolute_url()}  # An address would load every view.
    if transfer.counts.get("saved"):
        return result
    Transfer.objects.filter(pk=import_id).update(counts={})
    transfer.files.filter(role=StoredFile.Role.REFUSED).delete()
    hospital = transfer.hospital
    with (
        sources_of(transfer, paths) as sources,
        nullcontext(BulkBatch(gate, hospital)) if dry_run else bulk_batch(gate, hospital) as bulk,
        closing(
            ImportPipeline(
                bulk, Mapping.from_json(transfer.options), run.progress, transfer.details.get("answers", {})
            )
        ) as pipeline,
    ):
        report = pipeline.report
        report.is_saved = pipeline.load(sources, skip_invalid=skip_invalid) and not dry_run
        if reviewed not in ("", report.digest) and not dry_run:
            report.is_stale, report.is_saved = True, False
        elif not (dry_run or report.is_saved):
            report.forget_changes()
        for name, content in pipeline.refused.files():
            storage.store(transfer, StoredFile.Role.REFUSED, name, content)
        # One that changed nothing still counts, because it keeps its patients when another is undone.
        has_sent = (
            report.patients or pipeline.messages.has_logged or (bulk.batch and bulk.batch.repeats.exists())
        )
        batch = bulk.batch if report.is_saved and has_sent else None
        if batch:
            bulk.count_patients()
        details = report.details()
        with transaction.atomic():
            run.hold()
            Gate.of_job(Job.objects.get(pk=run.job.pk)).hospital(hospital.pk, Use.RECORDS)
            if batch:
                bulk.commit()
            if report.is_saved:
                pipeline.remember(batch)
            row = Transfer.objects.filter(pk=import_id)
            row.update(counts=report.counts(), batch=batch)
            row.filter(has_contents=True).update(details=details)
    if report.is_saved:
        transfer.files.filter(role=StoredFile.Role.UPLOAD).delete()
        prepare_figures_after(run, hospital.pk, report.patients)
    return result


@job_kind(time_limit=TIME_LIMIT)
def run_undo(run: Run, import_id: int, dry_run: bool = False, previewed: str = "") -> dict[str, Any]:
    gate = Gate.of_job(run.job)
    transfer = open_import(gate, import_id)

    def store(account: dict[str, Any]) -> None:
        run.hold()
        Transfer.objects.filter(pk=import_id).update(counts=transfer.counts | {"undo": account})

    if transfer.batch and not transfer.is_undone:
        stage = "Checking" if dry_run else "Undoing"
        account = undo_import(
            gate,
            transfer.batch,
            lambda share: run.progress(share, stage),
            dry_run=dry_run,
            previewed=previewed,
            store=store,
        )
        if not (dry_run or previewed or account["done"]):
            raise UserError("Nothing was undone: the report names the records that would become impossible.")
        if account["done"]:
            prepare_figures_after(run, transfer.hospital_id, transfer.counts.get("patients", 0))
    return {"url": reverse("import-undo", args=[import_id])}


@contextmanager
def sources_of(transfer: Transfer, paths: list[str] | None = None) -> Iterator[list[Source]]:
    if paths:
        yield [Source(Path(path).name, Path(path)) for path in paths]
        return
    uploads = list(transfer.files.filter(role=StoredFile.Role.UPLOAD))
    if not uploads:
        raise UserError(storage.GONE)
    with scratch_folder() as folder:
        sources = [Source(file.name, Path(folder, str(file.pk))) for file in uploads]
        for file, source in zip(uploads, sources, strict=True):
            with source.path.open("wb") as copy:
                copy.writelines(storage.blocks_of(file))
        yield sources
