"""Lists that search, sort and page, through the address's `q`, `sort` and `page`.

A table is a `Listing`, with django-tables2's columns. Its rows are a queryset or a list:

    class PeopleTable(Listing):
        search_fields = ("name", "email")
        name = tables.Column(linkify=True)
        last_login = tables.DateTimeColumn(DAY, attrs=WIDE_ONLY)

    render(request, "people.html", {"table": PeopleTable.of(request, people)})

    {% include "components/search.html" with label="Search by name" %}
    {% include "components/list.html" with empty="Nobody yet" advice="Invite somebody." %}

Rows that are not drawn as a table take `paginate(request, rows)`, and `{% pages page %}` inside `#results`.

Rows too many to count, such as patients, are searched and sorted by their own service, which returns an
`UncountedPage`. `Listing.of` and `{% pages %}` take that as it is.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import django_tables2 as tables
from django.core.paginator import Page, Paginator
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django_tables2.data import TableListData

Row = TypeVar("Row", bound=Model)
Item = TypeVar("Item")

PER_PAGE = 25
LAST_PAGE = 10_000
MOST_WORDS = 10
DAY = "j M Y"
WIDE_ONLY = {"cell": {"class": "d-none d-md-table-cell"}}
# Sorting happens in place, so that the search text in its links stays out of the browser's history.
_IN_PLACE = {"hx-boost": "true", "hx-target": "#results", "hx-select": "#results", "hx-swap": "outerHTML"}
_TONES = {
    "waiting": "warn",
    "unconfirmed": "info",
    "approved": "good",
    "active": "good",
    "rejected": "bad",
    "suspended": "bad",
}


def page_number(query: Mapping[str, Any]) -> int:
    """For an `UncountedPage`. Anything but a number is the first."""
    asked = query.get("page", "")
    return min(max(int(asked), 1), LAST_PAGE) if asked.isdecimal() and len(asked) < 10 else 1


def search(rows: QuerySet[Row], text: str, *fields: str) -> QuerySet[Row]:
    """The rows in which each word occurs in one of the fields. It uses no index, so it suits short tables."""
    for word in text.replace("\0", "").split()[:MOST_WORDS]:
        # A pattern, because SQLite's LIKE knows the case of ASCII letters only.
        matches = [(f"{field}__iregex", re.escape(word[:200])) for field in fields]
        rows = rows.filter(Q(*matches, _connector=Q.OR))
    return rows


def paginate(request: HttpRequest, rows: Any, per_page: int = PER_PAGE) -> "Page[Any]":
    """The page that the address asks for, or the nearest that exists."""
    return Paginator(rows, per_page).get_page(request.GET.get("page"))


@dataclass
class UncountedPage(Generic[Item]):
    """One page of a list whose length nobody has counted."""

    object_list: Sequence[Item]
    number: int
    has_next: bool

    @staticmethod
    def window(number: int, per_page: int = PER_PAGE) -> slice:
        """The rows to fetch: the page's own, and one more that shows whether another page follows."""
        return slice((number - 1) * per_page, number * per_page + 1)

    @classmethod
    def of(cls, fetched: Sequence[Item], number: int, per_page: int = PER_PAGE) -> Self:
        """`fetched` is `list(rows[UncountedPage.window(number, per_page)])`."""
        return cls(fetched[:per_page], number, len(fetched) > per_page)

    def __iter__(self) -> Iterator[Item]:
        return iter(self.object_list)

    @property
    def has_previous(self) -> bool:
        return self.number > 1

    @property
    def has_other_pages(self) -> bool:
        return self.has_next or self.has_previous

    @property
    def next_page_number(self) -> int:
        return self.number + 1

    @property
    def previous_page_number(self) -> int:
        return self.number - 1


class _SortedAlready(TableListData):
    def order_by(self, aliases: Any) -> None:
        """The headings show the order, and the rows stay as they came."""


class Listing(tables.Table):
    """A table that follows the address. `search_fields` are the fields of a queryset that `q` looks in."""

    search_fields: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def of(cls, request: HttpRequest, rows: Any, per_page: int = PER_PAGE, **options: Any) -> Self:
        """`options` go to the table: `exclude`, or `order_by` for when the address names no order."""
        uncounted = rows if isinstance(rows, UncountedPage) else None
        if uncounted:
            rows = _SortedAlready(list(uncounted))
        elif cls.search_fields:
            rows = search(rows, request.GET.get("q", ""), *cls.search_fields)
        attrs = {"class": "table table-hover align-middle", "thead": _IN_PLACE, **cls._meta.attrs}
        table = cls(rows, template_name="components/table.html", attrs=attrs, **options)
        if order := request.GET.getlist("sort"):
            table.order_by = order
        table.request = request
        if uncounted:
            table.page = UncountedPage(table.rows, uncounted.number, uncounted.has_next)
        else:
            table.page = paginate(request, table.rows, per_page)
            table.paginator = table.page.paginator
        return table


def link(text: Any, url: str) -> str:
    return format_html('<a href="{}">{}</a>', url, text)


def with_note(main: Any, note: Any) -> str:
    """A cell with a quieter second line."""
    return format_html('{}<div class="cell-note">{}</div>', main, note)


def tag(state: str, tone: str = "") -> str:
    """A state as a coloured label. The tones are good, bad, warn, info and plain."""
    return format_html(
        '<span class="tag tag-{}">{}</span>', tone or _TONES.get(state, "plain"), state.capitalize()
    )
