"""Middleware that every app's pages and API need."""

from urllib.parse import unquote

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils.deprecation import MiddlewareMixin
from django.views.defaults import page_not_found

from core.errors import NotFound


class NotFoundMiddleware(MiddlewareMixin):
    """Answers a service's NotFound with the 404 page."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return page_not_found(request, Http404()) if isinstance(error, NotFound) else None


class KeepSearchesOutOfHistory(MiddlewareMixin):
    """Sorting and paging links carry the search text. htmx pushes a boosted link unless told not to."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if "HX-Boosted" in request.headers:
            response.headers.setdefault("HX-Push-Url", "false")
        return response


class RefuseNullCharacters(MiddlewareMixin):
    """PostgreSQL cannot compare text that holds one."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if request.path.startswith("/api/") and "\0" in unquote(request.get_full_path()):
            return JsonResponse({"detail": "An address may not hold a null character."}, status=400)
        return None
