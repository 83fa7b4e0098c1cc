from tests.fixtures.browser import assert_accessible

from .registry import add_smoker, fill


def test_a_doctor_trains_activates_and_reads_a_risk(cast, run_jobs, new_page):
    fill(cast.hospital, 200)
    visits = {"2018-06-01": {"sbp": "150 mmHg"}, "2020-06-01": {"sbp": "190 mmHg", "smoking": "current"}}
    patient = add_smoker(cast.hospital, visits=visits, family_name="<b>Varnek</b>")
    page = new_page(cast.doctor)

    page.goto("/models/")
    page.click("text=Train a model")
    page.click("text=Train and test")
    page.wait_for_selector("text=Waiting for a worker")
    run_jobs()
    page.wait_for_selector("text=Activate for Larkfen Hospital")
    assert_accessible(page)
    page.click("text=Activate for Larkfen Hospital")

    page.click("text=List the highest risks")
    page.wait_for_selector("text=Waiting for a worker")
    run_jobs()
    page.wait_for_selector("text=<b>Varnek</b>")
    assert_accessible(page)
    page.get_by_label("Only my patients").check()
    page.wait_for_selector("text=Nothing matches")

    page.goto(f"/patients/{patient.pk}/print/")
    assert "of 100 people like this" in page.inner_text("#risk")

    page.goto(patient.get_absolute_url())
    assert page.locator("#risk").bounding_box()["y"] <= page.locator(".timeline").bounding_box()["y"]
    assert "of 100 people like this" in page.inner_text("#risk")
    assert "not a diagnostic device" in page.inner_text("#risk")
    page.click("text=Try other values")
    page.fill("[name=sbp]", "120")
    page.wait_for_selector("#what-if >> text=Systolic pressure: 120 mmHg")
    assert float(page.inner_text("#what-if strong")[:-1]) < float(page.inner_text(".risk-value")[:-1])
    assert_accessible(page)
