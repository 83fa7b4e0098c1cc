"""A document as an Excel workbook, with a sheet for each section.

Numbers are numbers, and text is never a formula or a link.
"""

import io
from collections.abc import Sequence

import xlsxwriter

from core.charts.cells import NOT_AVAILABLE
from core.charts.document import Document, Section


def workbook_of(document: Document) -> bytes:
    output = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(output, options) as book:
        title = book.add_format({"bold": True, "font_size": 13})
        muted = book.add_format({"font_color": "#55637a"})
        header = book.add_format({"bold": True, "bg_color": "#e9eef5", "text_wrap": True, "valign": "top"})
        whole, decimal = (book.add_format({"num_format": n, "align": "right"}) for n in ("#,##0", "#,##0.00"))
        cover = Section([], document.stats)
        has_cover = document.facts or document.notes or document.opening
        for name, section in [*[("Summary", cover)] * bool(has_cover), *document.sections.items()]:
            sheet = book.add_worksheet(name)
            sheet.set_column(0, 0, 38)
            sheet.set_column(1, 40, 16)
            lines: list[tuple[Sequence[object], object]] = []
            if section is cover:
                lines += [([document.title], title), *((list(fact), None) for fact in document.facts.items())]
                lines += [([text], None) for texts in document.opening.values() for text in texts]
                lines += [*(([note], muted) for note in document.notes), ([], None)]
            lines += [([stat.label, stat.value, stat.note], None) for stat in section.stats]
            for chart in section.charts:
                columns, rows = chart.flat
                if lines:
                    lines.append(([], None))
                lines += [([chart.title], title), ([chart.note_with_source], muted)]
                lines += [([*columns], header), *((row, None) for row in rows)]
            for row, (cells, style) in enumerate(lines):
                for column, cell in enumerate(cells):
                    by_type = {int: whole, float: decimal}.get(type(cell))
                    # XlsxWriter's plain write() would take "{=...}" for an array formula.
                    write = sheet.write_number if by_type else sheet.write_string
                    write(row, column, NOT_AVAILABLE if cell is None else cell, style or by_type)
    return output.getvalue()
