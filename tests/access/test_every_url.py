"""Every URL, with each method, as each kind of person, against the table in areas/. Then axe-core."""

import pytest
from django.db import connection, transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from accounts.models import User
from hospitals.gate import Gate
from hospitals.models import Role
from patients.exchange.feeds.access import create_feed, issue_secret
from tests.access.accessibility import faults_by_page
from tests.access.table import EVERYBODY, FEED, METHODS, SIGNED_OUT
from tests.access.visiting import AREAS, Visitor, rows_of
from tests.fixtures.cast import add_person

# The gate is the same on both databases, so the second run only sends each query's allowed and refused form.
ON_POSTGRES = {"site_admin", "hospital_admin", "doctor", "outsider"}
KINDS = ON_POSTGRES if connection.vendor == "postgresql" else EVERYBODY
FULLEST_VIEW_FIRST = ["doctor", "site_admin", "hospital_admin", "independent", "viewer", "stranger"]
PAGES = {}  # Each area's HTML by URL name, which the test of access keeps for that of accessibility.


@pytest.fixture
def visitors(cast):
    cast.outside_admin = add_person("outside_admin", cast.other_hospital, Role.ADMIN)
    cast.suspended, cast.stranger = add_person("suspended", cast.hospital), None
    client = Client(raise_request_exception=False)
    visitors = {who: Visitor(client, getattr(cast, who)) for who in sorted(KINDS)}
    admin = Gate(cast.hospital_admin)
    secret = issue_secret(admin, create_feed(admin, cast.hospital, "Patient office").pk)
    visitors["feed"] = Visitor(client, None, {"Authorization": f"Bearer {secret}"})
    User.objects.filter(pk=cast.suspended.pk).update(is_active=False)
    return visitors


def is_turned_away(answer):
    return answer.status == 401 or answer.location.startswith(reverse("account_login") + "?next=")


def fault_in(answer, url, method, who):
    if who in getattr(url, method):
        is_invalid = answer.status == 400 and method != "get" and not url.data
        return (
            "should be let in"
            if is_turned_away(answer) or (answer.status >= 400 and not is_invalid)
            else None
        )
    if answer.wrote:
        return "should be refused, but something was saved"
    if answer.status == 405 and not getattr(url, method):
        return None
    is_refused = is_turned_away(answer) if who in SIGNED_OUT | FEED else answer.status == 404
    return None if is_refused else "should be refused"


def reader_of(url):
    return next((who for who in FULLEST_VIEW_FIRST if who in url.get), None)


def faults_of(url, visitors, pages):
    path = url.path
    for method in METHODS:
        for who, visitor in visitors.items():
            if who in FEED and "stranger" in getattr(url, method):
                continue
            answer = visitor.send(method, path, url.data)
            if method == "get" and who == reader_of(url) and "<main" in answer.text:
                pages[url.name] = answer.text
            if fault := fault_in(answer, url, method, who):
                yield f"{method.upper()} {path} as {who} {fault}: got {answer.status} {answer.location}"
            for text, readers in url.shows.items() if method == "get" else ():
                if (text in answer.text) != (who in readers):
                    yield f"GET {path} as {who} should {'show' if who in readers else 'hide'} {text!r}"
        # Site admins work across hospitals, so no row is foreign to them.
        for who in (
            (visitors.keys() & getattr(url, method)) - {"site_admin"}
            if url.foreign and method != "get"
            else ()
        ):
            if not visitors[who].send(method, path, url.data).wrote:
                yield f"{method.upper()} {path} as {who} saves nothing even with its own rows"
            for name, value in url.foreign.items():
                answer = visitors[who].send(method, path, url.data | {name: value})
                if answer.wrote or answer.status >= 500:
                    yield f"{method.upper()} {path} as {who} took a foreign {name}: got {answer.status}"


@pytest.mark.parametrize("area", AREAS)
def test_each_url_lets_in_exactly_those_that_the_table_names(area, cast, visitors, caplog):
    caplog.set_level("ERROR", "django.request")
    pages = PAGES[area] = {}
    faults = [fault for url in rows_of(area, cast) for fault in faults_of(url, visitors, pages)]
    assert not faults, "\n".join(faults)


def pages_of(area, cast, visitors):
    with transaction.atomic():
        urls = [url for url in rows_of(area, cast) if reader_of(url) in visitors and ":" not in url.name]
        answers = [(url.name, visitors[reader_of(url)].send("get", url.path, {}).text) for url in urls]
        transaction.set_rollback(True)
    return {name: html for name, html in answers if "<main" in html}


def test_axe_finds_nothing_serious_on_any_page_or_in_any_roles_frame(cast, visitors, browser):
    pages = [
        (name, html, "main")
        for area in AREAS
        for name, html in (PAGES[area] if area in PAGES else pages_of(area, cast, visitors)).items()
    ]
    assert len(pages) > 80
    for who in visitors.keys() & {*FULLEST_VIEW_FIRST, "nurse", "researcher"}:
        path = reverse("account_login" if who == "stranger" else "releases")
        pages.append((f"the frame of {who}", visitors[who].send("get", path, {}).text, "html"))
    spoilt = pages[0][1].replace("</main>", '<p class="text-light">Pale</p><input></main>')
    faults = faults_by_page(browser, [*pages, ("spoilt", spoilt, "main")])
    assert faults.pop("spoilt").keys() == {"color-contrast", "label"}
    assert not faults


def url_names(patterns, prefix=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            namespace = f"{pattern.namespace}:" if pattern.namespace else ""
            yield from url_names(pattern.url_patterns, prefix + namespace)
        else:
            yield prefix + (pattern.name or f"unnamed {pattern.pattern}")


def test_every_url_is_in_the_table(cast, visitors):
    listed = set()
    for area in AREAS:
        with transaction.atomic():
            listed |= {url.name for url in rows_of(area, cast)}
            transaction.set_rollback(True)
    names = list(url_names(get_resolver().url_patterns))
    assert len(names) == len(set(names)), "Two URLs share a name, so one would escape the table"
    assert sorted(set(names) - listed) == []
