"""The search box of every page, which finds patients, pages and the manual's topics."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from config.navigation import sections_of
from core.manual import chapters
from core.views import form_page
from hospitals.gate import Gate, Use
from hospitals.workplace import gate_of, hospital_of, scope_of
from mining.analyses.kinds import KINDS
from mining.analyses.questions import all_questions
from mining.analyses.views import answer_url
from patients.forms.patient_search import PatientSearchForm
from patients.records.dates import today_in
from patients.records.display import PatientDisplay
from reports.releases import latest_release
from reports.topics import RELEASED_TOPICS, TOPICS

LONGEST_TEXT = 200
MOST_PATIENTS, MOST_PAGES, MOST_TOPICS = 6, 5, 3
_FILLERS = {"a", "an", "the", "my", "our", "of", "to", "by", "how", "do", "i"}
_SYNONYMS = {
    "gender": "women men female male",
    "year": "trend incidence",
    "deaths": "mortality",
    "hospitals": "benchmark funnel peers",
    "survival": "Kaplan-Meier Cox",
    "baseline": "table 1 characteristics",
    "classes": "clusters phenotypes",
}


class Destination(NamedTuple):
    title: str
    url: str
    icon: str
    place: str
    title_words: str  # As `_spaced` gives them.
    all_words: str

    @classmethod
    def of(cls, title: str, url: str, icon: str, place: str, synonyms: str) -> "Destination":
        return cls(title, url, icon, place, _spaced(title), _spaced(f"{title} {place} {synonyms}"))


def _spaced(text: str) -> str:
    """Lower-case words with a space around each, so that `in` finds a word or its start."""
    return " {} ".format(" ".join(re.findall(r"\w+", text.casefold())))


def _pages(request: HttpRequest) -> Iterator[Destination]:
    gate = gate_of(request)
    for section in sections_of(gate):
        for page in section.pages:
            place = "" if section.label == page.label else section.label
            yield Destination.of(page.label, page.url, page.icon, place, page.synonyms)
    if gate.is_staff:
        yield from _charts(TOPICS, "Dashboard", "report-topic")
    elif release := latest_release():
        yield from _charts(RELEASED_TOPICS, "Published figures", "release-topic", release.pk)
    if gate.allows(Use.ANALYSES):
        hospital_id = scope_of(request, Use.ANALYSES).hospital_id
        for question in (each for group in all_questions().values() for each in group):
            if gate.allows(question.use):
                key, url = question.kind, answer_url(question, hospital_id)
                synonyms = f"{key} {KINDS[key].title} {_SYNONYMS.get(key, '')}" if key else ""
                yield Destination.of(question.text, url, question.icon, "Analyses", synonyms)


def _charts(topics: dict[str, str], place: str, url_name: str, *arguments: int) -> Iterator[Destination]:
    for key, label in topics.items():
        url = reverse(url_name, args=[*arguments, key])
        yield Destination.of(label, url, "bar-chart-line", place, f"{key} chart {_SYNONYMS.get(key, '')}")


@cache
def _topics(with_text: bool) -> list[Destination]:
    return [
        Destination.of(
            topic.title,
            topic.url,
            "book",
            chapter.title if n else "",
            " ".join(topic.paragraphs) if with_text else "",
        )
        for chapter in chapters().values()
        for n, topic in enumerate(chapter.topics)
    ]


def _best(destinations: Iterable[Destination], words: list[str], most: int) -> list[Destination]:
    """Those in which each word starts a word. A title counts before a synonym, and then the given order."""
    found = [each for each in destinations if words and all(f" {word}" in each.all_words for word in words)]
    found.sort(
        key=lambda each: (
            each.title_words.split() != words,
            sum(f" {word}" not in each.title_words for word in words),
        )
    )
    return found[:most]


def _patients(
    gate: Gate, first_id: int, text: str, may_guess: bool
) -> tuple[list[PatientDisplay], bool, bool]:
    """The patients of all the user's hospitals, whether they are only similar, and whether there are more."""
    hospitals = sorted(gate.workplaces(Use.RECORDS), key=lambda hospital: hospital.pk != first_id)
    forms = [form for each in hospitals if (form := PatientSearchForm(gate, each, {"q": text})).is_valid()]
    pages = [form.results(MOST_PATIENTS) for form in forms]
    found = [list(page) for page in pages]
    if is_guess := may_guess and not any(found):
        found = [form.near_matches([])[:MOST_PATIENTS] for form in forms]
    lines = [
        PatientDisplay(patient, today_in(form.hospital.time_zone))
        for form, patients in zip(forms, found, strict=True)
        for patient in patients
    ]
    return lines, is_guess, any(page.has_next for page in pages)


@form_page
def search(request: HttpRequest) -> HttpResponse:
    """The text comes in a header while it is typed, or else is posted, so that no address holds it."""
    gate = gate_of(request)
    text = (request.POST or request.GET).get("find", "").replace("\0", "").strip()[:LONGEST_TEXT]
    typed = _spaced(text).split()
    words = [word for word in typed if word not in _FILLERS] or typed
    pages = _best(_pages(request), words, MOST_PAGES)
    context = {
        "text": text,
        "pages": pages,
        # "Sex" is a page before it is the start of Sexton.
        "pages_lead": any(all(f" {word} " in page.all_words for word in words) for page in pages),
    }
    if text and gate.allows(Use.RECORDS):
        hospital = hospital_of(request, Use.RECORDS)
        lines, is_guess, has_more = _patients(gate, hospital.pk, text, may_guess=not pages)
        context |= {
            "hospital": hospital,
            "lines": lines,
            "is_guess": is_guess,
            "has_more": has_more,
            "names_hospitals": len(gate.workplaces(Use.RECORDS)) > 1,
        }
    if len(text) > 2:
        # Most words occur somewhere in the manual, so a name, or a word that names a page, skips its text.
        is_name = context.get("lines") and not context["is_guess"]
        reads_text = not is_name and (len(words) > 1 or not pages)
        context["topics"] = _best(_topics(with_text=reads_text), words, MOST_TOPICS)
    return render(request, f"search/{'results' if 'HX-Request' in request.headers else 'page'}.html", context)
