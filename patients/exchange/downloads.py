"""Handing out an export, or an import's refused rows."""

from django.http import HttpResponseBase

from core.downloads import download
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate
from patients.models import StoredFile, Transfer


def download_response(gate: Gate, file_id: int) -> HttpResponseBase:
    finished = Transfer.objects.visible_to(gate).exclude(counts={})
    offered = StoredFile.objects.filter(transfer__in=finished).exclude(role=StoredFile.Role.UPLOAD)
    file = get_or_not_found(offered, pk=file_id, size__isnull=False)
    action = "export.downloaded" if file.role == StoredFile.Role.EXPORT else "refused_rows.downloaded"
    audit(gate, action, file.transfer.hospital_id, transfer=file.transfer_id)
    return download(file.content, file.name)
