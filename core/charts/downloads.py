"""Hands out any chart on any page as an image, a PDF or a table.

The page carries each chart in a form, signed for its reader, and the form posts it back to be drawn. So a
download holds exactly what the access gate let onto that page, nothing is stored, and no figure is in an
address.
"""

import hashlib
from dataclasses import replace

from django.core import signing
from django.http import HttpRequest, HttpResponseBadRequest, HttpResponseBase
from django.utils.module_loading import import_string
from django.utils.text import slugify
from django.views.decorators.http import require_POST

from core.charts.chart import Chart
from core.charts.document import Document, Section
from core.downloads import download

_DOCUMENT_WRITERS = {
    "pdf": "core.charts.pdf.pdf_of",
    "xlsx": "core.charts.workbook.workbook_of",
    "docx": "core.charts.word.word_of",
}


def _signer(request: HttpRequest) -> signing.Signer:
    return signing.Signer(salt=f"chart of user {request.user.pk}")


def sign_chart(request: HttpRequest, chart: Chart) -> str:
    unlinked = replace(chart, links=(), cell_links=(), plot=chart.plot and replace(chart.plot, links=()))
    return _signer(request).sign_object(unlinked.to_json(), compress=True)


def shortened(text: str, most: int) -> str:
    """A text that is cut ends in a checksum of the whole, so that two long ones stay different."""
    if len(text) <= most:
        return text
    return f"{text[: most - 7]}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def file_stem(title: str) -> str:
    """Within the 255 bytes that a file's name may have."""
    slug = slugify(title, allow_unicode=True)
    return shortened(slug, 160 if slug.isascii() else 75)


def formats_of(chart: Chart) -> dict[str, str]:
    """Each extension that it comes in, with its name. A table alone makes no image."""
    images = {"png": "PNG", "svg": "SVG"} if chart.has_picture else {}
    return images | {"pdf": "PDF", "csv": "CSV", "xlsx": "Excel", "docx": "Word"}


def file_of(chart: Chart, file_format: str, is_bare: bool = False) -> bytes | None:
    """None if the chart has no such format."""
    # The libraries that write these are slow to load, and most processes never do.
    if file_format == "pdf":
        from core.charts.pdf import pdf_of_chart

        return pdf_of_chart(chart, is_bare)
    if file_format in ("png", "svg"):
        from core.charts.image import picture_of

        return picture_of(chart, file_format, is_bare)
    if file_format == "docx":
        from core.charts.word import word_table_of

        return word_table_of(chart)
    if file_format == "xlsx":
        return file_of_document(Document(chart.title, {}, [], [], {"Table": Section([chart])}), "xlsx")
    return chart.csv.encode() if file_format == "csv" else None


def file_of_document(document: Document, file_format: str) -> bytes:
    return import_string(_DOCUMENT_WRITERS[file_format])(document)


@require_POST
def download_chart(request: HttpRequest) -> HttpResponseBase:
    try:
        chart = Chart.from_json(_signer(request).unsign_object(request.POST.get("chart", "")))
    except signing.BadSignature:
        return HttpResponseBadRequest("This chart is out of date. Go back, reload the page and try again.")
    file_format = request.POST.get("format", "")
    if (content := file_of(chart, file_format)) is None:
        return HttpResponseBadRequest("This chart does not come in that format.")
    return download(content, f"{file_stem(f'{chart.title} {chart.source}') or 'chart'}.{file_format}")
