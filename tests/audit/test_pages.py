import html
import re
from datetime import timedelta

import pandas as pd
import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from hospitals.gate import Gate
from hospitals.models import AuditEvent
from patients.catalogue.current import current_catalogue
from patients.models import Batch, Patient, Revision
from patients.records.merge import merge_patients, undo_merge
from patients.records.read import read_record
from patients.warehouse.erase import erase_patient
from tests.audit import in_pandas
from tests.audit.admissions import admit, admit_each, generate
from tests.fixtures.records import add_patient
from tests.records.ward import Ward

PCI = {"heart_attack": "stemi", "reperfusion": "primary_pci", "arrival_route": "self"}
LATE = PCI | {"arrived_at": "2025-05-01 10:00", "wire_at": "2025-05-01 11:35"}


def charts_of(answer):
    return {chart.title: chart for chart in [*answer.context["charts"], *answer.context.get("tables", [])]}


def admission_url(patient):
    return f"/patients/{patient.pk}/admissions/{read_record(patient.pk).admissions[0].key}/"


def reasons_counted(client):
    answer = client.get("/care/indicators/door_to_wire_60/")
    table = charts_of(answer).get("Why it was missed")
    return dict(table.rows) if table else {}


def test_every_linked_count_leads_to_that_many_cases(cast, client_of):
    admit(cast.hospital, generate(150))
    client, followed = client_of(cast.doctor), 0
    pages = ["indicators/door_to_wire_60/", "indicators/composite_all_or_none/", "delays/", "deaths/", ""]
    for page in pages:
        answer = client.get(f"/care/{page}?from=2025-07-01&until=2025-12-15&sex=female&by=quarter")
        links = re.findall(r'<a href="(/care/cases/[^"]+)">(\d+)<', answer.text)
        if "indicators" in page:
            links = links[::4]
            tables = answer.context["tables"]
            links += [(table.links[0], table.rows[0][1]) for table in tables]
        for url, count in links[:12]:
            assert client.get(html.unescape(url)).context["page"].paginator.count == int(count), url
            followed += 1
    assert followed > 40
    assert AuditEvent.objects.filter(action="patients.searched", actor=cast.doctor).count() == followed


def test_each_delay_has_the_median_and_quartiles_of_pandas_in_every_group(cast, client_of):
    made = admit(cast.hospital, generate(400))
    made = made[in_pandas.states(made).door_to_wire_60 != "excluded"].dropna(subset="arrival_route")
    made = made[(made.heart_attack == "stemi") & (made.reperfusion == "primary_pci")]
    minutes = (made.wire_at - made.arrived_at).dt.total_seconds() / 60
    hour = made.arrived_at.dt.tz_convert("Europe/London").dt.hour
    groups = {
        "hours": hour.between(8, 19).map({True: "day", False: "night"}).where(hour.notna(), "unknown"),
        "route": made.arrival_route,
        "sex": made.sex,
        "age": pd.cut(made.age, [0, 64, 79, 200], labels=["under-65", "65-79", "from-80"]).astype(str),
    }
    delays = client_of(cast.hospital_admin).get("/api/v1/care-audit/delays/").json()
    found = next(delay for delay in delays if delay["key"] == "door_to_wire")["groups"]
    assert len(found) == sum(codes.nunique() for codes in groups.values())
    for group in found:
        own = minutes[groups[group["grouping"]] == group["group"]]
        assert (group["timed"], group["untimed"]) == (own.count(), own.isna().sum())
        if own.count():
            centiles = [*group["median"].values(), group["ninetieth"]]
            assert centiles == pytest.approx(own.quantile([0.5, 0.25, 0.75, 0.9]).tolist(), abs=0.05)


def test_a_period_that_is_not_over_or_is_cut_short_says_so(cast, client_of):
    today = timezone.localdate()
    admit_each(cast.hospital, PCI, day=today.isoformat())
    admit_each(cast.hospital, LATE, start=1)
    client = client_of(cast.hospital_admin)
    assert "This period is not over" in client.get(f"/care/?period={today.year}").text
    assert "not over" not in client.get(f"/care/?until={today - timedelta(days=1)}").text
    trend = client.get("/care/indicators/door_to_wire_60/?from=2025-04-15&by=quarter").context["charts"][0]
    labels = [row[0] for row in trend.rows]
    assert labels[:2] == ["Q2 2025 (part)", "Q3 2025"] and labels[-1].endswith(f"{today.year} (so far)")


