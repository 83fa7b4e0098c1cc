from playwright.sync_api import expect

from patients.models import Patient
from patients.records.read import read_record
from tests.fixtures.browser import assert_accessible
from tests.fixtures.records import add_patient

expect.set_options(timeout=60_000)


def test_a_patient_and_a_visit_are_entered_by_keyboard_in_two_page_loads(new_page, cast):
    page = new_page(cast.doctor)
    page.goto("/patients/")
    keys, loads = page.keyboard, []
    page.on("load", lambda: loads.append(page.url))
    keys.type("odile varnek 1954-02-21")
    with page.expect_navigation():
        keys.press("Enter")
    # Names and birth date come from the search. Enter moves on, and "/" jumps.
    keys.type("\n\nf\nR-17\n")
    keys.type("/smok\nc\nyy/cigarettes\n20\n/alcohol\nn/physically\nn")
    keys.type("/systolic\n148/92\n71\n")
    keys.type("/height\n165\n81,7\n")
    keys.type("/total chol\n6,2 mmol/L\n")
    keys.type("/creatinine\n1.0\n/ldl\n3.1\n")
    expect(page.locator("[data-row='v.sbp']")).to_contain_text("high")
    expect(page.locator("[data-row='v.bmi']")).to_contain_text("Worked out: 30.0")
    expect(page.locator("[data-row='v.egfr']")).to_contain_text("Worked out")
    expect(page.locator("[data-row='v.ldl']")).to_contain_text("Did you mean 3.1 mmol/L?")
    keys.type("/ldl\n3.1 mmol/L\n/troponin t\n<5@08:30@840\n11:30\n/wbc\n7.5 10^9/L")
    with page.expect_navigation():
        keys.press("Control+Enter")

    assert len(loads) == 2
    assert not [url for url in loads if "varnek" in url.lower() or "1954" in url]
    patient = Patient.objects.get()
    assert (patient.name, patient.sex, patient.record_number) == ("Odile Varnek", "female", "R-17")
    (visit,) = read_record(patient.pk).encounters
    expected = (
        "smoking=current cigarettes_per_day=20 alcohol=no physically_active=no hypertension=yes diabetes=yes "
        "sbp=148 dbp=92 heart_rate=71 height=165 weight=81.7 total_cholesterol=6.2 ldl=3.1 creatinine=1.0 "
        "hs_troponin_t=<5 hs_troponin_t=840 wbc=7.5"
    )
    assert {f"{e.variable}={e.comparator}{e.text}" for e in visit.values} == set(expected.split())
    assert visit.last("wbc").unit == "10^9/L"


def test_an_impossible_or_ambiguous_date_is_kept_and_erases_nothing(new_page, cast):
    patient = add_patient(cast.hospital, family_name="Varnek", birth_date="1954-02-11")
    page = new_page(cast.doctor)
    page.goto(f"/patients/{patient.pk}/details/")
    born = page.get_by_label("Birth date")
    born.fill("30 February 1954")
    born.press("Enter")
    expect(page.get_by_text("There is no such day as 30 February 1954.")).to_be_visible()
    expect(born).to_have_value("30 February 1954")
    assert str(read_record(patient.pk).birth) == "11 Feb 1954"

    born.fill("03/04/1954")
    born.press("Tab")
    page.keyboard.press("Enter")
    expect(born).to_have_value("3 Apr 1954")
    with page.expect_navigation():
        born.press("Enter")
    assert str(read_record(patient.pk).birth) == "3 Apr 1954"


def test_back_and_save_again_saves_nothing_more(new_page, cast):
    page = new_page(cast.doctor)

    def save_twice(path, typed):
        page.goto(path)
        for name, text in typed.items():
            page.fill(f"[name='{name}']", text)
        with page.expect_navigation():
            page.click("[data-save]")
        page.go_back()
        with page.expect_navigation():
            page.click("[data-save]")

    save_twice("/patients/new/", {"family_name": "Varnek"})
    patient = Patient.objects.get()
    save_twice(f"/patients/{patient.pk}/visits/new/", {"date": "3 May 2021", "v.sbp": "150/95"})
    (visit,) = read_record(patient.pk).encounters
    assert (str(visit.when), visit.answer("sbp"), visit.answer("dbp")) == ("3 May 2021", "150", "95")


def test_every_page_is_accessible_and_fits_a_phone(new_page, cast):
    cast.doctor.is_site_admin = True
    cast.doctor.save()
    visits = {"2020-01-01": {"sbp": "300 mmHg", "diabetes": "yes"}, "2021-01-01": {"heart_attack": "stemi"}}
    who = {"family_name": "Varnek", "birth_date": "1954-02-11"}
    patient = add_patient(cast.hospital, "1", visits, given_name="Odile", **who)
    twin = add_patient(cast.hospital, "2", given_name="Odille", **who)
    page = new_page(cast.doctor)
    own = ["", "print/", "history/", "details/", "outcomes/", "erase/", "merge/", f"merge/{twin.pk}/"]
    others = ["patients/", "follow-up/", "quality/", "quality/outliers/", "quality/duplicates/", "units/"]
    for path in [
        *(f"patients/{patient.pk}/{path}" for path in own),
        *others,
        "forms/",
        "forms/new-variable/",
        "catalogue/?q=lipid",
        "catalogue/variables/ldl/",
    ]:
        assert page.goto(f"/{path}").ok
        assert_accessible(page)

    page.goto("/patients/new/")
    page.fill("[name=family_name]", "Varnek")
    page.fill("[name=birth_date]", "1954-02-11")
    page.fill("[name='v.sbp']", "300")
    expect(page.locator("#similar")).to_contain_text("Odille Varnek")
    expect(page.get_by_label("It is right as typed")).to_be_visible()
    assert_accessible(page)
