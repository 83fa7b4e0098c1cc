from tests.fixtures.browser import assert_accessible
from tests.fixtures.records import add_patient


def click_bar(page, title):
    """The last bar with any height, of the chart's first series."""
    chart = page.locator(f'[data-chart=drawn][data-title^="{title}"]')
    chart.scroll_into_view_if_needed()
    boxes = [bar.bounding_box() for bar in chart.locator(".barlayer .trace").first.locator("path").all()]
    box = [box for box in boxes if box and min(box["width"], box["height"]) > 3][-1]
    # The press comes straight after a move over the plot, before Plotly has caught up with the pointer.
    with page.expect_navigation():
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
        page.mouse.down()
        page.mouse.up()


def chips(page):
    return [text.strip() for text in page.locator(".chip").all_inner_texts()]


def test_clicking_down_to_a_patient_and_back_up(cast, new_page):
    visits = {"2018-02-01": {"ldl": "170 mg/dL"}, "2019-08-19": {"heart_attack": "yes"}}
    add_patient(cast.hospital, "1", visits, family_name="Varnek", sex="female", birth_date="1962-09-20")
    page = new_page(cast.doctor)
    page.goto("/reports/?sex=female")
    assert_accessible(page)
    with page.expect_download() as image:
        page.click("[data-download-image]")
    assert image.value.suggested_filename.endswith(".png")

    for title in ("deaths by year", "death rate by age", "deaths by sex"):
        click_bar(page, f"Heart attacks and {title}")
    assert chips(page) == ["2019", "Aged 50-59", "Female"]
    assert page.url.endswith("sex=female&period=2019&band=50&gender=female")
    assert_accessible(page)
    page.go_back()
    assert chips(page) == ["2019", "Aged 50-59"]
    with page.expect_navigation():
        page.click('[aria-label="Remove Aged 50-59"]')
    for title in ("by quarter, 2019", "by month, 2019-Q3", "by month, Aug 2019"):
        click_bar(page, f"Heart attacks and deaths {title}")
    assert page.inner_text("h1") == "Aug 2019"
    assert "Varnek" in page.inner_text("#results")

    page.goto("/reports/biochemistry/")
    for title in (
        "Results out of range: all groups",
        "Results out of range: Lipids",
        "LDL cholesterol: heart",
    ):
        click_bar(page, title)
    assert chips(page) == ["LDL cholesterol: very high"]

    page = new_page(cast.site_admin)
    page.goto("/reports/hospitals/")
    click_bar(page, "Heart attacks and deaths by hospital")
    assert page.inner_text(".page-lead").startswith("Larkfen Hospital")
    click_bar(page, "Heart attacks and death rate by age and sex")
    assert chips(page) == ["Aged 50-59"]
    page.click(".back-link a")
    page.wait_for_selector('[data-title="Heart attacks and deaths by hospital"]')
