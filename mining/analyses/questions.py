"""The questions that the analysis page offers. Each is an analysis with its settings, or another page."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from hospitals.gate import Use


class Question(NamedTuple):
    text: str
    answer: str
    icon: str
    kind: str = ""
    settings: Mapping[str, object] = MappingProxyType({})
    url_name: str = ""
    use: Use = Use.ANALYSES


QUESTIONS = [
    Question(
        "Which causes and symptoms most often come before a heart attack?",
        "Combinations of findings at the first visit, each checked on patients that the search never saw.",
        "heart-pulse",
        "utility",
    ),
    Question(
        "What do our heart-attack patients under 55 have in common?",
        "The findings that they shared at their first visit, beside those of patients who stayed well.",
        "people",
        "utility",
        {"age_max": 54},
    ),
    Question(
        "What tends to come before a second heart attack, and how soon?",
        "The changes in follow-up that come before a first heart attack, a second, or death.",
        "clock-history",
        "episodes",
    ),
    Question(
        "Which pictures of illness do our heart-attack patients share?",
        "Diseases, findings, causes and treatments that go together, drawn as trees.",
        "diagram-3",
        "trees",
        {"had_attack": "true"},
    ),
    Question(
        "What structure do these documents share?",
        "Upload XML documents or ontologies, and see the parts that they have in common.",
        "filetype-xml",
        url_name="analysis-documents",
    ),
]
