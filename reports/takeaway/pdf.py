"""The report for a board meeting. Everything reaches Typst as JSON, never as markup."""

import json
from pathlib import Path

import matplotlib
import typst

from reports.takeaway.document import Document
from reports.takeaway.drawing import svg_of

TEMPLATE = Path(__file__).with_name("report.typ")


def pdf_of(document: Document) -> bytes:
    sections = [
        {
            "title": title,
            "stats": [stat._asdict() for stat in section.stats],
            "panels": [
                {
                    "title": panel.title,
                    "note": panel.chart_note,
                    "columns": panel.columns,
                    "rows": panel.text_rows,
                    "plot": svg_of(panel.plot) if panel.plot and panel.plot.has_values else None,
                }
                for panel in section.panels
            ],
        }
        for title, section in document.sections.items()
    ]
    data = {"title": document.title, "facts": document.facts, "notes": document.notes, "sections": sections}
    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    return typst.compile(str(TEMPLATE), font_paths=[str(fonts)], sys_inputs={"report": json.dumps(data)})
