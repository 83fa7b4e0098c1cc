"""Scores files of patients who do not join the registry, for the page, the API and the command.

An upload is a `Transfer`, so that it expires and is erased as an import's is. It is deleted once it is read.
"""

import codecs
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.core.files import File
from django.db import transaction
from django.db.models import QuerySet

from core.errors import UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from jobs.kinds import job_kind
from jobs.run import Run
from mining.models import RiskModel
from mining.prediction.services import scoring_model
from patients.exchange import importing, storage
from patients.exchange.mapping import Mapping
from patients.exchange.readers.sheets import Source
from patients.exchange.report import strip_command_options
from patients.models import StoredFile, Transfer

if TYPE_CHECKING:
    from mining.prediction.file_risks import FileRisks

WARNINGS_KEPT = 20


def scorings(gate: Gate) -> QuerySet[Transfer]:
    return Transfer.objects.visible_to(gate).filter(kind=Transfer.Kind.SCORING).select_related("job")


def start_file_scoring(
    gate: Gate,
    hospital_id: int,
    model_id: int | None,
    files: Sequence["File[Any]"],
    mapping: Mapping,
    at_the_time: bool = False,
) -> Transfer:
    """With `at_the_time`, a later discharge, heart attack or death is no reason to give no risk."""
    hospital = gate.hospital(hospital_id, Use.RISKS)
    model = scoring_model(gate, hospital, model_id)
    scoring = importing.upload(gate, hospital, files, mapping, Transfer.Kind.SCORING)
    scoring.options = {"model": model.pk, "at_the_time": at_the_time, "mapping": scoring.options}
    try:
        with transaction.atomic():
            scoring.job = score_upload.submit(
                f"Score a file: {model.title}",
                owner=gate.user,
                hospital_id=hospital.pk,
                scoring_id=scoring.pk,
            )
            scoring.save(update_fields=["job", "options"])
    except UserError:
        scoring.delete()
        raise
    return scoring


def discard_scoring(gate: Gate, scoring_id: int) -> None:
    get_or_not_found(scorings(gate), pk=scoring_id)
    Transfer.objects.filter(pk=scoring_id).drop_contents()


def score_files_here(
    model: RiskModel,
    hospital: Hospital | None,
    paths: Sequence[Path],
    mapping: Mapping,
    at_the_time: bool = False,
    progress: Callable[[float, str], None] = lambda share, stage: None,
) -> "FileRisks":
    """For the command, which stores no file."""
    from mining.prediction.file_risks import risks_of_files  # Its libraries are slow to load.

    gate = Gate.operator()
    if hospital:
        scoring_model(gate, hospital, model.pk)
    elif model.is_synthetic:
        raise UserError(
            "This model learnt from synthetic patients, so it never scores real ones. "
            "To score made-up ones, name a synthetic hospital with --hospital."
        )
    sources = [Source(path.name, path) for path in paths]
    found = risks_of_files(progress, model, hospital, sources, mapping, at_the_time)
    audit(gate, "file.scored", hospital.pk if hospital else None, model=model.pk, patients=found.patients)
    return found


@job_kind(time_limit=importing.TIME_LIMIT)
def score_upload(run: Run, scoring_id: int) -> dict[str, Any]:
    from mining.prediction.file_risks import risks_of_files
    from patients.exchange.unsaved_records import UnreadableFiles

    gate = Gate.of_job(run.job)
    scoring = get_or_not_found(scorings(gate), pk=scoring_id)
    result = {"scoring": scoring_id, "url": scoring.get_absolute_url()}
    if scoring.counts:
        return result
    model = scoring_model(gate, scoring.hospital, scoring.options["model"])
    mapping = scoring.options["mapping"]
    scoring.files.exclude(role=StoredFile.Role.UPLOAD).delete()  # An earlier attempt's.
    try:
        with importing.sources_of(scoring) as sources:
            found = risks_of_files(
                run.progress,
                model,
                scoring.hospital,
                sources,
                Mapping.from_json(mapping),
                scoring.options["at_the_time"],
            )
    except UnreadableFiles as refusal:
        counts = {"patients": 0, "scored": 0, "left_out": {}, "stopped": True}
        details = {"errors": list(map(strip_command_options, refusal.faults))}
    else:
        content = BytesIO(codecs.BOM_UTF8 + found.csv)  # Without the mark, Excel garbles accents.
        storage.store(scoring, StoredFile.Role.EXPORT, f"risks-{scoring_id}.csv", content)
        counts, details = found.counts, {"warnings": found.warnings[:WARNINGS_KEPT]}
    with transaction.atomic():
        run.hold()
        storage.require_contents(scoring)
        Transfer.objects.filter(pk=scoring_id).update(counts=counts, details=details)
        scoring.files.filter(role=StoredFile.Role.UPLOAD).delete()
        audit(gate, "file.scored", scoring.hospital_id, model=model.pk, patients=counts["patients"])
    return result
