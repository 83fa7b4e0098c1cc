from typing import Any

from rest_framework.request import Request
from rest_framework.serializers import BaseSerializer


def body_of(request: Request, serializer: type[BaseSerializer[Any]]) -> dict[str, Any]:
    body = serializer(data=request.data)
    body.is_valid(raise_exception=True)
    return body.validated_data
