"""A document as a Word file, with plain ruled tables as journals ask for them."""

import io
import re
from collections.abc import Sequence

import docx
from docx.document import Document as WordFile
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.shared import Inches, Pt

from core.charts.chart import Chart
from core.charts.document import Document
from core.charts.image import picture_of

# XML cannot hold these, and somebody may have pasted one into a name.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TEXT_WIDTH = Inches(6)


def word_of(document: Document) -> bytes:
    """The opening paragraphs, then each chart under its section's name: its picture, or else its table."""
    file = _new_file(document.title)
    file.add_heading(_text(document.title), 1)
    for name, fact in document.facts.items():
        file.add_paragraph(_text(f"{name}: {fact}"))
    for heading, paragraphs in document.opening.items():
        file.add_heading(_text(heading), 2)
        for paragraph in paragraphs:
            file.add_paragraph(_text(paragraph))
    for name, section in document.sections.items():
        for chart in section.charts:
            _add_caption(file, f"{name}. {chart.title}")
            if picture := picture_of(chart, "png", is_bare=True):
                file.add_picture(io.BytesIO(picture), width=_TEXT_WIDTH)
            else:
                _add_table(file, chart.columns, chart.text_rows)
            file.add_paragraph(_text(chart.note_with_source))
    return _saved(file)


def word_table_of(chart: Chart) -> bytes:
    file = _new_file(chart.title)
    _add_caption(file, chart.title)
    _add_table(file, chart.columns, chart.text_rows)
    file.add_paragraph(_text(chart.note_with_source))
    return _saved(file)


def _text(text: str) -> str:
    return _NOT_XML.sub(" ", text)


def _new_file(title: str) -> WordFile:
    file = docx.Document()
    properties = file.core_properties
    properties.title, properties.author, properties.comments = _text(title)[:255], "CardioMine", ""
    return file


def _add_caption(file: WordFile, text: str) -> None:
    file.add_paragraph(_text(text), "Caption").paragraph_format.keep_with_next = True


def _add_table(file: WordFile, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = file.add_table(0, len(columns), "Light Shading")
    for texts in (columns, *rows):
        for position, (cell, text) in enumerate(zip(table.add_row().cells, texts, strict=False)):
            paragraph = cell.paragraphs[0]
            run = paragraph.add_run(_text(text))
            run.font.size, run.bold = Pt(9), texts is columns
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if position else WD_ALIGN_PARAGRAPH.LEFT
    # python-docx has no setting for headings that repeat on each page.
    table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))


def _saved(file: WordFile) -> bytes:
    output = io.BytesIO()
    file.save(output)
    return output.getvalue()
