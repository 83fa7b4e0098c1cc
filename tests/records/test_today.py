"""Today's lists, on the page and in the API."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hospitals.gate import Gate
from hospitals.models import AuditEvent
from patients.models import FormLayout, Patient, Reminder
from patients.records.dates import date_of, today_in
from patients.records.entries import FOLLOW_UP_CONTACT, VISIT, Entry
from patients.records.save import register_patient, save_record
from patients.records.stages import NEEDED
from patients.search import today as today_module
from patients.search.today import TITLES, Today
from tests.fixtures.records import add_patients, entries, when
from tests.warehouse.stays import stay

MEDICINES = [f"{m}_at_discharge" for m in ("aspirin", "p2y12", "statin", "beta_blocker", "ace_inhibitor_arb")]


def ago(days):
    return date_of(today_in("UTC") - days).isoformat()


def admitted(days, left=None, **values):
    if left is not None:
        values = {"discharged_at": f"{ago(left)} 00:00", "discharge_status": "home"} | values
    return stay(ago(days), **{"heart_attack": "stemi"} | values)


def import_stays(hospital, **stays):
    add_patients(hospital, {name: [*entries(family_name=name), *each] for name, each in stays.items()})


def listed(client):
    answer = client.get("/api/v1/today/").json()
    return {
        kind: [line["name"] for line in answer[kind]["results"]] for kind in TITLES if answer[kind]["count"]
    }


@pytest.fixture
def client(cast, client_of):
    return client_of(cast.nurse)


def test_doctors_and_nurses_land_on_today_and_an_empty_hospital_is_told_how_to_begin(cast, client_of):
    for person in (cast.doctor, cast.nurse):
        page = client_of(person).get("/", follow=True)
        assert page.redirect_chain == [("/today/", 302)]
        assert "Begin with your first patient" in page.text


def test_each_admission_is_on_the_lists_that_it_belongs_to(cast, client):
    import_stays(
        cast.hospital,
        Ward=admitted(2),
        Home=admitted(9, 5),
        Treated=admitted(9, 6, **dict.fromkeys(MEDICINES, "contraindicated")),
        Died=admitted(31, 7, discharge_status="died"),
        Other=admitted(31, 8, heart_attack="no"),
        Month=admitted(40, 35),
        Year=admitted(365, 360),
    )
    assert listed(client) == {
        "in_hospital": ["Ward"],
        "medicines": ["Home"],
        "incomplete": ["Home", "Treated", "Died"],
        "follow_up": ["Month", "Year"],
    }
    due = client.get("/api/v1/today/follow_up/").json()["results"]
    assert [(line["follow_up"], line["days_overdue"]) for line in due] == [("30-days", 10), ("1-year", 0)]
    assert AuditEvent.objects.filter(action="today.viewed", actor=cast.nurse).count() == 2


def test_lines_come_and_go_with_the_days_though_nothing_is_saved(cast, client, monkeypatch):
    import_stays(cast.hospital, Home=admitted(3, 0))
    start, found = today_in("UTC"), {}
    for days in (26, 27, 30, 31, 87, 88, 361, 362):
        monkeypatch.setattr(today_module, "today_in", lambda zone, day=start + days: day)
        found[days] = set(listed(client)) - {"incomplete"}
    both, due = {"medicines", "follow_up"}, {"follow_up"}
    assert found == {26: {"medicines"}, 27: both, 30: both, 31: due, 87: due, 88: set(), 361: set(), 362: due}


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_the_day_is_the_hospitals_own(cast, client, zone):
    cast.hospital.time_zone = zone
    cast.hospital.save()
    assert client.get("/api/v1/today/").json()["date"] == datetime.now(ZoneInfo(zone)).date().isoformat()


def test_imported_admissions_that_were_never_closed_do_not_fill_the_page(cast, client):
    import_stays(cast.hospital, **{f"Old{days}": admitted(days) for days in (46, 80, 370, 2000)})
    assert listed(client) == {}
    page = client.get("/today/").text
    assert "Nothing is waiting" in page
    assert not [title for title in TITLES.values() if title in page]
    result = [("hs_troponin_t", "50 ng/L", ago(3), "08:00")]
    import_stays(cast.hospital, Quiet=admitted(15), Tested=admitted(20, results=result))
    register_patient(
        Gate(cast.doctor), cast.hospital, [*entries(record_number="1", family_name="Typed"), *admitted(40)]
    )
    assert listed(client) == {"in_hospital": ["Tested", "Typed"], "incomplete": ["Quiet"]}


def test_a_line_in_hospital_says_what_a_ward_round_asks(cast, client):
    arrived = datetime.now(ZoneInfo("Europe/London")) - timedelta(hours=30, minutes=10)
    values = {"arrived_at": arrived.isoformat(timespec="minutes"), "killip_class": "3", "lvef": "30 %"}
    import_stays(cast.hospital, Ward=stay(arrived.date().isoformat(), heart_attack="nstemi", **values))
    page = client.get("/today/").text
    assert [text for text in ("30 h in, no angiography", "Killip III", "LVEF 30") if text not in page] == []


def test_every_link_leads_to_its_field(cast, client):
    import_stays(cast.hospital, Ward=admitted(2), Home=admitted(9, 5))
    lists = client.get("/api/v1/today/").json()
    urls = {need["url"] for kind in TITLES for line in lists[kind]["results"] for need in line["missing"]}
    forms = {path: client.get(path).text for path in {url.partition("#")[0] for url in urls}}
    assert [
        url for url in urls for path, field in [url.split("#")] if f'id="{field}"' not in forms[path]
    ] == []
    on_page = set(re.findall(r'href="([^"]+#v\.[^"]+)"', client.get("/today/").text))
    assert {need["url"] for need in lists["medicines"]["results"][0]["missing"]} < on_page <= urls


def test_an_answer_a_contact_or_a_deletion_takes_the_line_away(cast, client):
    import_stays(cast.hospital, Home=admitted(31, 5))
    gate, patient = Gate(cast.nurse), Patient.objects.get()
    assert set(listed(client)) == {"medicines", "incomplete", "follow_up"}
    answers = admitted(31, **dict.fromkeys(MEDICINES, "declined"))[2:]
    save_record(
        gate, patient, [answer._replace(encounter=Reminder.objects.first().encounter) for answer in answers]
    )
    assert set(listed(client)) == {"incomplete", "follow_up"}
    save_record(gate, patient, [Entry(VISIT, *when(ago(0)), FOLLOW_UP_CONTACT, encounter="call")])
    assert set(listed(client)) == {"incomplete"}
    save_record(gate, patient, [Entry("deleted", text="yes")])
    assert listed(client) == {}


def test_a_value_that_the_hospital_took_off_its_forms_is_not_asked_for(cast, client):
    import_stays(cast.hospital, Home=admitted(9, 5))
    hidden = [key for key in NEEDED["discharge"] if not key.startswith("discharge")]
    FormLayout.objects.create(hospital=cast.hospital, occasion="discharge", hidden=hidden)
    assert listed(client) == {"incomplete": ["Home"]}


def test_the_queries_do_not_grow_with_the_patients(cast, client):
    def queries(count):
        days = {"a": (2, None), "b": (9, 5), "c": (40, 35), "d": (900, 890)}
        stays = {key: admitted(*each) for key, each in days.items()}
        import_stays(
            cast.hospital, **{f"{key}{count}-{n}": stays[key] for key in stays for n in range(count)}
        )
        client.get("/today/")
        with CaptureQueriesContext(connection) as made:
            assert "Follow-up due" in client.get("/today/").text
        return len(made)

    assert queries(1) == queries(35) <= 24
    assert "Show all 36" in client.get("/today/").text
    assert client.get("/today/medicines/?page=2").text.count("today-name") == 11
    if connection.vendor == "sqlite":
        plan = Today(Gate(cast.nurse), cast.hospital).reminders("incomplete").explain()
        assert "reminder_not_lapsed" in plan
        assert "SCAN" not in plan
