"""Helpers for the REST API's views, and its exception handler."""

from collections.abc import Callable
from typing import Any

from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.fields import empty
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer
from rest_framework.views import exception_handler

from core.errors import NotFound, UserError


def body_of(request: Request, serializer: type[BaseSerializer[Any]]) -> dict[str, Any]:
    body = serializer(data=request.data)
    body.is_valid(raise_exception=True)
    return body.validated_data


def answer_refusals(error: Exception, context: dict[str, Any]) -> Response | None:
    """The exception handler: a UserError is a 400, and NotFound a 404."""
    if isinstance(error, UserError):
        error = ValidationError({"detail": str(error)})
    return exception_handler(Http404() if isinstance(error, NotFound) else error, context)


def post_action(body: Any = None, responses: Any = empty, **options: Any) -> Callable[[Any], Any]:
    """Declares a viewset's method as a POST to one resource, with the serializer of its body, if any."""
    describe, route = extend_schema(request=body, responses=responses), action(["post"], True, **options)
    return lambda method: describe(route(method))
