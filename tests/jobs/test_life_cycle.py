from datetime import timedelta

import pytest
from django.utils import timezone

from core.errors import UserError
from core.logs import JsonLines
from hospitals.models import AuditEvent
from jobs.kinds import MOST_WAITING_PER_HOSPITAL, retry
from jobs.models import Job, SharedSearch
from jobs.runner import execute, fairest_instead_of
from jobs.scheduler import sweep
from tests.fixtures.processes import wait_until
from tests.jobs import kinds


def now(job):
    return Job.objects.get(pk=job.pk)


def test_a_real_worker_runs_short_jobs_beside_long_ones_and_cancels(worker):
    long_jobs = [kinds.endless.submit("Endless", hospital_id=hospital) for hospital in (1, 2, 3)]
    wait_until(lambda: now(long_jobs[0]).stage == "Half way")
    short = kinds.add.submit("Add", first=2, second=3)
    wait_until(lambda: now(short).is_finished)
    assert now(short).result == {"sum": 5}

    Job.objects.filter(pk__in=[job.pk for job in long_jobs]).cancel()
    next_long = kinds.refuse.submit("Refuse")
    wait_until(lambda: now(next_long).is_finished)
    assert now(next_long).error == "Raise the threshold."


def test_a_job_delivered_twice_runs_once(db):
    job = kinds.add.submit("Add", first=1, second=1)
    execute(job.pk)
    execute(job.pk)
    assert (now(job).state, now(job).attempts) == ("done", 1)


def test_a_crash_is_reported_without_its_text(db, caplog):
    job = kinds.crash.submit("Crash", name="Varnek")
    execute(job.pk)
    assert "KeyError" in now(job).error
    line = "".join(map(JsonLines().format, caplog.records))
    assert "KeyError" in line and "Varnek" not in line + now(job).error


def test_a_passing_fault_is_tried_again_and_then_fails(db):
    job = kinds.unreachable.submit("Mail")
    execute(job.pk)
    assert now(job).state == "queued"
    execute(job.pk)
    assert now(job).state == "failed"
    retry(job)
    assert now(job).state == "queued"


def test_a_job_past_its_time_limit_ends_with_advice(transactional_db):
    with pytest.raises(UserError, match=r"limit of 0 minutes.*raise the threshold"):
        kinds.overdue.run_here("Overdue")


@pytest.mark.parametrize(
    ("queue", "attempts", "state"), [("long", 1, "queued"), ("long", 3, "failed"), ("command", 1, "failed")]
)
def test_a_silent_job_is_taken_back(db, queue, attempts, state):
    job = kinds.refuse.submit("Refuse")
    long_ago = timezone.now() - timedelta(minutes=5)
    Job.objects.update(state="running", queue=queue, attempts=attempts, heartbeat_at=long_ago)
    sweep()
    assert now(job).state == state


def test_one_hospital_cannot_fill_the_queue(db):
    for _ in range(MOST_WAITING_PER_HOSPITAL):
        kinds.refuse.submit("Refuse", hospital_id=1)
    with pytest.raises(UserError, match="already waiting"):
        kinds.refuse.submit("Refuse", hospital_id=1)
    assert kinds.refuse.submit("Refuse", hospital_id=2).state == "queued"


def test_a_turn_goes_to_the_hospital_with_the_fewest_jobs_running(db):
    busy, second, other = (kinds.refuse.submit("Refuse", hospital_id=hospital) for hospital in (1, 1, 2))
    assert fairest_instead_of(str(other.pk)) == busy.pk
    Job.objects.filter(pk=busy.pk).update(state="running")
    assert fairest_instead_of(str(second.pk)) == other.pk


def test_a_job_that_has_stored_its_result_can_no_longer_be_cancelled(db):
    assert kinds.cancel_too_late.run_here("Late").state == "done"


def test_a_result_that_a_dying_attempt_stored_is_not_stored_again(db):
    job = kinds.count_once.submit("Count", until_file=__file__)
    execute(job.pk)
    Job.objects.update(state="queued")  # As the sweep would, had the worker died before its last write.
    execute(job.pk)
    assert (now(job).state, now(job).attempts) == ("done", 2)
    assert AuditEvent.objects.filter(action="job.counted").count() == 1


def test_a_job_past_its_memory_limit_fails_even_if_it_is_stuck(transactional_db, settings):
    settings.JOB_MEMORY_LIMIT_MB = 1
    with pytest.raises(UserError, match="limit of 1 MB"):
        kinds.deaf.run_here("Deaf")


def test_a_shared_search_stops_on_its_bytes_and_leaves_nothing(db, monkeypatch):
    monkeypatch.setattr("jobs.shards.MOST_BYTES", 25)
    assert kinds.echoed.run_here("Fits", text="8 bytes.").result == {"shards": 2}
    with pytest.raises(UserError, match="MB between workers"):
        kinds.echoed.run_here("The second shard does not", text="9 bytes..")
    assert not SharedSearch.objects.exists()


def test_only_its_owner_follows_a_job(cast, client_of):
    job = kinds.refuse.submit("Refuse", owner=cast.doctor, hospital_id=cast.hospital.pk)
    assert b"Waiting for a worker" in client_of(cast.doctor).get(job.get_absolute_url()).content
    assert client_of(cast.colleague).get(job.get_absolute_url()).status_code == 404
    cast.doctor.memberships.all().delete()
    assert client_of(cast.doctor).get(job.get_absolute_url()).status_code == 404
