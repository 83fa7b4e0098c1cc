import html
import io
import re

import pytest
from python_calamine import CalamineWorkbook

from core.errors import UserError
from demo.patients import fill_hospital
from hospitals.gate import Gate, Use
from patients.models import Variable
from reports import protection
from reports.figures import live_figures
from reports.models import Release, ReportFile
from reports.releases import publish_release, withdraw_release
from reports.tallies.tally import Kind
from tests.fixtures.records import add_patient, add_patients, entries
from tests.reports.test_protection import add


def crawl(client, release):
    """The pages that links lead to, and the same address in the API."""
    waiting, pages, answers = {release.get_absolute_url()}, {}, {}
    kinds = set(waiting)
    while waiting:
        url = waiting.pop()
        pages[url] = client.get(url).text
        topic, _, query = url.removeprefix(release.get_absolute_url()).partition("?")
        answers[url] = client.get(
            f"/api/v1/releases/{release.pk}/figures/{topic or 'overview/'}?{query}"
        ).json()
        links = {html.unescape(link) for link in re.findall(r'href="(/releases/\d[^"]*)"', pages[url])}
        # Chips combine into thousands of pages, so one of each kind is followed.
        for link in sorted(links):
            kind = re.sub(r"(period|band|gender|grade)=[^&]*", r"\1", link)
            if kind not in kinds and (
                "&" not in link or "/?" not in link.removeprefix(release.get_absolute_url())
            ):
                kinds.add(kind)
                waiting.add(link)
    return pages, answers


def test_nothing_that_a_viewer_can_fetch_rests_on_ten_patients_or_fewer(
    cast, publish, client_of, run_jobs, monkeypatch
):
    fill_hospital(cast.hospital, 500, seed=1, lean=True)
    fill_hospital(cast.other_hospital, 250, seed=2, lean=True)
    own_values = {"total_cholesterol": "1777.7 mg/dL", "inr": "7.777", "heart_attack": "yes"}
    add_patient(cast.hospital, "X77777", {"2019-05-05": own_values}, family_name="Varnek", sex="other")
    tallies, protect = [], protection.protect
    monkeypatch.setattr(protection, "protect", lambda *given: tallies.append(given[0]) or protect(*given))
    release, client = publish(), client_of(cast.viewer)

    # Each stored cell, beside the exact figures of the whole registry and of each hospital.
    scopes = [
        Gate.operator().scope(pk, Use.CHARTS) for pk in (None, cast.hospital.pk, cast.other_hospital.pk)
    ]
    with (
        live_figures(scopes[0]) as everyone,
        live_figures(scopes[1]) as one,
        live_figures(scopes[2]) as other,
    ):
        visible = 0
        for tally in {tally.name: tally for tally in tallies}.values():
            sources = [everyone] if "site" in tally.keys else [everyone, one, other]
            for figures in sources if tally.prepare else ():
                tally.prepare(figures.totals.snapshot)
            exact = [figures.cells(tally) for figures in sources]
            for key, cell in release.tables[tally.name]:
                assert set(cell) == {measure.name for measure in tally.measures}
                total, *parts = (cells[tuple(key)] for cells in exact)
                for measure in (
                    m for m in tally.measures if m.kind is Kind.COUNT and cell[m.name] is not None
                ):
                    name, visible = measure.name, visible + bool(cell[measure.name])
                    resting_on = [total[name], *(total[base.name] - total[name] for base in measure.bases)]
                    resting_on += [min(part[name] for part in parts)] if parts else []
                    assert not [n for n in [*resting_on, total["patients"]] if 0 < n <= 10], (tally.name, key)
                    assert abs(cell[name] - total[name]) <= 4
        assert visible > 300

    pages, answers = crawl(client, release)
    assert len(pages) > 20
    client.post(f"/releases/{release.pk}/order/", {"format": "xlsx"})
    run_jobs()
    book = CalamineWorkbook.from_filelike(
        io.BytesIO(client.get(ReportFile.objects.get().get_absolute_url()).getvalue())
    )
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names]
    for text in [*pages.values(), *map(str, answers.values()), str(sheets)]:
        assert not re.search(
            r"Varnek|X77777|1,?777\.7|(?<!\d)7\.777(?!\d)|Larkfen|Morwick|/reports/patients", text
        )
    tables = [table for answer in answers.values() for table in answer["tables"]]
    numbers = {cell for table in tables for row in table["rows"] for cell in row if type(cell) is int}
    assert {number % 5 for number in numbers} == {0}

    # Staff see their own hospital named, and no other.
    funnel = client_of(cast.doctor).get("/reports/hospitals/").text
    assert "Larkfen Hospital" in re.findall(r'scope="?row"?>([^<]*)', funnel)
    assert "Morwick" not in funnel


