"""A discharge letter in Chromium: pasted or dropped, against typing the same values."""

from playwright.sync_api import expect

from patients.records.read import read_record
from tests.fixtures.browser import assert_accessible
from tests.fixtures.records import add_patient
from tests.notes import letters
from tests.notes.letters import values_in

expect.set_options(timeout=60_000)
# Through the four forms, by somebody who knows every key and leaves out five of the values.
TYPED = [
    "s\na\n\n20 Nov 2025 2310\n~2130\n2231\n2242\n2248\nII,\n108\n150/95\n132 umol/L\nny\nf\nyynn/hs-tnt\n52",
    "p\n2352\n0005\nr\nlad\n3\na",
    "4810\n0535\n/lvef\n32\n3.9 mmol/L\n/aspirin within\nyy/cardiogenic\nn\nn\nn",
    "24 Nov 1400\nh\nyyt\nyh\ncyy\ny",
]


def test_a_pasted_letter_fills_an_admission_in_under_a_quarter_of_the_keystrokes(new_page, cast):
    page, pressed = new_page(cast.doctor), []
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.expose_function("count", pressed.append)
    page.add_init_script("addEventListener('keydown', (event) => count(event.key), true)")

    def send(keys):
        with page.expect_navigation():
            page.keyboard.press(keys)

    typed = add_patient(cast.hospital, "1", **letters.WHO)
    page.goto(f"/patients/{typed.pk}/admissions/new/")
    for keys in TYPED:
        page.keyboard.type(keys)
        send("Control+Enter")
    by_hand, typing = values_in(read_record(typed.pk).admissions[0]), len(pressed)

    pasted = add_patient(cast.hospital, **letters.WHO)
    page.goto(f"/patients/{pasted.pk}/admissions/new/")
    page.evaluate("(text) => navigator.clipboard.writeText(text)", letters.HEADED)
    send("Control+v")
    assert_accessible(page)
    # The doctor goes down to the ejection fraction, sees its sentence, and corrects it.
    for _ in range(page.locator(".proposal:has(~ .proposal [name='p.lvef'])").count()):
        page.keyboard.press("ArrowDown")
    expect(page.locator("mark.is-current")).to_have_text("LVEF of 32%")
    page.keyboard.press("Tab")
    page.keyboard.type("33")
    send("Control+Enter")
    recorded, pasting = values_in(read_record(pasted.pk).admissions[0]), len(pressed) - typing
    assert by_hand.items() <= letters.FROM_HEADED.items() and len(by_hand) >= 45
    assert pasting < typing / 4, (pasting, typing)
    assert recorded == letters.FROM_HEADED | {"lvef": "33 %"}

    with page.expect_navigation():
        page.get_by_role("link", name="ticagrelor").click()
    expect(page.locator("mark.is-current")).to_have_text("Ticagrelor 90 mg")
    assert_accessible(page)

    page.goto(f"/patients/{pasted.pk}/visits/new/")
    drop = """(text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "letter.txt"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    with page.expect_navigation():
        page.evaluate(drop, "")
    expect(page.get_by_role("alert")).to_contain_text("There is no text")
    with page.expect_navigation():
        page.evaluate(drop, letters.CLINIC.replace("Varnek", "Quillet") + "Pulse 70. Pulse 90.")
    expect(page.get_by_label("I have checked")).to_be_focused()
    page.keyboard.press("Space")
    send("Control+Enter")
    assert values_in(read_record(pasted.pk).encounters[0]) == letters.FROM_CLINIC
