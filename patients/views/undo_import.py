"""The page that says what undoing an import would do, and afterwards what it did."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from core.views import form_page, reporting
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.workplace import gate_of
from patients.catalogue.current import current_catalogue
from patients.exchange import importing
from patients.models import Patient, Transfer
from patients.records.bulk import BulkBatch
from patients.records.display import label_of
from patients.records.entries import IDENTITY
from patients.records.undo_import import undo_plans


@form_page
def undo(request: HttpRequest, import_id: int) -> HttpResponse:
    gate = gate_of(request)
    transfer = importing.open_import(gate, import_id)
    if request.method == "POST":
        previewed = request.POST.get("previewed", "")[:64]
        with reporting(request):
            importing.start_undo(gate, transfer, dry_run=not previewed, previewed=previewed)
    if transfer.job and transfer.is_busy and transfer.job.owner_id == request.user.pk:
        return redirect(transfer.job)
    if not (account := transfer.counts.get("undo")) or transfer.is_busy:
        return redirect(transfer)
    audit(gate, "import.viewed", transfer.hospital_id, transfer=transfer.pk)
    context = {"transfer": transfer, "account": account, **_in_words(gate, transfer, account)}
    return render(request, "exchange/undo.html", context)


def _in_words(gate: Gate, transfer: Transfer, account: dict[str, Any]) -> dict[str, Any]:
    catalogue = current_catalogue(transfer.hospital_id)
    ids = [*account["removed"], *account["blocked"], *(stay["patient"] for stay in account["stays"])]
    patients = Patient.objects.known_to(gate).in_bulk(ids)
    batches = {reason["batch"] for stay in account["stays"] for reason in stay["reasons"]}
    imports = {
        each.batch_id: each for each in Transfer.objects.visible_to(gate).filter(batch__in=batches - {None})
    }

    def labels(keys: list[str]) -> str:
        values = [label_of(key, catalogue) for key in keys if key not in IDENTITY]
        return ", ".join(values) or ("The patient's details" if keys else "")

    stays = [
        {
            "patient": patients[stay["patient"]],
            "removed": labels(stay["removed"]),
            "reasons": [
                each | {"what": labels(each["variables"]), "import": imports.get(each["batch"])}
                for each in stay["reasons"]
            ],
        }
        for stay in account["stays"]
        if stay["patient"] in patients
    ]
    assert transfer.batch is not None
    plans = undo_plans(
        BulkBatch(gate, transfer.hospital),
        transfer.batch,
        [pk for pk in account["blocked"] if pk in patients],
    )
    return {
        "stays": stays,
        "removed": [patients[pk] for pk in account["removed"] if pk in patients],
        "blocked": [
            (patients[plan.before.patient_id], plan.problems[0].message) for _, plan in plans if plan.problems
        ],
    }
