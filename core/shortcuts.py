"""Query shortcuts for services, which raise the product's errors and not HTTP's."""

from typing import Any, TypeVar

from django.db.models import Model, QuerySet

from core.errors import NotFound

Row = TypeVar("Row", bound=Model)

LARGEST_ID = 2**62  # That a field accepts, so that no query overflows.


def get_or_not_found(rows: QuerySet[Row], **lookup: Any) -> Row:
    """The one row that matches, like `get_object_or_404`. Raises NotFound where there is none."""
    try:
        return rows.get(**lookup)
    except rows.model.DoesNotExist:  # type: ignore[attr-defined]
        raise NotFound from None
