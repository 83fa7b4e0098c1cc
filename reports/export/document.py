"""The whole report, in the order that a workbook and a PDF give it."""

from dataclasses import replace

from django.conf import settings
from django.utils import dateformat, timezone

from core.charts.document import Document
from mining.prediction.wording import INTENDED_USE
from patients.warehouse.files import Progress
from reports.figures import Figures
from reports.focus import Focus
from reports.topics import biochemistry, build_section, outcomes, overview, topics_of

DEMO = "This is a demo. Its hospitals and patients are synthetic."
EXACT = "These figures are exact, and a small count may identify a patient. Do not publish them."
READING = (
    "A heart attack counts once however many records it has within 28 days. Rates are among registered "
    "patients, not the population. Figures in brackets, and whiskers on charts, are 95% intervals unless "
    "a note says otherwise: where they are wide, a difference may be chance."
)


def compile_document(figures: Figures, focus: Focus, name: str, topic: str, progress: Progress) -> Document:
    """Every topic, narrowed as the page was. The pivot table joins only when it was on show."""
    variable = biochemistry.variable_on_show(figures, focus)
    # The list of groups, and the group that was on show.
    groups = dict.fromkeys(["", focus.group or (focus.variable and variable.parent_id) or ""])
    focus = replace(focus, variable=variable.key)
    sections = {}
    topics = [key for key in topics_of(figures) if key != "overview" and (key != "pivot" or key == topic)]
    for done, key in enumerate(topics):
        progress(done / len(topics))
        section = build_section(key, figures, focus)
        charts = [biochemistry.ranges(figures, focus, group) for group in groups if key == "biochemistry"]
        if charts := [chart for chart in [*charts, *section.charts] if chart.rows]:
            sections[topics_of(figures)[key]] = replace(section, charts=charts)
    facts = {
        "Records of": "All hospitals" if figures.is_release else figures.title,
        "Patients": figures.selection_text,
        "Figures": figures.freshness,
        "Made on": dateformat.format(timezone.localtime(), "j F Y"),
    }
    notes = [DEMO] if settings.IS_DEMO else []
    if not figures.is_release:
        notes.append(EXACT)
    notes += [*outcomes.page_notes(figures), READING, INTENDED_USE]
    return Document(name, facts, overview.headlines(figures), notes, sections)
