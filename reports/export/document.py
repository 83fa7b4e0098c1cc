"""The whole report, in the order that a workbook and a PDF give it."""

from dataclasses import replace

from django.conf import settings
from django.utils import dateformat, timezone

from core.charts.document import Document
from mining.prediction.wording import INTENDED_USE
from patients.warehouse.files import Progress
from reports.figures import Figures
from reports.focus import Focus
from reports.topics import RELEASED_TOPICS, TOPICS, biochemistry, build_section, outcomes, overview

DEMO = "This is a demo. Its hospitals and patients are synthetic."
EXACT = "These figures are exact, and a small count may identify a patient. Do not publish them."
READING = (
    "A heart attack counts once however many records it has within 28 days. Rates are among registered "
    "patients, not the population. Figures in brackets, and whiskers on charts, are 95% intervals unless "
    "a note says otherwise: where they are wide, a difference may be chance."
)


def compile_document(figures: Figures, focus: Focus, name: str, topic: str, progress: Progress) -> Document:
    """Every topic, as far down as the focus has drilled. The pivot table joins only when it was on show."""
    focus = replace(focus, variable=focus.variable or biochemistry.usual_variable(figures).key)
    sections = {}
    labels = RELEASED_TOPICS if figures.is_release else TOPICS
    topics = [key for key in labels if key != "overview" and (key != "pivot" or key == topic)]
    for done, key in enumerate(topics):
        progress(done / len(topics))
        section = build_section(key, figures, focus)
        charts = [biochemistry.ranges(figures, focus, "")] if key == "biochemistry" else []
        if charts := [chart for chart in [*charts, *section.charts] if chart.rows]:
            sections[labels[key]] = replace(section, charts=charts)
    facts = {
        "Records of": "All hospitals" if figures.is_release else figures.title,
        "Patients": figures.cohort_text,
        "Figures": figures.freshness,
        "Made on": dateformat.format(timezone.localtime(), "j F Y"),
    }
    notes = [DEMO] if settings.IS_DEMO else []
    if not figures.is_release:
        notes.append(EXACT)
    notes += [*outcomes.page_notes(figures), READING, INTENDED_USE]
    return Document(name, facts, overview.headlines(figures), notes, sections)
