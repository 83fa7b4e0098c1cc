"""Builds one topic's page, or its answer in the API, from live figures or a release."""

from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from core.charts.document import Section
from core.errors import NotFound
from patients.catalogue.spelling import unit_label
from patients.records.display import usual_unit
from reports.figures import Figures
from reports.focus import Focus
from reports.narrowing import EVERYTHING
from reports.tallies.measurements import numeric_variables
from reports.tallies.totals import TOTALS
from reports.topics import biochemistry, build_section, outcomes, pivot, topics_of


def _topics_of(figures: Figures, topic: str) -> dict[str, str]:
    topics = topics_of(figures)
    if topic not in topics:
        raise NotFound
    return topics


def _section(figures: Figures, focus: Focus) -> Section:
    section, source = build_section(focus.topic, figures, focus), figures.source
    return replace(section, charts=[replace(chart, source=source) for chart in section.charts])


def page_context(figures: Figures, focus: Focus, topic: str) -> dict[str, Any]:
    topics, is_empty = _topics_of(figures, topic), figures.total(TOTALS)["patients"] == 0
    focus = replace(focus, topic=topic)
    chips = focus.narrowing.chips(figures.catalogue)
    return {
        "figures": figures,
        "topic": topic,
        "topic_label": topics[topic],
        "tabs": [(key, label, focus.link(key)) for key, label in topics.items()],
        "section": None if is_empty else _section(figures, focus),
        "chips": [(chip.label, focus.link_to(chip.without)) for chip in chips],
        "without_chips": focus.link_to(EVERYTHING),
        "chosen_patients": "" if is_empty else focus.patients(topic),
        "notes": outcomes.page_notes(figures),
        "is_of_survivors": bool(figures.cohort.hindsight(figures.catalogue)),
        "pickers": [] if is_empty else _pickers(figures, focus, topic),
        "kept": parse_qsl(urlencode(focus.kept, doseq=True)),
    }


def api_figures(figures: Figures, focus: Focus, topic: str) -> dict[str, Any]:
    _topics_of(figures, topic)
    section = build_section(topic, figures, focus)
    tables = [
        {"title": chart.title, "note": chart.note, "columns": columns, "rows": rows}
        for chart in section.charts
        for columns, rows in [chart.flat]
    ]
    about = {"title": figures.title, "cohort": figures.selection_text, "freshness": figures.freshness}
    said = {"notes": outcomes.page_notes(figures), "findings": section.findings, "headlines": section.stats}
    return about | said | {"tables": tables}


def _pickers(figures: Figures, focus: Focus, topic: str) -> list[tuple[str, str, dict[str, str], str]]:
    """The topic's drop-down lists: each has a name, a label, its choices and the one chosen."""
    if topic == "pivot":
        sides = {key: side.label for key, side in pivot.sides(figures, focus).items()}
        shown = {key: label for key, (label, _) in pivot.MEASURES.items()}
        return [
            ("rows", "Rows", sides, focus.rows),
            ("columns", "Columns", sides, focus.columns),
            ("measure", "Show", shown, focus.measure),
            ("moment", "Findings", pivot.moments(figures), pivot.moment_of(figures, focus)),
        ]
    if topic != "biochemistry" or figures.is_slice:
        return []
    offered = biochemistry.measured(figures) if figures.is_release else numeric_variables(figures.catalogue)
    names = {v.key: v.label for v in sorted(offered, key=lambda variable: variable.label.casefold())}
    pickers = [("variable", "Measurement", {"": "All groups"} | names, focus.variable)]
    if variable := figures.catalogue.get(focus.variable):
        # Of several spellings of one unit, the first is offered.
        by_factor = {tuple(factor): unit for unit, factor in reversed(variable.units.items())}
        units = {unit: unit_label(unit) for unit in (by_factor | {(1, 0): variable.unit}).values()}
        if len(units) > 1:
            chosen = focus.unit if focus.unit in units else usual_unit(variable, figures.units)
            pickers.append(("unit", "Unit", units, chosen))
    return pickers
