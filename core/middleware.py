"""Middleware that turns the product's errors into HTTP's."""

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django.views.defaults import page_not_found

from core.errors import NotFound


class NotFoundMiddleware(MiddlewareMixin):
    """Answers a service's NotFound with the 404 page."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return page_not_found(request, Http404()) if isinstance(error, NotFound) else None
