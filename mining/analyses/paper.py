"""What a paper needs from a stored result: who was included, the methods, and numbered tables and figures."""

import io
import zipfile
from collections import Counter
from collections.abc import Sequence

from core.charts.cells import cell_text
from core.charts.chart import Chart
from core.charts.document import Document, Section
from core.charts.downloads import file_of, file_of_document
from core.small_counts import FEW
from core.statistics.estimate import HIDDEN
from mining.analyses.kinds import KINDS
from mining.models import Analysis


def flow_of(analysis: Analysis) -> Chart | None:
    """The diagram of who was included: each step, who remained after it, and who left just before it."""
    steps, analysed = analysis.summary.get("included"), analysis.summary.get("patients")
    if not steps or analysed is None:
        return None
    rows, before = [], None
    for text, patients in steps:
        gone = before - patients if before and patients is not None and not analysis.verified_only else 0
        note = f"{gone:,} did not meet the next step" if gone else ""
        rows.append([text, HIDDEN if patients is None else patients, note])
        before = patients
    left_out = analysis.summary.get("left_out", {})
    reasons = [f"{cell_text(HIDDEN if n is None else n)} {reason}" for reason, n in left_out.items()]
    rows.append(["Analysed", analysed, "; ".join(reasons)])
    note = "The cohort's counts are rounded to 5." if analysis.verified_only else ""
    return Chart("Who was included", note, ["Step", "Patients", "Left out"], rows, is_flow=True)


def methods_of(analysis: Analysis) -> str:
    """A paragraph that says what was done, from the settings that the result was made with."""
    kind, patients = KINDS[analysis.kind], analysis.summary.get("patients")
    sentences = []
    if patients is not None:
        where = f"of {analysis.hospital}" if analysis.hospital else "of all member hospitals"
        sentences.append(
            f"We analysed {patients:,} patients from the records {where}, as they stood on "
            f"{analysis.created_at:%-d %B %Y}. The cohort was: {analysis.cohort_text}."
        )
    sentences.append(analysis.summary.get("methods") or kind.method)
    if analysis.verified_only:
        sentences.append(f"Figures that rest on {FEW} patients or fewer are withheld.")
    sentences.append(
        f"The analysis was made with CardioMine {analysis.program_version} "
        f"(data version {analysis.data_version})."
    )
    return " ".join(sentences)


def document_of(analysis: Analysis, paragraphs: Sequence[str], charts: Sequence[Chart]) -> Document:
    sections, counts = {}, Counter[str]()
    for chart in filter(None, [flow_of(analysis), *charts]):
        sort = "Figure" if chart.has_picture else "Table"
        counts[sort] += 1
        sections[f"{sort} {counts[sort]}"] = Section([chart])
    opening = {"Results": list(paragraphs), "Methods": [methods_of(analysis)]}
    return Document(
        analysis.title, {}, [], [], sections, {name: each for name, each in opening.items() if each}
    )


def bundle_of(document: Document) -> bytes:
    """A ZIP file of the Word file, the workbook, and each figure without its legend as SVG and PDF."""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("text-and-tables.docx", file_of_document(document, "docx"))
        bundle.writestr("tables.xlsx", file_of_document(document, "xlsx"))
        for name, section in document.sections.items():
            for file_format in ("svg", "pdf") if section.charts[0].has_picture else ():
                figure = file_of(section.charts[0], file_format, is_bare=True)
                bundle.writestr(f"{name.lower().replace(' ', '-')}.{file_format}", figure or b"")
    return output.getvalue()
