"""Real workers that are killed, starved of disk, or made to share a search. Each has its own data folder."""

import resource
import signal
import time
from contextlib import ExitStack

import psutil
import pytest
from django.db import transaction

from demo.patients import fill_hospital
from hospitals.gate import Gate, Use
from hospitals.models import AuditEvent, Hospital
from jobs.models import Job, SharedSearch, Worker
from mining.analyses.kinds import KINDS
from mining.analyses.order import Order
from mining.analyses.running import run_analysis_here, start_analysis
from mining.models import Analysis
from tests.fixtures.processes import environment_of_test_database, running, wait_until
from tests.jobs import kinds


@pytest.fixture
def start_worker(transactional_db, tmp_path, settings):
    with ExitStack() as stack:
        homes = iter(range(10))

        def start():
            environment = environment_of_test_database() | {
                "CARDIOMINE_HOME": str(tmp_path / str(next(homes))),
                "REDIS_URL": settings.CELERY_BROKER_URL,
                "CARDIOMINE_JOB_SILENCE_SECONDS": "6",
                "CARDIOMINE_SHARE_AFTER_SECONDS": "0",
            }
            process = stack.enter_context(running("worker", "--queue", "long", environment=environment))
            stack.callback(process.kill)
            wait_until(Worker.objects.filter(pid=process.pid).exists)
            return process

        yield start


def now(job):
    return Job.objects.get(pk=job.pk)


def finished(job):
    wait_until(lambda: now(job).is_finished)
    return now(job)


def test_a_job_whose_worker_dies_or_hangs_is_done_exactly_once(start_worker, tmp_path):
    killed = start_worker()
    job = kinds.count_once.submit("Count", until_file=str(tmp_path / "go"))
    wait_until(lambda: now(job).stage)
    killed.kill()
    killed.wait()

    frozen = start_worker()
    wait_until(lambda: now(job).attempts == 2 and now(job).heartbeat_at > now(job).started_at)
    with transaction.atomic():  # Holding the job's row, so that the worker is not frozen with a lock.
        Job.objects.filter(pk=job.pk).update(progress=0)
        frozen.send_signal(signal.SIGSTOP)
    start_worker()
    wait_until(lambda: now(job).attempts == 3)
    (tmp_path / "go").touch()
    assert finished(job).state == "done"

    frozen.send_signal(signal.SIGCONT)
    wait_until(lambda: Worker.objects.get(pid=frozen.pid).seen_at > now(job).finished_at)
    assert AuditEvent.objects.filter(action="job.counted").count() == 1


def test_a_full_disk_fails_the_job_with_its_reason_and_the_worker_lives(start_worker):
    start_worker()
    job = kinds.write_a_file.submit("Write", path="/dev/full")
    assert "disk is full" in finished(job).error
    assert finished(kinds.refuse.submit("Next")).error == "Raise the threshold."


def test_a_job_whose_worker_cannot_write_at_all_is_taken_up_when_it_can(start_worker, tmp_path):
    worker = psutil.Process(start_worker().pid)
    job = kinds.count_once.submit("Count", until_file=str(tmp_path / "go"))
    wait_until(lambda: now(job).stage)
    unlimited = worker.rlimit(resource.RLIMIT_FSIZE)
    worker.rlimit(resource.RLIMIT_FSIZE, (0, unlimited[1]))
    (tmp_path / "go").touch()
    time.sleep(1)
    worker.rlimit(resource.RLIMIT_FSIZE, unlimited)
    assert finished(job).state == "done"
    assert AuditEvent.objects.filter(action="job.counted").count() == 1


def test_workers_share_a_search_with_the_result_of_one_and_outlive_a_helper(start_worker, tmp_path):
    workers = {process.pid: process for process in (start_worker(), start_worker())}
    hospital, gate = Hospital.objects.create(name="Larkfen"), Gate.operator()
    fill_hospital(hospital, 300, lean=True)
    order = Order(KINDS["utility"], gate.scope(hospital.pk, Use.ANALYSES), {"among": "all", "top": 300})
    job = finished(start_analysis(gate, order))
    shared = Analysis.objects.get(job_id=job.pk)
    assert "2 workers" in shared.summary["reuse"]
    assert shared.patterns == run_analysis_here(gate, order).patterns

    job = kinds.shared.submit("Shared", until_file=str(tmp_path / "go"))
    wait_until(lambda: len(list(tmp_path.glob("go-*"))) == 2)
    leader = int(wait_until(lambda: now(job).stage))
    [helper] = [process for pid, process in workers.items() if pid != leader]
    helper.kill()
    helper.wait()
    (tmp_path / "go").touch()
    assert finished(job).result["shards"] == [[str(number), str(leader)] for number in range(4)]
    assert not SharedSearch.objects.exists()
