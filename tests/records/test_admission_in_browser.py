from datetime import date, timedelta

from playwright.sync_api import expect

from patients.models import Patient
from patients.records.read import read_record
from tests.fixtures.browser import assert_accessible
from tests.fixtures.records import add_patient

expect.set_options(timeout=60_000)


def save(page):
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")


def test_a_stemi_across_midnight_is_entered_from_call_to_discharge_by_keyboard(new_page, cast):
    page = new_page(cast.doctor)
    page.set_viewport_size({"width": 1366, "height": 768})
    keys = page.keyboard
    page.goto("/patients/new/")
    keys.type("Odile\nVarnek\n")
    for _ in range(10):
        if not page.evaluate("document.activeElement.name === 'admit'"):
            keys.press("Tab")
    with page.expect_navigation():
        keys.press("Enter")

    keys.type("s\na\nA-17\n")  # STEMI, by ambulance, and the admission number.
    keys.type("20 Nov 2025 2310\n~2130\n2231\n2242\n2248\n")
    keys.type("II,\n108\n150/95\n1.5\nnyy")
    keys.type("c\nnynn")
    expect(page.locator("[data-row='v.call_at']")).to_contain_text("22:31 · 39 min before")
    assert page.evaluate("document.documentElement.scrollHeight") <= 768
    assert_accessible(page)
    save(page)

    keys.type("p\n2352\n0005\nr\nlad\n3\n")
    expect(page.locator("[data-row='v.wire_at']")).to_contain_text("Next day, Fri 21 Nov, 00:05")
    expect(page.get_by_label("Thrombolysis started")).to_be_hidden()
    assert_accessible(page)
    save(page)

    keys.type("52@2320@4810@0535\n2950\n+2 0600\n")
    expect(page.locator("[data-key=hs_troponin_t]")).to_have_count(4)  # Three results, and one blank row.
    keys.type("/lvef\n32\n3.9 mmol/L\n/potassium\n3.9\n0535\n/aspirin within\nyyyy")
    keys.type("/stress test before\nn/heart failure after\nn")
    expect(page.locator("[data-row='v.hs_troponin_t~2']")).to_contain_text("Fri 21 Nov, 05:35")
    assert_accessible(page)
    save(page)

    keys.type("24 Nov 1400\nh\nyyt\nyh\ncydnyyyyy")
    assert_accessible(page)
    save(page)

    expect(page.locator(".delays")).to_contain_text("Door to wire55 min")
    expect(page.locator(".lacks")).to_have_count(0)
    assert_accessible(page)
    (stay,) = read_record(Patient.objects.get().pk).admissions
    assert (stay.number, stay.minutes("call_at", "wire_at"), stay.is_open) == ("A-17", 94, False)
    assert [stay.on_arrival(key).text for key in ("sbp", "dbp", "killip_class")] == ["150", "95", "2"]
    assert [(str(each.when), each.time, each.text) for each in stay.results("hs_troponin_t")] == [
        ("20 Nov 2025", "23:20", "52"),
        ("21 Nov 2025", "05:35", "4810"),
        ("22 Nov 2025", "06:00", "2950"),
    ]
    assert (stay.last("potassium").time, stay.answer("stress_test")) == ("05:35", "no")
    medicines = ("p2y12_agent", "beta_blocker_at_discharge", "aldosterone_antagonist_at_discharge")
    assert [stay.answer(key) for key in medicines] == ["ticagrelor", "contraindicated", "declined"]

    overview = page.url
    for path in ("stages/30-days/", "move/", "../../"):
        page.goto(overview + path)
        assert_accessible(page)


def test_an_open_transfer_with_a_refused_time_is_accessible_and_keeps_what_was_typed(new_page, cast):
    patient = add_patient(cast.hospital, family_name="Varnek", sex="female", birth_date="1951-03-14")
    page = new_page(cast.doctor)
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(f"/patients/{patient.pk}/admissions/new/")
    page.keyboard.type("s\nf\nFenwick General\n\nyesterday 1410\ntoday\n1050\n?\n1120\n1140\n1300\n")
    save(page)
    expect(page.locator("[data-row='v.onset_at']")).to_contain_text("cannot be before the onset")
    expect(page.get_by_label("Referring hospital")).to_have_value("Fenwick General")
    assert_accessible(page)
    page.get_by_label("Onset of symptoms").fill("0930")
    with page.expect_navigation():
        page.get_by_role("button", name="Discharge", exact=True).click()
    page.get_by_label("Discharged", exact=True).select_option("died")
    expect(page.get_by_text("Statin at discharge")).to_be_hidden()
    page.get_by_label("Discharged", exact=True).select_option("")
    with page.expect_navigation():
        page.get_by_role("button", name="Overview").click()
    expect(page.locator(".delays")).to_contain_text("Door in to door out80 min")
    page.goto(patient.get_absolute_url())
    expect(page.get_by_role("link", name="Open the admission")).to_be_visible()
    assert_accessible(page)


def test_a_death_at_follow_up_does_not_take_the_day_of_the_contact(new_page, cast):
    arrived = date.today() - timedelta(days=40)
    patient = add_patient(cast.hospital, visits={str(arrived): {"heart_attack": "stemi"}})
    (stay,) = read_record(patient.pk).admissions
    page = new_page(cast.doctor)
    page.goto(f"/patients/{patient.pk}/admissions/{stay.key}/stages/30-days/")
    day = page.locator("#date")
    expect(day).not_to_have_value("")
    offered = day.input_value()
    page.select_option("#status", "died")
    expect(day).to_have_value("")
    page.select_option("#status", "alive")
    expect(day).to_have_value(offered)
