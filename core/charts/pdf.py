"""Lays out charts as a PDF with Typst. Everything reaches Typst as JSON, never as markup."""

import json
from pathlib import Path
from typing import Any

import matplotlib
import typst

from core.charts.chart import Chart
from core.charts.document import Document
from core.charts.image import FONT, picture_of

TEMPLATE = Path(__file__).with_name("document.typ")


def pdf_of(document: Document) -> bytes:
    """A cover, the sections with their plots, and at the end the table behind each plot."""
    sections = [
        {
            "title": title,
            "stats": [stat._asdict() for stat in section.stats],
            "charts": [_chart_data(chart) for chart in section.charts],
        }
        for title, section in document.sections.items()
    ]
    cover = {
        "title": document.title,
        "facts": document.facts,
        "notes": document.notes,
        "opening": document.opening,
    }
    return compile_pdf(cover | {"stats": [stat._asdict() for stat in document.stats], "sections": sections})


def pdf_of_chart(chart: Chart, is_bare: bool = False) -> bytes:
    """Its picture on a page of just that size, in vectors and with its fonts. Or else its table."""
    if picture := picture_of(chart, "svg", is_bare):
        return compile_pdf({"title": chart.title, "picture": picture.decode()})
    return compile_pdf({"title": chart.title, "chart": _chart_data(chart)})


def _chart_data(chart: Chart) -> dict[str, Any]:
    return {
        "title": chart.title,
        "note": chart.note_with_source,
        "columns": chart.columns,
        "rows": chart.text_rows,
        "is_long_curve": chart.is_long_curve,
        "plot": (picture := picture_of(chart, "svg", is_bare=True)) and picture.decode(),
    }


def compile_pdf(data: dict[str, Any], template: Path = TEMPLATE) -> bytes:
    """The template reads `data` as JSON from its input `report`."""
    fonts = [str(FONT.parent), str(Path(matplotlib.get_data_path(), "fonts", "ttf"))]
    return typst.compile(str(template), font_paths=fonts, sys_inputs={"report": json.dumps(data)})
