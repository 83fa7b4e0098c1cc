"""The questions that the analysis page offers. Each is an analysis with its settings, or another page."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from hospitals.gate import Use
from mining.analyses.kinds import KINDS


class Question(NamedTuple):
    text: str
    answer: str
    icon: str
    kind: str = ""
    settings: Mapping[str, object] = MappingProxyType({})
    url_name: str = ""  # A page to open, where one click cannot start the analysis.
    url_arguments: tuple[str, ...] = ()
    use: Use = Use.ANALYSES


QUESTIONS = {
    "Everyday questions": [
        Question(
            "Which causes and symptoms most often come before a heart attack?",
            "Combinations of findings at the first visit, each checked again on other patients.",
            "heart-pulse",
            "utility",
        ),
        Question(
            "What do our heart-attack patients under 55 have in common?",
            "Of those first seen under 55: what set the ones who had an attack apart from the others.",
            "people",
            "utility",
            {"age_max": 54},
        ),
        Question(
            "What tends to come before a second heart attack, and how soon?",
            "The findings and changes of treatment after a first attack that a second most often follows.",
            "clock-history",
            "episodes",
            {"consequent": "second_heart_attack"},
        ),
        Question(
            "Which of my patients are most at risk, and why?",
            "The highest estimated risks, each with the findings that raise it.",
            "speedometer2",
            url_name="work-list",
            use=Use.RISKS,
        ),
        Question(
            "Is our death rate falling, and how does it compare?",
            "The trend over ten years, allowing for age, beside the published figures of all hospitals.",
            "graph-down",
            url_name="report-topic",
            url_arguments=("year",),
        ),
        Question(
            "Whose follow-up is overdue?",
            "The patients whom nobody has heard from, longest first.",
            "telephone",
            url_name="patients-due",
            use=Use.RECORDS,
        ),
    ],
    "For a study": [
        Question(
            "Who are these patients?",
            "The first table of a paper: age, history and measurements, for women and men or any groups.",
            "table",
            "baseline",
            {"by": "sex"},
        ),
        Question(
            "Who lives longer, and why?",
            "Survival curves for any groups, and hazard ratios that allow for age or whatever you choose.",
            "activity",
            "survival",
            {"by": "sex", "adjust": "age"},
        ),
        Question(
            "What is changing, and what should we expect next year?",
            "Trend, season and forecast of heart attacks, or of any count, rate or indicator.",
            "graph-up-arrow",
            "series",
        ),
        Question(
            "Did our new pathway help?",
            "Choose a figure and the day of the change, and see it against the trend and the season.",
            "toggles",
            url_name="analysis-new",
            url_arguments=("series",),
        ),
        Question(
            "Are our deaths drifting above those expected?",
            "A running sum of deaths against each patient's risk on arrival, which signals early.",
            "exclamation-triangle",
            "series",
            {"measure": "cusum"},
        ),
        Question(
            "What kinds of patient do we have?",
            "Classes of patients who resemble each other, what sets each apart, and how each fared.",
            "people-fill",
            "classes",
        ),
    ],
    "Look deeper": [
        Question(
            "At what blood pressure, cholesterol or age does the risk jump?",
            "If–then rules for a heart attack, with the catalogue's cut points or your own.",
            "signpost-split",
            "rules",
        ),
        Question(
            "Which findings go together in our patients?",
            "If–then rules between diseases, results and habits at the latest visit.",
            "link-45deg",
            "rules",
            {"then": "anything", "min_support": "3%", "min_confidence": "40%", "max_conditions": 2},
        ),
        Question(
            "In what order do findings come before a heart attack?",
            "Rules over each patient's visits: first this, later that, then the attack.",
            "list-ol",
            "sequences",
        ),
        Question(
            "What comes before a first heart attack, or death, and how soon?",
            "The changes in follow-up that each most often follows.",
            "hourglass-split",
            "episodes",
        ),
        Question(
            "Which test results tell STEMI, NSTEMI and no heart attack apart?",
            "Every result with its circumstances, and the groups side by side.",
            "layout-three-columns",
            "star",
        ),
        Question(
            "Which pictures of illness do our heart-attack patients share?",
            "Diseases, findings, causes and treatments that go together, drawn as trees.",
            "diagram-3",
            "trees",
            {"had_attack": "true"},
        ),
        Question(
            "Which words in earlier letters go with a heart attack?",
            "Terms and phrases of this hospital's notes, each checked again on other patients.",
            "file-earmark-text",
            "words",
            use=Use.RESEARCH_TABLE,  # A hospital's own analysts, and no site admin.
        ),
        Question(
            "Does a risk model hold in these patients?",
            "Test a stored model on a later year or another hospital, and recalibrate it there.",
            "speedometer2",
            "validation",
            url_name="analysis-new",
            url_arguments=("validation",),
        ),
    ],
    "From files": [
        Question(
            "Do rules found elsewhere hold in our patients?",
            "Load an exported file of rules, and measure them here.",
            "clipboard-check",
            "retest",
            url_name="analysis-retest",
        ),
        Question(
            "What structure do these documents share?",
            "Upload XML documents or ontologies, and see the parts that they have in common.",
            "filetype-xml",
            "documents",
            url_name="analysis-documents",
        ),
    ],
}


def all_questions() -> dict[str, list[Question]]:
    """A kind that no question leads to is offered under its own title."""
    asked = {question.kind for group in QUESTIONS.values() for question in group}
    others = [Question(k.title, k.explanation, "search", key) for key, k in KINDS.items() if key not in asked]
    return QUESTIONS | {"Look deeper": QUESTIONS["Look deeper"] + others}
