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
]
