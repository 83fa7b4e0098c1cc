import re

import django_tables2 as tables
import pytest
from django.template.loader import render_to_string

from accounts.models import User
from core.lists import Listing, UncountedPage


class Names(Listing):
    search_fields = ("name",)
    name = tables.Column()


@pytest.fixture
def people(db):
    for name in ["Émile", "Ada", "Zoe", "Adam", "Bo"]:
        User.objects.create(name=name, email=f"{len(name)}{ord(name[0])}@example.org")
    return User.objects.order_by("pk")


def shown(request, rows):
    html = render_to_string("components/list.html", {"table": Names.of(request, rows, 2), "request": request})
    return re.findall(r"<td\s*>\s*(\w+)\s*</td>", html), " ".join(html.split())


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("", ["Émile", "Ada"]),
        ("q=ad&sort=-name", ["Adam", "Ada"]),
        ("q=émi", ["Émile"]),
        ("page=2", ["Zoe", "Adam"]),
        ("page=99", ["Bo"]),
        ("page=x&sort=password", ["Émile", "Ada"]),
        ("q=nobody", []),
    ],
)
def test_a_list_follows_the_address(rf, people, query, names):
    assert shown(rf.get(f"/?{query}"), people)[0] == names


@pytest.mark.parametrize(("number", "names", "has_next"), [(2, ["Zoe", "Adam"], True), (3, ["Bo"], False)])
def test_an_uncounted_page_takes_one_query_and_keeps_its_order(
    rf, people, django_assert_num_queries, number, names, has_next
):
    with django_assert_num_queries(1):
        page = UncountedPage.of(list(people[UncountedPage.window(number, 2)]), number, 2)
        cells, html = shown(rf.get("/?sort=name"), page)
    assert cells == names
    assert f"<span>Page {number}</span>" in html
    assert ("Next" in html) == has_next
