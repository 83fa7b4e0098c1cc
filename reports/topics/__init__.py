"""A report's pages. Each module's `build(figures, focus)` gives a Section, from live figures or a release."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from core.charts.document import Section
    from reports.figures import Figures
    from reports.focus import Focus

TOPICS = {
    "overview": "Overview",
    "year": "Year",
    "age": "Age",
    "gender": "Sex",
    "biochemistry": "Biochemistry",
    "deaths": "Deaths and causes",
    "risk-factors": "Risk factors",
    "hospitals": "Hospitals compared",
    "pivot": "Pivot table",
}
RELEASED_TOPICS = {topic: label for topic, label in TOPICS.items() if topic != "pivot"} | {
    "care": "Quality of care"
}
SLICED_TOPICS = {topic: TOPICS[topic] for topic in ("overview", "year", "age", "gender", "biochemistry")}


def topics_of(figures: "Figures") -> dict[str, str]:
    return SLICED_TOPICS if figures.is_slice else RELEASED_TOPICS if figures.is_release else TOPICS


def build_section(topic: str, figures: "Figures", focus: "Focus") -> "Section":
    # Imported here, so that DuckDB and SciPy load with the first report and not with the URLs.
    return import_module(f"{__name__}.{topic.replace('-', '_')}").build(figures, replace(focus, topic=topic))
