"""A kind that is one file and one line gets everything else from the frame."""

import json
import zipfile

import docx
import pypdf
import pytest
from click.testing import CliRunner
from python_calamine import CalamineWorkbook

from config.commands.analyse.subcommands import command_for
from core.errors import UserError
from mining.analyses.blocks import Entry, Measure, PatternList, Result, Table, without_small_counts
from mining.analyses.export import as_json, as_text
from mining.analyses.kinds import KINDS
from mining.analyses.paper import flow_of
from mining.models import Analysis
from tests.analyses import age_groups
from tests.analyses.results import analyse
from tests.analyses.rules.studies import register

ROWS = [["From 40", 11, 44.0], ["From 90", 10, 93.0]]


@pytest.fixture(autouse=True)
def _registered(cast, monkeypatch):
    monkeypatch.setitem(KINDS, "ages", age_groups.AGE_GROUPS)
    register(cast.hospital, (11, {0: {"age": 44}}), (10, {0: {"age": 93}}))


def test_it_has_pages_and_downloads(cast, client_of, run_jobs):
    client = client_of(cast.doctor)
    assert "How old are our patients?" in client.get("/analyses/").text
    assert "Years in a group" in client.get("/analyses/new/ages/").text
    client.post("/analyses/new/ages/", {"is_form": 1, "width": 30})
    run_jobs()
    url = Analysis.objects.get().get_absolute_url()
    page = client.get(url)
    for words in ("In the oldest group", "From 30", "Patients by age", "a mean age of 93.0"):
        assert words in page.text
    assert "No pattern was found" not in page.text
    assert page.text.count("data-chart ") == 2
    assert "From 90,10,93.0" in client.get(f"{url}download.csv").text


def test_the_api_and_the_command_give_the_same_blocks(cast, client_of, run_jobs):
    client = client_of(cast.doctor)
    assert client.post("/api/v1/analyses/", {"kind": "ages"}, "application/json").status_code == 202
    run_jobs()
    blocks = client.get(f"/api/v1/analyses/{Analysis.objects.get().pk}/").json()["blocks"]
    assert blocks[1]["rows"] == ROWS

    def printed(*options):
        arguments = ["--hospital", cast.hospital.name, *options]
        return CliRunner().invoke(command_for(KINDS["ages"]), arguments, catch_exceptions=False).stdout

    assert json.loads(printed("--json"))["blocks"] == blocks
    assert "Age      Patients  Mean age\nFrom 30  11        44.0" in printed("--width", "30")


def test_nothing_of_ten_patients_leaves_the_hospital_in_any_block(cast, client_of):
    analysis = analyse(cast.site_admin, None, "ages")
    figures, table, bars, points, text = as_json(analysis)["blocks"]
    assert figures["figures"] == [["Patients", 21], ["In the oldest group", "hidden"]]
    assert table["rows"] == [ROWS[0], ["From 90", "hidden", "hidden"]]
    assert bars["plot"]["series"][0]["values"] == [11, "hidden"]
    assert bars["rows"] == [["Patients", "From 40", 11], ["Patients", "From 90", "hidden"]]
    assert [points["plot"]["series"][0][name] for name in ("x", "values")] == [[40], [44.0]]
    assert text["text"] is None
    client, url = client_of(cast.site_admin), analysis.get_absolute_url()
    for shown in (client.get(url).text, client.get(f"{url}download.csv").text, as_text(analysis)):
        assert "44.0" in shown
        assert "93.0" not in shown
    with pytest.raises(UserError, match="needs 11 patients or more"):
        analyse(cast.site_admin, None, "ages", age_min=90)


def test_a_fraction_that_does_not_name_its_patients_is_refused_even_inside_a_hospital():
    with pytest.raises(TypeError, match="as a Measure"):
        Table("Rates", ["Rate"], [[0.5]]).stored(fewest=1)


def test_a_list_of_patterns_needs_no_template_and_loses_its_small_counts(cast, client_of, monkeypatch):
    patterns = [
        {"items": ["a", "b"], "patients": 11, "rate": Measure(0.5, 10)},
        {"items": ["B"], "patients": 12, "rate": Measure(0.25, 11)},
        {"items": ["rare"], "patients": 10, "rate": 1},
    ]
    labels = {"a": "Ärger", "b": "Back pain", "B": "Breathless", "rare": "Rarity"}
    monkeypatch.setattr(age_groups, "search", lambda study: Result(21, [PatternList(patterns, labels)]))
    analysis = analyse(cast.site_admin, None, "ages")
    assert [(each["text"], each["rate"]) for each in analysis.patterns] == [
        ("Ärger + Back pain", None),
        ("Breathless", 0.25),
    ]

    def listed(**query):
        page = client_of(cast.site_admin).get(analysis.get_absolute_url(), query)
        assert "Rarity" not in page.text
        return [each["number"] for each in page.context["page"]]

    assert (listed(), listed(sort="patients"), listed(item="B"), listed(q="ÄRG pain")) == (
        [0, 1],
        [1, 0],
        [1],
        [0],
    )


def test_a_small_entry_leaves_its_list_only_outside_the_hospital():
    summary = {"ranked": [Entry(["smoker", Measure(4, 4)], 11), Entry(["gout"], 10), Entry(["rare"], 0)]}
    assert without_small_counts(summary, 11) == {"ranked": [["smoker", None]]}
    assert without_small_counts(summary, 1) == {"ranked": [["smoker", 4], ["gout"], ["rare"]]}


def test_it_gives_a_paper_its_methods_its_diagram_and_its_files(cast, tmp_path):
    arguments = ["--hospital", cast.hospital.name, "--age-min", "50", "--json", "-o", tmp_path / "paper.zip"]
    printed = CliRunner().invoke(command_for(KINDS["ages"]), map(str, arguments), catch_exceptions=False)
    methods = json.loads(printed.stdout)["methods"]
    assert f"We analysed 10 patients from the records of {cast.hospital.name}" in methods
    assert "Age is taken at the index visit." in methods
    flow = flow_of(Analysis.objects.get())
    assert [row[1:] for row in flow.rows] == [[21, ""], [10, "11 did not meet the next step"], [10, ""]]
    with zipfile.ZipFile(tmp_path / "paper.zip") as bundle:
        assert "n = 21" in bundle.read("figure-1.svg").decode()
        (page,) = pypdf.PdfReader(bundle.open("figure-2.pdf")).pages
        assert (round(page.mediabox.width / 72, 1), list(page.images)) == (6.9, [])
        assert "From 90" in page.extract_text()
        word = docx.Document(bundle.open("text-and-tables.docx"))
        book = CalamineWorkbook.from_filelike(bundle.open("tables.xlsx"))
    assert methods in [paragraph.text for paragraph in word.paragraphs]
    assert [cell.text for cell in word.tables[1].rows[1].cells] == ["From 90", "10", "93.0"]
    assert ["From 90", 10, 93] in book.get_sheet_by_name("Table 2", load_merged_cells=False).to_python()


def test_outside_the_hospital_the_diagram_gives_no_small_count_by_subtraction(cast):
    rows = flow_of(analyse(cast.site_admin, None, "ages", age_max=50)).rows
    assert [row[1:] for row in rows] == [[20, ""], [10, ""], [11, ""]]
