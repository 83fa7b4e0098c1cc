"""Handing out an export, or an import's refused rows."""

import mimetypes

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate
from patients.exchange.storage import blocks_of
from patients.models import StoredFile, Transfer


def download_response(gate: Gate, file_id: int) -> StreamingHttpResponse:
    finished = Transfer.objects.visible_to(gate).exclude(counts={})
    offered = StoredFile.objects.filter(transfer__in=finished).exclude(role=StoredFile.Role.UPLOAD)
    file = get_or_not_found(offered, pk=file_id, size__isnull=False)
    action = "export.downloaded" if file.role == StoredFile.Role.EXPORT else "refused_rows.downloaded"
    audit(gate, action, file.transfer.hospital_id, transfer=file.transfer_id)
    headers = {
        "Content-Disposition": content_disposition_header(True, file.name),
        "Content-Length": file.size,
        "Cache-Control": "no-store",
    }
    content_type = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
    return StreamingHttpResponse(blocks_of(file), content_type=content_type, headers=headers)
