"""The quarterly report: what its opening says, and the ways to get it."""

import shutil
import subprocess

import pytest
from click.testing import CliRunner

from config.commands import audit as command
from hospitals.gate import Gate, Use
from reports.audit.changes import Change, supported
from reports.audit.engine import open_audit
from reports.audit.peers import Peers
from reports.audit.selection import Selection
from reports.export.audit_opening import IMPROVED, MISSING, WORSE
from reports.export.audit_report import compile_audit_report
from reports.models import ReportFile
from tests.audit.admissions import admit_each

BEFORE, NOW = "2025-06-30", "2025-07-01"
HOME = {"heart_attack": "nstemi", "discharge_status": "home"}
needs_pdftotext = pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")


def given(medicine, yes, no, blank=0):
    key = f"{medicine}_at_discharge"
    return [HOME | {key: "yes"}] * yes + [HOME | {key: "no"}] * no + [HOME] * blank


def opening_of(cast, before, now):
    if before:
        admit_each(cast.hospital, *before, day=BEFORE)
    admit_each(cast.hospital, *now, day=NOW, start=1000)
    scope = Gate(cast.hospital_admin).scope(cast.hospital.pk, Use.CHARTS)
    with open_audit(scope, Selection.of_period("2025-Q3")) as audit:
        return {
            title: " ".join(each) for title, each in compile_audit_report(audit, Peers(audit)).opening.items()
        }


def text_of(pdf):
    return " ".join(subprocess.check_output(["pdftotext", "-", "-"], input=pdf).decode().split())


def test_it_opens_with_a_real_rise_and_what_is_missing(cast):
    said = opening_of(cast, given("aspirin", 15, 15), given("aspirin", 29, 1))
    assert list(said)[:3] == [IMPROVED, WORSE, MISSING]
    assert "rose from 50% in Q2 2025 (15 of 30) to 97% (29 of 30)" in said[IMPROVED]
    assert "could account" not in said[IMPROVED]
    assert said[WORSE].startswith("Nothing is worse than in Q2 2025")
    assert "leaves out 30 admissions" in said[MISSING]


def test_a_fall_that_blanks_could_explain_says_so(cast):
    said = opening_of(cast, given("aspirin", 20, 0, blank=25), given("aspirin", 10, 10))
    assert "fell from 100% in Q2 2025 (20 of 20) to 50% (10 of 20)" in said[WORSE]
    assert "missing values could account for this" in said[WORSE]


def test_a_large_difference_among_few_admissions_is_no_change(cast):
    said = opening_of(cast, given("aspirin", 3, 3), given("aspirin", 6, 0))
    assert said[IMPROVED].startswith("Nothing is better")


def test_without_an_earlier_quarter_it_claims_no_comparison(cast):
    said = opening_of(cast, [], given("aspirin", 6, 0))
    assert said[IMPROVED] == said[WORSE] == "This cannot be said, as no admission is recorded for Q2 2025."


def test_longer_delays_and_more_deaths_are_worse(cast):
    def stemis(day, minute, deaths):
        arrival = {"killip_class": "1", "sbp": "140 mmHg", "heart_rate": "70", "creatinine": "1 mg/dL"}
        arrival |= dict.fromkeys(["cardiac_arrest", "st_deviation", "marker_raised"], "no")
        arrival |= {"heart_attack": "stemi", "reperfusion": "primary_pci", "arrival_route": "self"}
        return [
            arrival
            | {"arrived_at": f"{day} 10:00", "wire_at": f"{day} 10:{minute + n}"}
            | {"discharged_at": f"{day} 20:00", "discharge_status": "died" if n < deaths else "home"}
            for n in range(15)
        ]

    said = opening_of(cast, stemis(BEFORE, 20, 0), stemis(NOW, 40, 10))
    assert (
        "Door to wire: the median rose from 27 minutes in Q2 2025 (15 admissions) to 47 (15)." in said[WORSE]
    )
    assert "Deaths in hospital rose against those expected: 10 against" in said[WORSE]
    assert said[IMPROVED].startswith("Nothing")


def test_one_small_p_value_among_many_figures_is_no_change():
    lucky, others = Change(None, True, 0.02), [Change(None, True, 0.6)] * 30
    assert supported([lucky]) == [lucky]
    assert supported([lucky, *others]) == []


@needs_pdftotext
def test_page_api_and_command_make_the_same_pdf_which_names_no_patient(
    cast, client_of, run_jobs, tmp_path, monkeypatch
):
    admit_each(cast.hospital, *given("statin", 7, 2), day=NOW, start=987650)
    client = client_of(cast.hospital_admin)
    assert "/reports/quarterly/" in client.get("/care/").text
    client.post("/reports/quarterly/", {"period": "2025-Q3"})
    assert client.post("/api/v1/audit-reports/", {"period": "2025-Q3"}).status_code == 202
    run_jobs()
    pdfs = [client.get(file.get_absolute_url()).getvalue() for file in ReportFile.objects.all()]
    monkeypatch.setattr(command, "open_database", lambda: None)
    options = ["--hospital", cast.hospital.name, "--from", NOW, "--until", "2025-09-30"]
    CliRunner().invoke(command.audit, [*options, "--pdf", str(tmp_path / "q.pdf")], catch_exceptions=False)
    first, second, third = map(text_of, [*pdfs, (tmp_path / "q.pdf").read_bytes()])
    assert first == second == third
    assert first.index(IMPROVED) < first.index(WORSE) < first.index(MISSING) < first.index("7 of 9")
    assert "Varnek" not in first
    assert "98765" not in first


@pytest.mark.parametrize("period", ["soon", "2025-07-01..", "2199-Q1"])
def test_a_period_that_cannot_be_reported_is_refused_at_once(cast, client_of, period):
    assert client_of(cast.doctor).post("/api/v1/audit-reports/", {"period": period}).status_code == 400
