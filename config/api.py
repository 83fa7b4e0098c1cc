"""The REST API's resources, and how it answers a refusal."""

from typing import Any

from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.views import exception_handler

from hospitals.views.jobs import JobViewSet
from jobs.errors import UserError

router = SimpleRouter()
router.register("jobs", JobViewSet, basename="job")


def answer_refusals(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, UserError):
        error = ValidationError({"detail": str(error)})
    return exception_handler(error, context)
