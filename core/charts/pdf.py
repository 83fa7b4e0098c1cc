"""Lays out charts as a PDF with Typst. Everything reaches Typst as JSON, never as markup."""

import json
from pathlib import Path
from typing import Any

import matplotlib
import typst

from core.charts.chart import Chart
from core.charts.document import Document
from core.charts.image import image_of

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
    return _compile(cover | {"stats": [stat._asdict() for stat in document.stats], "sections": sections})


def pdf_of_chart(chart: Chart) -> bytes:
    """One chart with its table, and no cover."""
    return _compile({"title": chart.title, "chart": _chart_data(chart)})


def _chart_data(chart: Chart) -> dict[str, Any]:
    return {
        "title": chart.title,
        "note": chart.note_with_source,
        "columns": chart.columns,
        "rows": chart.text_rows,
        "plot": image_of(plot, "svg").decode() if (plot := chart.drawn_plot) else None,
    }


def _compile(data: dict[str, Any]) -> bytes:
    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    return typst.compile(str(TEMPLATE), font_paths=[str(fonts)], sys_inputs={"report": json.dumps(data)})
