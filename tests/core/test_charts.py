import io
import json
import re
import subprocess
import sys
from dataclasses import replace
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pytest
from django.template import Context, Template
from django.urls import reverse
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from pypdf import PdfReader

from core.charts import Axis, Band, Chart, Plot, ReferenceLine, Series
from core.charts.colours import BLUE, GREY, SKY, VERMILION
from core.charts.document import Document, Section
from core.charts.downloads import file_of, file_of_document
from core.charts.plotly_json import figure_of
from core.statistics.estimate import HIDDEN, WITHHELD, Estimate
from tests.fixtures.records import add_patient

NAME = "<b>$x^$ %{y} #panic()"  # Markup to Plotly, Matplotlib and Typst alike.
LABELS = ["2020", "2021", "2022", NAME]
RATES = [Estimate(2.0, 1.2, 3.1), Estimate(0.8, 0.5, 1.3), WITHHELD, Estimate(1.4, 0.9, 2.2)]
ALIVE = [Estimate(100), Estimate(90, 85, 94), Estimate(75, 66, 82), Estimate(60, 45, 72)]
DAYS = ["2020-01-05", "2020-07-01 08:30", "2021-02-11", "2022-03-01"]
NAMED = Axis(NAME)
PLOTS = {
    "bars": Plot(
        [Series("Deaths", [1200, HIDDEN, None, 400]), Series("All", [9, 900, 700, 1], GREY)], LABELS
    ),
    "strip": Plot(
        [Series("Deaths", [12, 30, 25, 4]), Series("Rate", RATES, VERMILION, "line", is_below=True)],
        LABELS,
        below=Axis("Deaths per 1,000 person-years"),
        ends_with_unknown=True,
    ),
    "survival": Plot([Series("Alive", ALIVE, BLUE, "steps", [0, 1, 2, 5], has_band=True)], x=NAMED),
    "at risk": Plot(
        [
            Series("Alive", ALIVE, BLUE, "steps", [0, 1, 2, 5]),
            Series(NAME, [1234, 56], BLUE, "counts", [0, 5]),
        ]
    ),
    "curve": Plot([Series("Alive", ALIVE, BLUE, "curve", [0, 1, 2, 5], has_band=True)], x=NAMED),
    "forest": Plot(
        [Series("Odds ratio", RATES, shape="points")],
        LABELS,
        y=Axis("Odds ratio", is_log=True),
        lines=[ReferenceLine(1)],
        is_sideways=True,
        shows_values=True,
    ),
    "funnel": Plot(
        [
            Series("95% limit", [2, 1.5, 1.3], GREY, "guide", [5, 20, 60], is_dashed=True),
            Series("Hospitals", [1.1, 0.8], BLUE, "points", [10, 50], captions=["Larkfen", NAME]),
        ],
        lines=[ReferenceLine(1)],
    ),
    "run": Plot(
        [Series("In time", [61, 70, 68, 74], shape="line")],
        LABELS,
        y=Axis("In time", "%"),
        lines=[ReferenceLine(90, name="Target", colour=VERMILION, is_dashed=True)],
    ),
    "trend": Plot(
        [Series("LDL", [4, 3, 1, 2], BLUE, "line", DAYS, markers=["circle", "triangle-up"] * 2)],
        x=Axis(is_dates=True),
        y=Axis(NAME, limits=[0.5, 4.5]),
        lines=[ReferenceLine("2020-10-01", "x", colour=VERMILION, is_dashed=True)],
        bands=[Band(0.5, 2.6)],
    ),
    "bubbles": Plot(
        [Series("Rules", [40, 60, 55], BLUE, "points", [5, 2, 9], weights=[1.1, 3, 2])], weight_title=NAME
    ),
    "heatmap": Plot([Series(name, [50, 20, None, 5], shape="heatmap") for name in "AB"], LABELS),
}


def chart_of(plot):
    return Chart("Deaths by year", "Of 90 patients.", ["Year", "Rate"], [["=1+1", RATES[0]]], plot)


def test_a_document_does_not_print_each_point_of_a_long_curve():
    curve = Plot([Series("Alive", range(300), shape="steps", x=range(300))])
    chart = Chart("Survival", "", ["Day", "Alive"], [[n, n] for n in range(300)], curve)
    pdf = file_of_document(Document("Study", {}, [], [], {"Figure 1": Section([chart])}), "pdf")
    assert "Its 300 points are too many" in PdfReader(io.BytesIO(pdf)).pages[-1].extract_text()


def test_a_solid_line_is_in_the_pdf():
    zigzag = Series("Observed", [1, 9] * 40, shape="curve", x=range(80))
    pdf = PdfReader(io.BytesIO(file_of(chart_of(Plot([zigzag])), "pdf")))
    drawing = b"".join(operator for _, operator in pdf.pages[0].get_contents().operations)
    assert b"m" + b"l" * 79 + b"S" in drawing