def test_a_release_goes_from_draft_to_published_to_withdrawn(cast, publish, client_of, run_jobs):
    add(cast.hospital, 40)
    viewer, admin = client_of(cast.viewer), client_of(cast.site_admin)
    draft = publish(and_publish=False)
    assert "Nothing is published yet" in viewer.get("/", follow=True).text
    admin.post(f"/releases/{draft.pk}/publish/")
    assert viewer.get("/", follow=True).request["PATH_INFO"] == draft.get_absolute_url()

    before = viewer.get(f"/api/v1/releases/{draft.pk}/figures/overview/").json()
    add(cast.hospital, 3)
    Variable.objects.filter(key="total_cholesterol").update(short_name="Renamed")
    assert viewer.get(f"/api/v1/releases/{draft.pk}/figures/overview/").json() == before

    viewer.post(f"/releases/{draft.pk}/order/", {"format": "xlsx"})
    run_jobs()
    file = ReportFile.objects.get()
    admin.post(f"/releases/{draft.pk}/withdraw/")
    assert (
        viewer.get(draft.get_absolute_url()).status_code
        == viewer.get(file.get_absolute_url()).status_code
        == 404
    )
    # Somebody may have kept the withdrawn figures, so three more patients must not show.
    assert publish().tables["totals"][0][1]["patients"] == 40


def test_a_draft_that_another_release_has_overtaken_cannot_be_published(cast, publish):
    add(cast.hospital, 42)
    stale, gate = publish(and_publish=False), Gate(cast.site_admin)
    publish()
    with pytest.raises(UserError, match="Prepare a new draft"):
        publish_release(gate, stale)
    withdraw_release(gate, stale)
    assert Release.objects.count() == 1


def test_unverified_records_of_a_practice_are_not_published(cast, publish):
    add(cast.practice, 42)
    with pytest.raises(UserError, match="nothing that can be published"):
        publish()


def test_withdrawing_a_release_leaves_a_hospitals_own_files(cast, publish, client_of, run_jobs):
    add(cast.hospital, 42)
    release, doctor = publish(), client_of(cast.doctor)
    doctor.post("/reports/order/", {"format": "xlsx"})
    run_jobs()
    withdraw_release(Gate(cast.site_admin), release)
    file = ReportFile.objects.get(compared_with=release)
    assert doctor.get(file.get_absolute_url()).status_code == 200
    assert "has since been withdrawn" in doctor.get(f"/reports/files/{file.pk}/").text


def test_a_distributions_shares_are_of_everybody_measured_also_in_hidden_bins(cast, publish, client_of):
    for level, patients in {150: 10, 170: 10, 210: 30, 230: 40, 290: 10}.items():
        record = entries({"2020-01-01": {"total_cholesterol": f"{level} mg/dL", "heart_attack": "no"}})
        add_patients(cast.hospital, {f"{level} {n}": record for n in range(patients)})
    address = f"/api/v1/releases/{publish().pk}/figures/biochemistry/?variable=total_cholesterol"
    table = client_of(cast.viewer).get(address).json()["tables"][0]
    assert [row[1:3] for row in table["rows"]] == [[30, 30], [40, 40]]
    assert "hidden number" not in table["note"]


def test_a_release_of_the_first_format_keeps_its_zeros_and_its_rounding(cast, client_of):
    def cell(patients, deaths):
        return dict.fromkeys(["patients", "survival_known"], patients) | {"deaths": deaths}

    tables = {"totals": [[[], cell(60, 15)]], "sex": [[["female"], cell(60, 0)], [["male"], cell(0, 0)]]}
    release = Release.objects.create(title="Old", state="published", tables=tables)
    page = client_of(cast.viewer).get(f"/api/v1/releases/{release.pk}/figures/gender/").json()
    first = page["tables"][0]
    assert [(row[0], row[1], row[first["columns"].index("Deaths")]) for row in first["rows"]] == [
        ("Female", 60, 0)
    ]
    assert "counts of 1 to 10" in page["notes"][0]
