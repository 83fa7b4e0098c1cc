"""A POST to the API with an `Idempotency-Key` header acts once, however often it is sent."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any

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

Handler = Callable[[HttpRequest], HttpResponse]


def act_once(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        key = request.headers.get(HEADER, "")
        user = (
            _caller(request)
            if key and request.method == "POST" and request.path.startswith("/api/")
            else None
        )
        if user is None:
            return get_response(request)
        if len(key) > 255 or not key.isprintable():
            return JsonResponse({"detail": f"An {HEADER} is up to 255 printable characters."}, status=400)
        fingerprint = _fingerprint(request, Gate(user))
        answer, is_first = RememberedAnswer.objects.get_or_create(
            {"fingerprint": fingerprint}, user=user, key=key
        )
        if not is_first:
            return _repeat(answer, fingerprint)
        response = get_response(request)
        if response.status_code >= 400:
            answer.delete()
        else:
            answer.status, answer.sealed_body = response.status_code, cipher().encrypt(response.content)
            answer.save()
        return response

    return middleware


def forget_answers() -> None:
    """Old ones go. So do the bodies from before an erasure, since they may quote the patient."""
    RememberedAnswer.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
    erasure = Batch.objects.filter(kind=Batch.Kind.ERASURE).order_by("pk").last()
    if erasure:
        quoting = RememberedAnswer.objects.filter(
            created_at__lte=erasure.written_at, sealed_body__isnull=False
        )
        quoting.update(sealed_body=None)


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
    if request.content_type != "multipart/form-data":
        digest.update(request.body)
        return digest.hexdigest()
    digest.update(repr(sorted(request.POST.lists())).encode())
    for _, files in request.FILES.lists():
        for file in files:
            for chunk in file.chunks():
                digest.update(chunk)
            file.seek(0)
    return digest.hexdigest()


def _repeat(answer: RememberedAnswer, fingerprint: str) -> HttpResponse:
    if answer.fingerprint != fingerprint:
        return JsonResponse({"detail": f"This {HEADER} was used for another request."}, status=422)
    if answer.status is None:
        return JsonResponse({"detail": "The first request with this key has not finished."}, status=409)
    forget_answers()
    sealed = RememberedAnswer.objects.filter(pk=answer.pk).values_list("sealed_body", flat=True).first()
    if sealed is None:
        return JsonResponse(
            {"detail": "This was already done, and its answer is no longer kept."}, status=410
        )
    return HttpResponse(cipher().decrypt(bytes(sealed)), "application/json", answer.status)
