"""Each role's menu, the search box and the manual."""

import re

import pytest
from django.contrib.staticfiles import finders
from playwright.sync_api import expect

from config.navigation import SECTIONS, sections_of
from core.manual import chapters
from hospitals.gate import Gate
from hospitals.models import AuditEvent, Membership, Role
from hospitals.tickets import report_problem
from reports.models import Release
from tests.fixtures.browser import assert_accessible
from tests.fixtures.cast import add_person
from tests.fixtures.records import add_patient

DOCTORS = "Today, Patients, Risks, Analyses, Dashboard, Audit of care, Data"
MENUS = {
    "site_admin": "Queue, People, Analyses, Dashboard, Audit of care, Audit trail, Status",
    "hospital_admin": "Staff, Dashboard, Audit of care, Data, Audit trail",
    "doctor": DOCTORS,
    "independent": DOCTORS,
    "nurse": "Today, Patients, Dashboard, Audit of care, Data",
    "researcher": "Analyses, Dashboard, Audit of care, Export",
    "viewer": "Published figures, Hospitals",
    "everything": f"Queue, {DOCTORS}",
}


def test_a_menu_holds_daily_work_and_each_other_page_of_its_role_stands_in_one_place(cast):
    cast.everything = add_person("everything", cast.hospital, is_site_admin=True)
    Membership.objects.create(user=cast.everything, hospital=cast.hospital, role=Role.ADMIN)
    for who, menu in MENUS.items():
        gate = Gate(getattr(cast, who))
        sections = sections_of(gate)
        assert ", ".join(each.label for each in sections if each.place == "work") == menu
        own = {page.url for each in SECTIONS for page in each.pages if page.is_for(gate)}
        assert {page.url for each in sections for page in each.pages} == own, who
        tabs = [tab.url for each in sections for tab in each.tabs]
        assert len(tabs) == len(set(tabs)), who


def test_a_site_admin_who_is_a_doctor_lands_on_the_queue_only_while_something_waits(cast, client_of):
    both = client_of(add_person("both", cast.hospital, is_site_admin=True))
    assert both.get("/").url == "/today/"
    assert client_of(cast.site_admin).get("/").url == "/queue/"
    report_problem(Gate(cast.doctor), "A variable", "Could we have apolipoprotein B?")
    assert both.get("/").url == "/queue/"


@pytest.fixture
def found(client_of):
    def addresses(user, text):
        answer = client_of(user).post("/search/", {"find": text})  # As a browser without scripts does.
        return re.findall(r'class="found" href="([^"?]+)', answer.text.split("<main")[1])

    return addresses


def test_a_page_is_found_by_its_name_or_a_synonym_and_only_by_those_who_may_open_it(cast, found):
    firsts = {
        "units": "/units/",
        "API": "/api/v1/docs/",
        "sex": "/reports/gender/",
        "gender": "/reports/gender/",
        "survival": "/analyses/new/survival/",
        "new admission": "/patients/new/",
        "door-to-balloon": "/care/delays/",
        "change my passw": "/accounts/password/change/",
    }
    add_patient(cast.hospital, family_name="Sexton")
    assert {text: found(cast.doctor, text)[0] for text in firsts} == firsts
    assert "/analyses/new/survival/" not in found(cast.nurse, "survival")
    assert "/units/" not in found(cast.researcher, "units")
    release = Release.objects.create(title="Spring", state="published")
    assert found(cast.viewer, "sex")[0] == f"/releases/{release.pk}/gender/"
    topic = next(iter(chapters().values())).topics[1]
    assert topic.url in found(cast.viewer, topic.title)


def test_patients_are_found_in_each_of_the_users_hospitals_and_the_trail_omits_the_text(cast, found):
    own, second, foreign = (
        add_patient(hospital, family_name="Varnek").get_absolute_url()
        for hospital in (cast.hospital, cast.other_hospital, cast.practice)
    )
    Membership.objects.create(user=cast.doctor, hospital=cast.other_hospital, role=Role.NURSE)
    assert found(cast.doctor, "varn") == [own, second]
    searches = AuditEvent.objects.filter(action="patients.searched")
    assert sorted(searches.values_list("hospital_id", "details")) == [
        (hospital.pk, {"shown": 1}) for hospital in (cast.hospital, cast.other_hospital)
    ]
    assert found(cast.independent, "varneck") == [foreign]
    for user in (cast.site_admin, cast.hospital_admin, cast.researcher, cast.viewer):
        assert found(user, "varnek") == ["/manual/"]
    for text in ("\0", "%", "<qz>", "9" * 5000):
        assert found(cast.nurse, text) in ([], ["/patients/new/", "/manual/"])


def test_the_manuals_links_and_pictures_lead_somewhere():
    pages = {chapter.topics[0].url: chapter.html for chapter in chapters().values()}
    for url, html in pages.items():
        for path, anchor in re.findall(r'href="(?!http)([^"#]*)#?([^"]*)"', html):
            assert not anchor or f'id="{anchor}"' in pages[path or url], (url, path, anchor)
            assert not path or path in pages, (url, path)
        for picture in re.findall(r'src="/static/([^"]+)', html):
            assert finders.find(picture), picture


def test_the_search_box_works_by_keyboard_and_keeps_its_text_out_of_addresses(cast, new_page):
    add_patient(cast.hospital, family_name="Varnek", given_name="Ada")
    bo = add_patient(cast.hospital, family_name="Varnek", given_name="Bo", record_number="2")
    page, addresses = new_page(cast.nurse), []
    page.on("request", lambda request: addresses.append(request.url))
    options, keys = page.get_by_role("listbox").get_by_role("option"), page.keyboard
    assert page.evaluate("document.fonts.load('1em Inter').then((faces) => faces.length)") == 1

    keys.press("/")
    keys.type("varnek\n")  # Enter, before the two are seen, opens neither.
    expect(options).to_have_count(2)
    assert_accessible(page, "html")
    keys.press("Escape")
    expect(options).to_have_count(0)

    keys.press("Control+k")
    keys.type("varnek")
    expect(options).to_have_count(2)
    keys.press("ArrowDown")
    with page.expect_navigation(url=f"**{bo.get_absolute_url()}"):
        keys.press("Enter")
    keys.press("Control+k")
    with page.expect_navigation(url="**/units/"):
        keys.type("units\n")
    assert not [address for address in addresses if "varnek" in address.lower()]

    page.set_viewport_size({"width": 375, "height": 700})
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("button", name="Nurse").click()
    with page.expect_navigation(url="**/jobs/"):
        page.get_by_role("link", name="Jobs").click()
