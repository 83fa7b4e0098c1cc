"""A POST to the API with an `Idempotency-Key` header acts once, however often it is sent."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from rest_framework.exceptions import APIException

from accounts.authentication import BearerToken
from accounts.keys import cipher
from hospitals.gate import Gate
from operations.models import RememberedAnswer
from patients.models import Batch

HEADER = "Idempotency-Key"
KEPT_FOR = timedelta(days=1)
WITH_FILES = "multipart/form-data"

Handler = Callable[[HttpRequest], HttpResponse]


def act_once(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        key = request.headers.get(HEADER, "")
        is_keyed = key and request.method == "POST" and request.path.startswith("/api/")
        if not (is_keyed and (user := _caller(request))):
            return get_response(request)
        if len(key) > 255 or not key.isprintable():
            return _refusal(400, f"An {HEADER} is up to 255 printable characters.")
        fingerprint = _fingerprint(request, Gate(user))

        def answer() -> HttpResponse:
            kept, is_first = RememberedAnswer.objects.get_or_create(
                {"fingerprint": fingerprint}, user=user, key=key
            )
            return _remember(kept, get_response(request)) if is_first else _repeat(kept, fingerprint)

        if request.content_type == WITH_FILES:  # Stored in short transactions, so that nobody waits.
            return answer()
        # The work and its key commit together, so a call that a crash cut short can be sent again.
        with transaction.atomic():
            return answer()

    return middleware


def forget_answers() -> None:
    """Old ones go. So do the bodies from before an erasure, since they may quote the patient."""
    RememberedAnswer.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
    if erasure := Batch.objects.filter(kind=Batch.Kind.ERASURE).order_by("pk").last():
        quoting = RememberedAnswer.objects.filter(created_at__lte=erasure.written_at)
        quoting.exclude(sealed_body=None).update(sealed_body=None)


def describe_header(result: dict[str, Any], **generator: Any) -> dict[str, Any]:
    """Adds the header to every POST of the OpenAPI description."""
    header = {
        "name": HEADER,
        "in": "header",
        "schema": {"type": "string", "maxLength": 255},
        "description": "Send the same key again within a day to get the first answer, and change nothing.",
    }
    for operations in result["paths"].values():
        if "post" in operations:
            operations["post"].setdefault("parameters", []).append(header)
    return result


def _caller(request: HttpRequest) -> Any:
    """None leaves the refusal to the view."""
    try:
        by_token = BearerToken().authenticate(request)  # type: ignore[arg-type]
    except APIException:
        return None
    return by_token[0] if by_token else request.user if request.user.is_authenticated else None


def _fingerprint(request: HttpRequest, gate: Gate) -> str:
    """The request, and the caller's roles: no answer is repeated to somebody who has lost access."""
    roles = sorted((hospital.pk, sorted(held)) for hospital, held in gate.roles.items())
    digest = hashlib.sha256(f"{request.get_full_path()} {roles} {gate.is_site_admin}".encode())
    if request.content_type != WITH_FILES:
        digest.update(request.body)
        return digest.hexdigest()
    digest.update(repr(sorted(request.POST.lists())).encode())
    for _, files in request.FILES.lists():
        for file in files:
            for chunk in file.chunks():
                digest.update(chunk)
            file.seek(0)
    return digest.hexdigest()


def _remember(kept: RememberedAnswer, response: HttpResponse) -> HttpResponse:
    """A refusal leaves the key free."""
    if response.status_code < 400:
        kept.status, kept.sealed_body = response.status_code, cipher().encrypt(response.content)
        kept.save()
    elif transaction.get_connection().in_atomic_block:
        transaction.set_rollback(True)
    elif response.status_code < 500:
        kept.delete()
    return response


def _repeat(kept: RememberedAnswer, fingerprint: str) -> HttpResponse:
    if kept.fingerprint != fingerprint:
        return _refusal(422, f"This {HEADER} was used for another request.")
    if kept.status is None:
        return _refusal(409, "The first request with this key is still running, or was cut short.")
    erasures = Batch.objects.filter(kind=Batch.Kind.ERASURE, written_at__gte=kept.created_at)
    if kept.sealed_body is None or erasures.exists():
        return _refusal(410, "This was already done, and its answer is no longer kept.")
    return HttpResponse(cipher().decrypt(bytes(kept.sealed_body)), "application/json", kept.status)


def _refusal(status: int, detail: str) -> HttpResponse:
    return JsonResponse({"detail": detail}, status=status)
