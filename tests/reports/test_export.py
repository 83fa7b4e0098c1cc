import io
import re
import shutil
import subprocess
import zipfile

import pytest
from django.urls import reverse
from python_calamine import CalamineWorkbook

from core.charts import Chart, Plot, Series
from core.charts.downloads import file_of
from core.charts.plotly_json import figure_of
from core.statistics.estimate import WITHHELD
from core.template_tags import chart
from hospitals.models import Hospital, Membership
from jobs.models import Job
from reports.models import ReportFile
from tests.fixtures.records import add_patient


def fill(cast):
    visits = {"2019-06-02": {"total_cholesterol": "250 mg/dL"}, "2021-11-23": {"heart_attack": "yes"}}
    add_patient(cast.hospital, "1", visits, sex="female", birth_date="1951-03-14", death_date="2022-01-01")
    add_patient(cast.hospital, "2", visits, sex="male")


def made(client, url, file_format, run_jobs):
    job_page = client.post(url, {"format": file_format}).url
    run_jobs()
    assert "Your report is ready" in client.get(job_page, follow=True).text
    return client.get(ReportFile.objects.first().get_absolute_url()).getvalue()


def test_a_workbook_has_the_filtered_figures_as_numbers_and_no_formula(cast, client_of, run_jobs):
    fill(cast)
    Hospital.objects.filter(pk=cast.hospital.pk).update(name="{=2+3}")
    content = made(client_of(cast.doctor), "/reports/order/?sex=female", "xlsx", run_jobs)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    assert book.get_sheet_by_name("Sex", load_merged_cells=False).to_python()[3][:5] == [
        "Female",
        1,
        1,
        1,
        100,
    ]
    assert ["Records of", "{=2+3}", ""] in book.get_sheet_by_name(
        "Summary", load_merged_cells=False
    ).to_python()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert not [name for name in archive.namelist() if b"</f>" in archive.read(name)]


def test_a_pdf_takes_markup_in_a_name_as_text(cast, client_of, run_jobs):
    fill(cast)
    Hospital.objects.filter(pk=cast.hospital.pk).update(name='#panic("x") $\\frac{$ ]')
    content = made(client_of(cast.site_admin), "/reports/order/", "pdf", run_jobs)
    assert content.startswith(b"%PDF")
    assert b"The figures behind the charts" in content  # In the outline.


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
def test_page_and_pdf_both_say_why_a_rate_is_not_drawn(cast, client_of, run_jobs):
    visits = {"2019-12-28": {"sbp": "140 mmHg"}, "2021-11-23": {"heart_attack": "yes"}}
    add_patient(cast.hospital, "1", visits, sex="female", birth_date="1951-03-14", death_date="2021-12-30")
    client, note = client_of(cast.doctor), "Too little follow-up to draw a rate for 2019."
    assert note in client.get("/reports/year/").text
    pdf = made(client, "/reports/order/", "pdf", run_jobs)
    assert note in " ".join(subprocess.check_output(["pdftotext", "-", "-"], input=pdf).decode().split())


def test_a_file_is_not_made_for_somebody_who_has_left(cast, client_of, run_jobs):
    client_of(cast.doctor).post("/reports/order/", {"format": "xlsx"})
    Membership.objects.filter(user=cast.doctor).delete()
    run_jobs()
    assert Job.objects.get().state == Job.State.FAILED
    assert not ReportFile.objects.exists()


def test_one_reader_cannot_fill_the_queue(cast, client_of):
    client = client_of(cast.doctor)
    answers = [client.post("/api/v1/reports/year/order/", {"format": "pdf"}).status_code for _ in range(3)]
    assert answers == [202, 202, 400]


def test_a_workbook_has_the_group_that_was_on_show_and_its_filter_in_its_name(cast, client_of, run_jobs):
    fill(cast)
    client = client_of(cast.doctor)
    content = made(client, "/reports/order/?group=lipids&period=2019&sex=female", "xlsx", run_jobs)
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_name(
        "Biochemistry", load_merged_cells=False
    )
    assert "Results out of range: Lipids" in [row[0] for row in sheet.to_python()]
    name = client.get(ReportFile.objects.get().get_absolute_url())["Content-Disposition"]
    assert "larkfen-hospital-women-2019" in name


def test_an_image_and_its_name_say_whose_figures_they_are(cast, client_of):
    fill(cast)
    client = client_of(cast.doctor)
    signed = re.search(r'name="chart" value="([^"]+)"', client.get("/reports/gender/?period=2021").text)[1]
    image = client.post(reverse("chart-download"), {"chart": signed, "format": "svg"})
    assert "Larkfen Hospital. 2021." in image.getvalue().decode()
    assert "by-sex-larkfen-hospital-2021.svg" in image["Content-Disposition"]


def test_a_hidden_value_is_marked_and_a_zero_is_not(rf, cast):
    plot = Plot(
        [Series("Deaths", [20, "hidden", 0]), Series("Rate", [WITHHELD, 3, None], shape="line")], [*"abc"]
    )
    assert [(trace["x"], trace["y"]) for trace in figure_of(plot)["data"][2:]] == [([1], [0]), ([0], [0])]
    assert "× marks a hidden value" in file_of(Chart("Deaths", "", [], [], plot), "svg").decode()
    request = rf.get("/")
    request.user = cast.doctor
    brief = chart({"request": request}, Chart("Deaths", "Of 40. By year.", [], [], plot), is_brief=True)
    assert (brief["note"], brief["more"]) == ("Of 40. × marks a hidden value.", "By year.")


@pytest.mark.parametrize(("values", "step"), [([1, 0, "hidden"], 1), ([1, 0.5, 2], None), ([1, 0, 40], None)])
def test_a_few_patients_are_counted_in_whole_steps(values, step):
    assert figure_of(Plot([Series("Deaths", values)], [*"abc"]))["layout"]["yaxis"].get("dtick") == step
