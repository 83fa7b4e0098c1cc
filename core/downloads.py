"""The one response that hands a file to the browser."""

import mimetypes
from collections.abc import Iterable

from django.core.files import File
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

from core.errors import NotFound

# Python knows these only where the operating system tells it.
_TYPES = {
    "csv": "text/csv",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def download(
    content: "str | bytes | File[bytes] | Iterable[str | bytes]", name: str, content_type: str = ""
) -> HttpResponseBase:
    """An attachment that nothing caches. A stored file or an iterator is streamed.

    The type is guessed from the name unless it is given.
    """
    guess = _TYPES.get(name.rpartition(".")[2]) or mimetypes.guess_type(name)[0]
    content_type = content_type or guess or "application/octet-stream"
    if "charset" not in content_type and (
        content_type.startswith("text/") or content_type.endswith(("/xml", "+xml"))
    ):
        content_type += "; charset=utf-8"
    headers = {
        "Content-Type": content_type,
        "Content-Disposition": content_disposition_header(True, name),
        "Cache-Control": "no-store",
    }
    if isinstance(content, str | bytes):
        return HttpResponse(content, headers=headers)
    if isinstance(content, File):
        try:
            headers["Content-Length"] = str(content.size)
        except FileNotFoundError:
            raise NotFound from None
        content = content.chunks()
    return StreamingHttpResponse(content, headers=headers)
