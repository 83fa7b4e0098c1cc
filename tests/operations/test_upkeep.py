"""Health, logs, and what goes on schedule."""

import io
from datetime import timedelta

from django.utils import timezone

from core.logs import JsonLines
from core.models import Chunk
from jobs.models import Job, Worker
from jobs.presence import announce
from jobs.scheduler import sweep
from jobs.scratch import remove_abandoned_scratch, spill_folder
from mining.models import Upload
from patients.exchange.storage import store
from patients.models import StoredFile, Transfer


def test_health_needs_a_living_worker_for_each_queue(db, client):
    announce("short")
    assert client.get("/health/").json() == {
        "status": "failing",
        "disk": True,
        "database": True,
        "broker": True,
        "worker": False,
    }
    Worker.objects.create(id=1, host="elsewhere", pid=1, queue="long", seen_at=timezone.now())
    assert client.get("/health/").status_code == 200
    Worker.objects.filter(queue="long").update(seen_at=timezone.now() - timedelta(minutes=1))
    assert client.get("/health/").status_code == 503


def test_logs_quote_neither_an_address_nor_an_exception(cast, client_of, caplog, monkeypatch):
    def crash(request, name="Varnek"):
        raise ValueError(name)

    monkeypatch.setattr("operations.views.gate_of", crash)
    client = client_of(cast.doctor)
    client.raise_request_exception = False
    assert client.get("/patients/Varnek/").status_code == 404
    assert client.get("/status/?q=Varnek").status_code == 500
    log = "\n".join(map(JsonLines().format, caplog.records))
    assert "404 for no known address" in log and "500 for status" in log and "ValueError" in log
    assert "Varnek" not in log


def test_old_uploads_and_exports_go_on_schedule_and_new_ones_stay(cast, run_jobs):
    for age, content in ((timedelta(hours=49), b"old"), (timedelta(hours=1), b"new")):
        created_at = timezone.now() - age
        Upload.objects.create(name="a.xml", content=content, created_at=created_at)
        transfer = Transfer.objects.create(hospital=cast.hospital)
        for role in StoredFile.Role.values:
            store(transfer, role, content.decode(), io.BytesIO(content))
        Transfer.objects.filter(pk=transfer.pk).update(created_at=created_at)
    for _ in range(2):
        sweep()
        run_jobs()
    assert set(Job.objects.values_list("state", "attempts")) == {("done", 1)}
    assert bytes(Upload.objects.get().content) == b"new"
    assert [bytes(file.content) for file in StoredFile.objects.all()] == [b"new"] * len(StoredFile.Role)
    assert Chunk.objects.count() == 1 + len(StoredFile.Role)


def test_what_a_killed_query_spilled_is_removed(settings, tmp_path):
    settings.HOME = tmp_path
    (tmp_path / f"spill-{2**30}").mkdir()
    in_use = spill_folder()
    remove_abandoned_scratch()
    assert [folder for folder in tmp_path.iterdir() if folder.is_dir()] == [in_use]