@pytest.mark.parametrize("shape", PLOTS)
def test_every_shape_is_drawn_in_every_format_with_its_names_as_text(shape):
    chart = chart_of(PLOTS[shape])
    pixels = imread(io.BytesIO(file_of(chart, "png")))
    colour = to_rgb(SKY if shape == "heatmap" else BLUE)
    assert np.isclose(pixels[..., :3], colour, atol=0.21).all(axis=-1).sum() > 100
    words = "".join("".join(ElementTree.fromstring(file_of(chart, "svg")).itertext()).split())
    assert all("".join(text.split()) in words for text in (chart.title, chart.note, NAME))
    assert file_of(chart, "pdf").startswith(b"%PDF")
    page = json.dumps(figure_of(chart.plot), allow_nan=False)
    assert "&lt;b&gt;" in page
    assert "<b>$" not in page
    assert "%{y}" not in page


@pytest.mark.parametrize("shape", PLOTS)
def test_a_chart_comes_back_whole_from_json(shape):
    chart = chart_of(PLOTS[shape])
    assert Chart.from_json(json.loads(json.dumps(chart.to_json()))) == chart


@pytest.mark.parametrize(("shape", "written"), [("at risk", "1,234"), ("forest", "2.0 (1.2 to 3.1)")])
def test_numbers_at_risk_and_a_forests_ratios_are_written_out(shape, written):
    assert f">{written}<" in file_of(chart_of(PLOTS[shape]), "svg").decode()
    assert written in json.dumps(figure_of(PLOTS[shape]))


def test_numpy_numbers_nan_and_dates_are_stored_as_plain_json():
    chart = Chart("", "", list("abcd"), [[np.int64(3), np.float32(0.5), float("nan"), date(2020, 1, 5)]])
    assert json.dumps(chart.to_json()["rows"]) == '[[3, 0.5, null, "2020-01-05"]]'


def test_an_estimate_takes_three_columns_wherever_it_first_appears():
    chart = Chart("", "", ["Year", "Rate"], [["2020", None], ["2021", RATES[0]], ["2022", WITHHELD]])
    assert chart.flat == (
        ["Year", "Rate", "Rate, 95% low", "Rate, 95% high"],
        [["2020", None, None, None], ["2021", 2.0, 1.2, 3.1], ["2022", HIDDEN, HIDDEN, HIDDEN]],
    )


def test_a_target_far_above_the_values_stays_in_view():
    plot = Plot([Series("In time", [Estimate(20, 5, 95)], shape="line")], ["May"])
    assert plot.ceiling(is_below=False) == 32
    assert replace(plot, lines=[ReferenceLine(90)]).ceiling(is_below=False) is None


def test_importing_charts_loads_no_drawing_library():
    code = "import sys, core.charts.downloads; print({'matplotlib', 'typst', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def signed_for(user, rf, chart):
    request = rf.get("/")
    request.user = user
    page = Template("{% chart it %}").render(Context({"it": chart, "request": request, "csrf_token": "x"}))
    return re.search(r'name="chart" value="(.*?)"', page)[1]


def test_the_reader_of_a_page_downloads_its_chart(cast, client_of, rf):
    form = {"chart": signed_for(cast.doctor, rf, chart_of(PLOTS["bars"]))}
    csv, svg = (
        client_of(cast.doctor).post("/charts/download/", form | {"format": f}) for f in ("csv", "svg")
    )
    assert csv.content.decode("utf-8-sig").splitlines()[1] == "'=1+1,2.0,1.2,3.1"
    assert svg["Content-Disposition"] == 'attachment; filename="deaths-by-year.svg"'
    assert svg["Content-Type"] == "image/svg+xml; charset=utf-8"


def test_a_download_is_refused_to_anybody_else_and_in_a_format_that_the_chart_lacks(cast, client_of, rf):
    signed = signed_for(cast.doctor, rf, chart_of(None))

    def status(user, chart, file_format):
        return client_of(user).post("/charts/download/", {"chart": chart, "format": file_format}).status_code

    assert status(cast.doctor, signed, "pdf") == 200
    assert status(cast.outsider, signed, "csv") == 400
    assert status(cast.doctor, signed[:-1], "csv") == 400
    assert status(cast.doctor, signed, "png") == 400
    assert status(cast.doctor, signed, "exe") == 400


@pytest.mark.parametrize(("day", "axis"), [("2020-01-31", "2020"), (40, "Day 40"), (None, "mmHg")])
def test_a_patients_trend_downloads_whatever_its_kind_of_date(cast, client_of, day, axis):
    patient, doctor = add_patient(cast.hospital, "1", {day: {"sbp": "150 mmHg"}}), client_of(cast.doctor)
    page = doctor.get(reverse("patient-trend", args=[patient.pk, "sbp"])).text
    signed = re.search(r'name="chart" value="(.*?)"', page)[1]
    svg = doctor.post("/charts/download/", {"chart": signed, "format": "svg"}).content
    assert any(axis in (text.text or "") for text in ElementTree.fromstring(svg).findall(".//{*}text"))