def test_a_reason_is_counted_changed_and_taken_away_and_never_moves_the_rate(cast, client_of):
    admit_each(cast.hospital, LATE, LATE)
    client, url = client_of(cast.doctor), admission_url(Patient.objects.first())
    assert "took 95 min" in client.get(f"{url}indicators/").text
    client.post(f"{url}indicators/door_to_wire_90/reason/", {"reason": "transport"})
    for reason, counted in [
        ("lab_busy", {"Catheter lab was in use or closed": 1, "No reason given": 1}),
        ("overlooked", {"Overlooked": 1, "No reason given": 1}),
        ("", {"No reason given": 2}),
    ]:
        back = {"reason": reason, "next": "//elsewhere.example/"}
        assert client.post(f"{url}indicators/door_to_wire_60/reason/", back).url == url
        assert reasons_counted(client) == counted
    other = client.get("/api/v1/care-audit/door_to_wire_90/").json()
    assert (other["missed"], other["reasons"]) == (2, {"transport": 1, "none": 1})


@pytest.mark.parametrize(
    ("indicator", "reason", "refusal"),
    [("door_to_needle_30", "other", "counts as excluded"), ("door_to_wire_60", "weather", "is one of")],
)
def test_only_a_missed_case_takes_a_reason_and_only_a_listed_one(cast, client_of, indicator, reason, refusal):
    admit_each(cast.hospital, LATE)
    url = f"{admission_url(Patient.objects.get())}indicators/{indicator}/reason/"
    assert refusal in client_of(cast.doctor).post(url, {"reason": reason}, follow=True).text
    in_place = client_of(cast.doctor).post(url, {"reason": reason}, headers={"HX-Request": "true"}).text
    assert refusal in in_place and "Saved" not in in_place
    assert not Revision.objects.filter(variable="missed_care_reason").exists()


def test_a_reason_follows_a_merge_its_undoing_and_an_erasure(cast, client_of):
    admit_each(cast.hospital, LATE)
    client, gate, admitted = client_of(cast.doctor), Gate(cast.doctor), Patient.objects.get()
    for indicator, reason in {"door_to_wire_60": "overlooked", "door_to_wire_90": "other"}.items():
        client.post(f"{admission_url(admitted)}indicators/{indicator}/reason/", {"reason": reason})
    kept = add_patient(cast.hospital, "kept", sex="male")
    merge_patients(gate, kept.pk, admitted.pk)
    (case,) = client.get("/care/cases/?indicator=door_to_wire_60").context["page"]
    assert (case.patient, case.reason) == (kept, "overlooked")
    undo_merge(gate, Batch.objects.get(kind="merge"))
    (case,) = client.get("/care/cases/?indicator=door_to_wire_60").context["page"]
    assert (case.patient, case.reason) == (admitted, "overlooked")
    erase_patient(gate, admitted.pk)
    assert reasons_counted(client) == {}
    assert not Revision.objects.filter(variable="missed_care_reason").exists()


@pytest.mark.parametrize("diagnosis", ["stemi", "nstemi"])
def test_once_the_tabs_count_nothing_the_audit_can_judge_everything(cast, client_of, diagnosis):
    """Each round answers just what the admission's page asks for, until it asks for nothing."""
    client, catalogue = client_of(cast.doctor), current_catalogue()
    ward = Ward(client, add_patient(cast.hospital, birth_date="1951-03-14", sex="female"))
    ward.save("new", heart_attack=diagnosis, arrived_at="2025-05-01 10:00", diabetes="yes")
    clocks = {"onset": "09:00", "call": "09:10", "first_contact": "09:20", "ecg": "09:30"}
    clocks |= {"angiography": "10:30", "wire": "10:40", "discharged": "18:00"}
    answers = {f"{key}_at": f"2025-05-01 {clock}" for key, clock in clocks.items()}
    answers |= {"heart_rate": "80", "sbp": "130 mmHg", "creatinine": "1 mg/dL", "ldl": "120 mg/dL"}
    answers |= {"lvef": "35 %", "hs_troponin_t": "90 ng/L"}

    def answer(key):
        levels = catalogue[key].levels
        return answers.get(key) or ("yes" if "yes" in levels else next(iter(levels)))

    assert client.get(f"{ward.path()}indicators/").context["unknown"]
    while cards := [card for card in client.get(ward.path()).context["overview"].cards if card.missing]:
        keys = [key for key, _ in cards[0].missing]
        assert not (diagnosis == "stemi" and "st_deviation" in keys)
        timed = {"v.hs_troponin_t.time": "1020"} if "hs_troponin_t" in keys else {}
        ward.save(cards[0].key, timed, **{key: answer(key) for key in keys})
    panel = client.get(f"{ward.path()}indicators/").context
    assert panel["unknown"] == [] and 0 < panel["risk"] < 1


