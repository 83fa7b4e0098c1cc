"""Middleware that every app's pages and API need."""

from urllib.parse import unquote

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.utils.cache import patch_vary_headers
from django.utils.deprecation import MiddlewareMixin
from django.views.defaults import page_not_found

from core.errors import NotFound

SEARCH_PARAMETERS = {"q", "record_number", "find"}  # static/js/cardiomine.js has the same.


class NotFoundMiddleware(MiddlewareMixin):
    """Answers a service's NotFound with the 404 page."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return page_not_found(request, Http404()) if isinstance(error, NotFound) else None


class KeepSearchesOutOfAddresses(MiddlewareMixin):
    """Search text can name a patient, and proxies log addresses.

    So pages send it in the header X-Search, spelled as a query string, and views find it in `request.GET`.
    htmx would push a boosted link to the browser's history unless told not to.
    """

    def process_request(self, request: HttpRequest) -> None:
        if sent := QueryDict(request.headers.get("X-Search", "")):
            query = request.GET.copy()
            for name in SEARCH_PARAMETERS & sent.keys():
                query[name] = str(sent[name]).replace("\0", "")
            request.GET = query  # type: ignore[assignment]

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if "HX-Boosted" in request.headers:
            response.headers.setdefault("HX-Push-Url", "false")
        if "X-Search" in request.headers:
            patch_vary_headers(response, ["X-Search"])
        return response


class RefuseNullCharacters(MiddlewareMixin):
    """PostgreSQL cannot compare text that holds one."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if request.path.startswith("/api/") and "\0" in unquote(request.get_full_path()):
            return JsonResponse({"detail": "An address may not hold a null character."}, status=400)
        return None
