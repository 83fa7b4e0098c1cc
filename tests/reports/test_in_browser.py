from tests.fixtures.browser import assert_accessible
from tests.fixtures.records import add_patient


def click_bar(page, title):
    """The last bar with any height, of the chart's first series."""
    chart = page.locator(f'[data-chart=drawn][data-title^="{title}"]')
    chart.scroll_into_view_if_needed()
    boxes = [bar.bounding_box() for bar in chart.locator(".barlayer .trace").first.locator("path").all()]
    box = [box for box in boxes if box and min(box["width"], box["height"]) > 3][-1]
    with page.expect_navigation():
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
        page.wait_for_selector(".hovertext")
        page.mouse.down()
        page.mouse.up()


def test_clicking_down_to_a_patient_and_back_up(cast, new_page):
    visits = {"2018-02-01": {"ldl": "170 mg/dL"}, "2019-08-19": {"heart_attack": "yes"}}
    add_patient(cast.hospital, "1", visits, family_name="Varnek", sex="female", birth_date="1962-09-20")
    page = new_page(cast.doctor)
    page.goto("/reports/?sex=female")
    assert_accessible(page)
    with page.expect_download() as image:
        page.click("[data-download-image]")
    assert image.value.suggested_filename.endswith(".png")

    for title in ("by year", "by quarter, 2019", "by month, 2019-Q3"):
        click_bar(page, f"Heart attacks and deaths {title}")
    assert page.inner_text("h1") == "Aug 2019"
    assert "Varnek" in page.inner_text("#results")
    page.click(".back-link a")
    page.click(".breadcrumb >> text=All years")
    page.wait_for_selector('[data-title="Heart attacks and deaths by year"]')
    assert page.url.endswith("sex=female")

    page.click(".report-tabs >> text=Biochemistry")
    for title in (
        "Results out of range: all groups",
        "Results out of range: Lipids",
        "LDL cholesterol: heart",
    ):
        click_bar(page, title)
    assert page.inner_text("h1") == "LDL cholesterol: very high"

    page = new_page(cast.site_admin)
    page.goto("/reports/hospitals/")
    click_bar(page, "Heart attacks and deaths by hospital")
    assert page.inner_text(".page-lead").startswith("Larkfen Hospital")
    click_bar(page, "Heart attacks and death rate by age and sex")
    assert page.inner_text(".breadcrumb").split() == ["All", "ages", "50-59"]
    page.click(".back-link a")
    page.wait_for_selector('[data-title="Heart attacks and deaths by hospital"]')
