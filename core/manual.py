"""Shows the manual in docs/ as pages, and lists its topics for the search box."""

import re
from functools import cache
from typing import NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.templatetags.static import static
from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe
from django.views.decorators.http import require_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

from core.errors import NotFound


class Topic(NamedTuple):
    """A heading, with the text as far as the next."""

    title: str
    url: str
    level: int
    paragraphs: list[str]


class Chapter(NamedTuple):
    name: str
    html: SafeString
    topics: list[Topic]  # The first is the chapter's own title and opening.

    @property
    def title(self) -> str:
        return self.topics[0].title

    @property
    def first_sentence(self) -> str:
        return re.split(r"(?<=\.) ", " ".join(self.topics[0].paragraphs))[0]

    @property
    def is_guide(self) -> bool:
        return self.name.startswith("guide")


@cache
def chapters() -> dict[str, Chapter]:
    """The guides come first."""
    read = [_read(path.stem, path.read_text("utf-8")) for path in settings.MANUAL_ROOT.glob("*.md")]
    return {each.name: each for each in sorted(read, key=lambda each: (not each.is_guide, each.title))}


def _read(name: str, source: str) -> Chapter:
    markdown = MarkdownIt().enable("table")
    tokens, topics = markdown.parse(source), list[Topic]()
    for before, token in zip([tokens[0], *tokens], tokens, strict=False):
        if token.type == "table_open":
            token.attrs = {"class": "table", "tabindex": "0"}
        if token.type != "inline":
            continue
        parts = token.children or []
        text = "".join(" " if part.type == "softbreak" else part.content for part in parts)
        _point_into_site(parts)
        if before.type == "heading_open":
            anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")  # As GitHub makes it.
            before.attrSet("id", anchor)
            url = reverse("manual-chapter", args=[name], fragment=anchor if topics else None)
            topics.append(Topic(text, url, int(before.tag[1]), []))
        elif topics:
            topics[-1].paragraphs.append(text)
    html = markdown.renderer.render(tokens[3:], markdown.options, {})  # The page's frame shows the title.
    return Chapter(name, mark_safe(html.replace("<pre>", '<pre tabindex="0">')), topics)


def _point_into_site(parts: list[Token]) -> None:
    """Links and pictures name files beside the chapter. A link to a file of the source becomes plain text."""
    for part in parts:
        target = str(part.attrs.get("href", ""))
        if part.type == "image":
            part.attrSet("src", static(f"manual/{part.attrs['src']}"))
        elif found := re.fullmatch(r"([\w-]+)\.md(?:#(.*))?", target):
            part.attrSet("href", reverse("manual-chapter", args=[found[1]], fragment=found[2]))
        elif target and not target.startswith(("#", "http")):
            del part.attrs["href"]


@require_safe
def contents(request: HttpRequest) -> HttpResponse:
    return render(request, "manual/contents.html", {"chapters": chapters().values()})


@require_safe
def chapter(request: HttpRequest, name: str) -> HttpResponse:
    if name not in chapters():
        raise NotFound
    return render(request, "manual/chapter.html", {"chapter": chapters()[name]})
