"""What the dashboard and a release's pages have in common."""

from typing import TYPE_CHECKING, Any

from core.errors import NotFound
from patients.catalogue.spelling import unit_label
from patients.records.display import usual_unit
from reports.focus import Focus
from reports.topics import RELEASED_TOPICS, TOPICS, build_section

if TYPE_CHECKING:
    from reports.figures import Figures


def topics_of(figures: "Figures", topic: str) -> dict[str, str]:
    topics = RELEASED_TOPICS if figures.is_release else TOPICS
    if topic not in topics:
        raise NotFound
    return topics


def page_context(figures: "Figures", focus: Focus, topic: str) -> dict[str, Any]:
    from reports.takeaway.document import notes_on
    from reports.tallies.people import TOTALS

    topics, is_empty = topics_of(figures, topic), figures.total(TOTALS)["patients"] == 0
    return {
        "figures": figures,
        "topic": topic,
        "topic_label": topics[topic],
        "tabs": [(key, label, focus.link(key)) for key, label in topics.items()],
        "section": None if is_empty else build_section(topic, figures, focus),
        "notes": notes_on(figures),
        "pickers": [] if is_empty else _pickers(figures, focus, topic),
        "kept": [
            (name, v) for name, vs in focus.filters.items() for v in (vs if isinstance(vs, list) else [vs])
        ],
    }


def _pickers(figures: "Figures", focus: Focus, topic: str) -> list[tuple[str, str, dict[str, str], str]]:
    """The topic's drop-down lists: each has a name, a label, its choices and the one chosen."""
    from reports.tallies.pivot import dimensions
    from reports.tallies.results import measurements
    from reports.topics import biochemistry, pivot

    if topic == "pivot":
        sides = {key: side.label for key, side in dimensions(figures.catalogue, {}).items()}
        shown = {key: label for key, (label, _) in pivot.MEASURES.items()}
        return [
            ("rows", "Rows", sides, focus.rows),
            ("columns", "Columns", sides, focus.columns),
            ("measure", "Show", shown, focus.measure),
        ]
    if topic != "biochemistry":
        return []
    offered = biochemistry.measured(figures) if figures.is_release else measurements(figures.catalogue)
    names = {v.key: v.label for v in sorted(offered, key=lambda variable: variable.label.casefold())}
    pickers = [("variable", "Measurement", {"": "All groups"} | names, focus.variable)]
    if variable := figures.catalogue.get(focus.variable):
        # Of several spellings of one unit, the first is offered.
        by_factor = {tuple(factor): unit for unit, factor in reversed(variable.units.items())}
        units = {unit: unit_label(unit) for unit in (by_factor | {(1, 0): variable.unit}).values()}
        if len(units) > 1:
            pickers.append(
                (
                    "unit",
                    "Unit",
                    units,
                    focus.unit if focus.unit in units else usual_unit(variable, figures.units),
                )
            )
    return pickers
