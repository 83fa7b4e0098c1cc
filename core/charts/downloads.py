"""Hands out any chart on any page as CSV, PNG, SVG or PDF.

The page carries each chart in a form, signed for its reader, and the form posts it back to be drawn. So a
download holds exactly what the access gate let onto that page, nothing is stored, and no figure is in an
address.
"""

import hashlib
from dataclasses import replace

from django.core import signing
from django.http import HttpRequest, HttpResponseBadRequest, HttpResponseBase
from django.utils.text import slugify
from django.views.decorators.http import require_POST

from core.charts.chart import Chart
from core.downloads import download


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


def file_of(chart: Chart, file_format: str) -> bytes | None:
    """None if the chart has no such format: a table alone makes no image."""
    # Matplotlib and Typst are slow to load, and most processes never draw.
    if file_format == "pdf":
        from core.charts.pdf import pdf_of_chart

        return pdf_of_chart(chart)
    if file_format in ("png", "svg") and (plot := chart.drawn_plot):
        from core.charts.image import image_of

        return image_of(plot, file_format, chart.title, chart.note_with_source)
    return chart.csv.encode() if file_format == "csv" else None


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
