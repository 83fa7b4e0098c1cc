"""Saved reports: their schedule, their readers and the emails that those get."""

import re
from collections import Counter
from datetime import UTC, date, datetime

import pytest
from django.conf import settings as site

from accounts.models import User
from hospitals.gate import Gate, Use
from hospitals.models import Hospital, Membership
from jobs.models import Job
from jobs.runner import execute
from reports.models import ReportFile, SavedReport
from reports.saved_reports import order_scheduled_reports, save_report
from tests.fixtures.processes import environment_of_test_database, running, wait_until
from tests.people.conftest import smtp_server as smtp_server


def save(cast, name, topic, frequency, *readers):
    gate = Gate(cast.doctor)
    scope = gate.scope(cast.hospital.pk, Use.CHARTS)
    return save_report(gate, scope, name, topic, "", frequency, [reader.pk for reader in readers])


def test_a_saved_report_keeps_its_filter_and_is_ordered_once_a_month(cast, client_of):
    def ordered():
        order_scheduled_reports.run_here("Hourly")
        return Job.objects.filter(kind="make_file").count()

    client = client_of(cast.doctor)
    client.post(
        "/reports/save/?sex=female&topic=age&band=50&stray=1", {"name": "Women", "frequency": "monthly"}
    )
    client.post("/reports/save/", {"name": "On request"})
    saved = SavedReport.objects.get(frequency="monthly")
    assert saved.get_absolute_url() == f"/reports/age/?hospital={cast.hospital.pk}&sex=female&band=50"
    assert [ordered(), ordered()] == [2, 2]
    SavedReport.objects.update(last_period=date(2020, 1, 1))
    assert ordered() == 4
    SavedReport.objects.update(last_period=None)
    Membership.objects.filter(user=cast.doctor).delete()
    assert ordered() == 4
    colleague = client_of(cast.colleague)
    assert "Stopped" in colleague.get("/reports/saved/").text
    colleague.post(f"/reports/saved/{saved.pk}/", {"name": "Women", "frequency": "quarterly"})
    assert ordered() == 6


def test_the_api_takes_is_monthly_or_a_frequency_and_only_staff_as_readers(cast, client_of):
    client, address = client_of(cast.doctor), "/api/v1/saved-reports/"

    def send(method, path="", **body):
        return getattr(client, method)(address + path, body, content_type="application/json")

    made = send("post", name="Old script", is_monthly=True).json()
    assert (made["is_monthly"], made["frequency"], made["readers"]) == (True, "monthly", [])
    changed = send("patch", f"{made['id']}/", frequency="quarterly", readers=[cast.nurse.pk]).json()
    assert (changed["name"], changed["is_monthly"], changed["readers"]) == (
        "Old script",
        False,
        [cast.nurse.pk],
    )
    for refused in (
        {"frequency": "monthly", "readers": [cast.viewer.pk]},
        {"frequency": "monthly", "readers": [10**30]},
        {"readers": [cast.nurse.pk]},
        {"frequency": "quarterly", "is_monthly": True},
    ):
        assert send("post", name="No", **refused).status_code == 400
    assert SavedReport.objects.count() == 1


def test_readers_get_one_link_and_only_while_they_may_see_it(cast, client_of, settings, mailoutbox, run_jobs):
    settings.SENDS_MAIL = True
    save(cast, "Mrs Varnek's ward", "audit", "quarterly", cast.hospital_admin, cast.nurse, cast.researcher)
    order_scheduled_reports.run_here("Hourly")
    Membership.objects.filter(user=cast.nurse).delete()
    User.objects.filter(pk=cast.researcher.pk).update(is_active=False)
    run_jobs()
    job = Job.objects.filter(kind="make_audit_file")
    job.update(state=Job.State.QUEUED)  # As when its worker dies just after storing the file.
    execute(job.get().pk)
    run_jobs()
    (mail,) = mailoutbox
    assert (mail.to, mail.attachments, ReportFile.objects.count()) == ([cast.hospital_admin.email], [], 1)
    link = re.search(r"https?://\S+", mail.body).group()
    assert not re.search(r"\d|Varnek", mail.subject + mail.body.replace(link, ""))
    assert "Download the PDF" in client_of(cast.hospital_admin).get(link).text
    assert client_of(cast.nurse).get(link).status_code == 404


@pytest.mark.slow
def test_the_scheduler_and_worker_make_each_report_and_email_once_as_a_month_and_a_quarter_turn(
    transactional_db, cast, smtp_server, tmp_path
):
    Hospital.objects.filter(pk=cast.hospital.pk).update(time_zone="Pacific/Auckland")
    save(cast, "Monthly", "year", "monthly", cast.nurse)
    save(cast, "Board", "audit", "quarterly", cast.hospital_admin, cast.nurse)
    SavedReport.objects.filter(name="Monthly").update(last_period=date(2025, 8, 1))
    SavedReport.objects.filter(name="Board").update(last_period=date(2025, 7, 1))
    clock = tmp_path / "offset"

    def set_clock(hour):
        offset = datetime.fromisoformat(f"{hour}:05").replace(tzinfo=UTC) - datetime.now(UTC)
        (tmp_path / "next").write_text(str(offset.total_seconds()))
        (tmp_path / "next").replace(clock)

    def made_by(hour):
        """The files and emails so far, once all the work of this hour of UTC is done."""
        set_clock(hour)
        hourly = Job.objects.filter(once_key__endswith=hour, state=Job.State.DONE)
        wait_until(
            lambda: hourly.count() == len(site.HOURLY_JOBS) and not Job.objects.unfinished().exists(), 300
        )
        files = Counter(ReportFile.objects.values_list("saved_report__name", "format"))
        return files, Counter(mail["To"] for mail in smtp_server.received)

    environment = environment_of_test_database() | {
        "DJANGO_SETTINGS_MODULE": "tests.reports.shifted_clock",
        "CLOCK_OFFSET_FILE": str(clock),
        "EMAIL_URL": f"smtp://127.0.0.1:{smtp_server.port}",
    }
    pdf, workbook, nurse = ("Monthly", "pdf"), ("Monthly", "xlsx"), cast.nurse.email
    september = ({pdf: 1, workbook: 1}, {nurse: 1})
    october = ({pdf: 2, workbook: 2, ("Board", "pdf"): 1}, {nurse: 3, cast.hospital_admin.email: 1})
    set_clock("2025-08-31T11")
    with running("scheduler", environment=environment), running("worker", environment=environment):
        assert made_by("2025-08-31T11") == ({}, {})
        assert made_by("2025-08-31T12") == september  # Midnight in Auckland.
        assert made_by("2025-09-30T10") == september
        assert made_by("2025-09-30T11") == october  # Its clocks have gone forward.
        assert made_by("2025-10-01T00") == october
    assert ReportFile.objects.get(saved_report__name="Board").title == "Board, Q3 2025: Larkfen Hospital"