def test_empty_pages_and_bad_addresses_say_what_is_wrong(cast, client_of):
    client = client_of(cast.doctor)
    for page in ("", "delays/", "deaths/", "cases/", "indicators/composite_opportunity/"):
        assert "No admissions yet" in client.get(f"/care/{page}").text
    admit_each(cast.hospital, LATE)
    assert "No admission matches" in client.get("/care/deaths/?period=2019").text
    assert "no active model of death within 30 days" in client.get("/care/deaths/").text
    assert client.get("/care/delays/?by=week").status_code == 400
    for query in ("indicator=x", "delay=door_to_wire&state=met", "indicator=door_to_wire_60&reason='"):
        assert client.get(f"/care/cases/?{query}").status_code == 404


def test_the_headline_counts_every_death_also_of_those_with_no_risk(cast, client_of):
    died = {"heart_attack": "stemi", "discharge_status": "died"}
    scored = {"killip_class": "2", "sbp": "98 mmHg", "heart_rate": "108", "creatinine": "1.5 mg/dL"}
    scored |= {"cardiac_arrest": "no", "st_deviation": "yes", "marker_raised": "yes"}

    def headline():
        text = " ".join(strip_tags(client_of(cast.doctor).get("/care/").text).split())
        return text.rpartition("Deaths in hospital ")[2]

    admit_each(cast.hospital, died, died)
    assert headline().startswith("2 No admission has a GRACE risk")
    admit_each(cast.hospital, died | scored, start=2)
    assert re.match(
        r"3 1 in patients with a GRACE risk \(0\.\d expected\), and 2 in patients without", headline()
    )


def test_a_list_of_cases_is_searched_within_its_own_state_and_hospital(cast, client_of):
    admit_each(cast.hospital, LATE, LATE, LATE | {"wire_at": "2025-05-01 10:30"}, start=701)
    admit_each(cast.other_hospital, LATE, start=701)
    client = client_of(cast.doctor)

    def found(text):
        page = client.get("/care/cases/", {"indicator": "door_to_wire_60", "q": text}).context["page"]
        assert page.paginator.count == len(page)
        return [case.patient.record_number for case in page]

    assert found("varn") == found("1 Jan 1960") == found(" ") == ["701", "702"]
    assert found("701") == ["701"]
    assert found("703") == found("') OR true --") == found("\x00") == []


def test_reasons_chosen_in_several_rows_are_all_saved_and_a_search_stays_out_of_the_address(
    cast, client_of, new_page
):
    admit_each(cast.hospital, LATE, LATE, start=701)
    page = new_page(cast.doctor)
    page.goto("/care/cases/?indicator=door_to_wire_60")
    for row, reason in zip(page.locator(".care-reason").all(), ("lab_busy", "overlooked"), strict=True):
        row.locator("select").select_option(reason)
        row.get_by_text("Saved").wait_for()
    assert reasons_counted(client_of(cast.doctor)) == {
        "Catheter lab was in use or closed": 1,
        "Overlooked": 1,
    }
    page.route("**/reason/", lambda route: route.abort())
    row.locator("select").select_option("other")
    page.wait_for_selector("#request-failed:visible")
    assert row.locator("output").inner_text() == ""
    page.fill("[name=q]", "702")
    page.wait_for_selector("#results :text-is('701')", state="detached")
    assert page.input_value("[name=reason]") == "overlooked"
    assert page.url.endswith("?indicator=door_to_wire_60")
