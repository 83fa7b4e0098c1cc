"""The FHIR R4 server at /fhir/. Feeds send bundles to it, and clinicians read and search."""

import logging
from typing import Any
from urllib.parse import quote

from django.contrib.auth import get_user
from django.http import HttpRequest
from rest_framework import exceptions
from rest_framework.authentication import SessionAuthentication, TokenAuthentication, get_authorization_header
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import FormParser, MultiPartParser
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.authentication import BearerToken
from core.errors import NotFound, UserError
from core.parsers import StorableJson
from hospitals.gate import Use
from hospitals.workplace import gate_of
from patients.exchange.feeds import fhir_search
from patients.exchange.feeds.access import KEY_PREFIX, FeedStopped, feed_with_key
from patients.exchange.feeds.fhir_bundles import BUNDLE_BYTES, RefusedBundle, operation_outcome, take_bundle
from patients.exchange.feeds.intake import Intake
from patients.exchange.limits import MEGABYTE

FHIR_JSON = "application/fhir+json"
_STATEMENT_DATE = "2027-01-02"
_ISSUE_TYPES = {
    400: "invalid",
    401: "login",
    403: "forbidden",
    404: "not-found",
    413: "too-long",
    429: "throttled",
}
logger = logging.getLogger(__name__)


class FhirRenderer(JSONRenderer):
    media_type, charset = FHIR_JSON, "utf-8"


class FhirParser(StorableJson):
    media_type = FHIR_JSON


class AlwaysJson(DefaultContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], FHIR_JSON


class ReadingToken(BearerToken):
    """For a POST that only reads, which a read-only token may send."""

    def authenticate(self, request: Request) -> Any:
        return TokenAuthentication.authenticate(self, request)


class TooLarge(exceptions.APIException):
    status_code = 413
    default_detail = f"A bundle is at most {BUNDLE_BYTES // MEGABYTE} MB. Send fewer entries at a time."


def _feed_key(request: Request) -> str:
    scheme, _, key = get_authorization_header(request).decode("latin-1").partition(" ")
    return key.strip() if scheme.lower() == "bearer" and key.strip().startswith(KEY_PREFIX) else ""


class FhirView(APIView):
    """Every error is an OperationOutcome."""

    schema = None
    renderer_classes = [FhirRenderer]
    content_negotiation_class = AlwaysJson

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        if self.authentication_classes and _feed_key(request):
            raise exceptions.AuthenticationFailed("A feed may send bundles to /fhir/, and nothing else.")
        super().initial(request, *args, **kwargs)

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, RefusedBundle):
            return Response(operation_outcome(exc.problems, "processing"), 422)
        if isinstance(exc, NotFound):
            status, words = 404, "There is no such resource."
        elif isinstance(exc, UserError):
            status, words = 401 if isinstance(exc, FeedStopped) else 400, str(exc)
        elif isinstance(exc, exceptions.APIException):
            status, words = exc.status_code, str(exc.detail)
        else:
            logger.exception("A request to /fhir/ failed")
            return Response(operation_outcome({0: "The registry failed. Try again."}, "exception"), 500)
        outcome = operation_outcome({0: words}, _ISSUE_TYPES.get(status, "not-supported"))
        return Response(outcome, status, headers={"WWW-Authenticate": "Bearer"} if status == 401 else None)


class BundleView(FhirView):
    """Only a feed's secret opens it."""

    authentication_classes = []
    permission_classes = []
    throttle_classes = []
    parser_classes = [FhirParser, StorableJson]

    def post(self, request: Request) -> Response:
        if not (feed := feed_with_key(_feed_key(request))):
            if get_user(request._request).is_authenticated:
                raise NotFound
            raise exceptions.AuthenticationFailed("Send the secret of a feed that is in use, after Bearer.")
        intake = Intake(feed)
        try:
            if int(request.META.get("CONTENT_LENGTH") or 0) > BUNDLE_BYTES:
                raise TooLarge
            return Response(take_bundle(intake, dict(request.data)))
        except (exceptions.APIException, UserError) as refusal:
            if not isinstance(refusal, RefusedBundle | FeedStopped):
                intake.count_refusal(
                    "It is too large" if isinstance(refusal, TooLarge) else "It could not be read"
                )
            raise


class CapabilitiesView(FhirView):
    authentication_classes = []
    permission_classes = []

    def get(self, request: Request) -> Response:
        resources = [
            {
                "type": kind,
                "interaction": [{"code": "read"}, {"code": "search-type"}],
                "searchParam": [{"name": name, "type": form} for name, form in parameters.items()],
            }
            for kind, parameters in fhir_search.PARAMETERS.items()
        ]
        access = "Bearer tokens. A feed's secret sends bundles. A clinician's API token reads and searches."
        server = {
            "mode": "server",
            "security": {"description": access},
            "resource": resources,
            "interaction": [{"code": "transaction"}, {"code": "batch"}],
        }
        return Response(
            {
                "resourceType": "CapabilityStatement",
                "status": "active",
                "date": _STATEMENT_DATE,
                "kind": "instance",
                "software": {"name": "CardioMine"},
                "implementation": {"description": "A heart-attack registry", "url": _base(request)},
                "fhirVersion": "4.0.1",
                "format": [FHIR_JSON, "json"],
                "rest": [server],
            }
        )


class ReadView(FhirView):
    def get(self, request: Request, kind: str, resource_id: str) -> Response:
        return Response(fhir_search.read(gate_of(request), kind, resource_id))


class SearchView(FhirView):
    def get(self, request: Request, kind: str) -> Response:
        return _searched(request, kind, request.query_params)


class PostedSearchView(FhirView):
    """Keeps what is searched for out of the address."""

    authentication_classes = [ReadingToken, SessionAuthentication]
    parser_classes = [FormParser, MultiPartParser]

    def post(self, request: Request, kind: str) -> Response:
        gate_of(request).require(Use.RECORDS)
        return _searched(request, kind, request.query_params, request.POST)


class UnsupportedView(FhirView):
    def get(self, request: Request, rest: str) -> Response:
        raise NotFound


def _base(request: HttpRequest) -> str:
    return request.build_absolute_uri("/fhir")


def _searched(request: Request, kind: str, *parameters: Any) -> Response:
    query = [(name, value) for each in parameters for name, values in each.lists() for value in values]
    page, base = fhir_search.search(gate_of(request), kind, query), _base(request)
    links = [{"relation": "self", "url": request.build_absolute_uri()}]
    if page.cursor:
        links.append({"relation": "next", "url": f"{base}/{kind}?{fhir_search.CURSOR}={quote(page.cursor)}"})
    entries = [
        {"fullUrl": f"{base}/{kind}/{resource['id']}", "resource": resource, "search": {"mode": "match"}}
        for resource in page.resources
    ]
    bundle = {
        "resourceType": "Bundle",
        "type": "searchset",
        "total": page.total,
        "link": links,
        "entry": entries,
    }
    return Response({name: value for name, value in bundle.items() if value not in (None, [])})
