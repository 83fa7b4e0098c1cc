"""Real workers that are killed, starved of disk, or made to share a search. Each has its own data folder."""

import os
from contextlib import ExitStack, suppress

import psutil
import pytest
from django.db import transaction

from demo.patients import fill_hospital
from hospitals.gate import Gate, Use
from hospitals.models import AuditEvent, Hospital
from jobs.models import Job, SharedSearch, Worker
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.analyses.services import run_analysis_here, start_analysis
from mining.models import Analysis
from tests.analyses.results import with_patterns
from tests.fixtures.processes import environment_of_test_database, running, wait_until
from tests.jobs import kinds


@pytest.fixture
def start_worker(transactional_db, tmp_path, redis):
    with ExitStack() as stack:
        homes = iter(range(10))

        def start(**settings):
            environment = environment_of_test_database() | {
                "CARDIOMINE_HOME": str(tmp_path / str(next(homes))),
                "REDIS_URL": redis.url,
                "CARDIOMINE_JOB_SILENCE_SECONDS": "4",
                "CARDIOMINE_SHARE_AFTER_SECONDS": "0",
                "CARDIOMINE_PRELOAD": "0",
                **settings,
            }
            process = stack.enter_context(running("worker", "--queue", "long", environment=environment))
            stack.callback(process.kill)
            wait_until(Worker.objects.filter(pid=process.pid).exists)
            return process

        yield start


def sent(job):
    """This process has another broker than the workers, so their sweep sends the job."""
    Job.objects.filter(pk=job.pk).update(send_at=job.created_at)
    return job


def now(job):
    return Job.objects.get(pk=job.pk)


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def finished(job):
    wait_until(lambda: now(job).is_finished)
    return now(job)


def test_a_job_whose_worker_dies_or_hangs_is_done_exactly_once(start_worker, tmp_path):
    killed = start_worker()
    job = sent(kinds.count_once.submit("Count", until_file=str(tmp_path / "go")))
    wait_until(lambda: now(job).stage)
    killed.kill()
    killed.wait()

    frozen = start_worker()
    wait_until(lambda: now(job).attempts == 2 and now(job).heartbeat_at > now(job).started_at)
    family = [psutil.Process(frozen.pid), *psutil.Process(frozen.pid).children(recursive=True)]
    with transaction.atomic():  # On SQLite this holds the write lock, so the worker is not frozen with it.
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        os.waitpid(frozen.pid, os.WUNTRACED)
    start_worker()
    wait_until(lambda: now(job).attempts == 3)
    (tmp_path / "go").touch()
    assert finished(job).state == "done"

    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.resume()
    wait_until(lambda: Worker.objects.get(pid=frozen.pid).seen_at > now(job).finished_at)
    assert AuditEvent.objects.filter(action="job.counted").count() == 1


def test_a_greedy_job_a_full_disk_or_a_crash_harms_no_other_job(start_worker, tmp_path):
    start_worker(CARDIOMINE_JOB_MEMORY_MB="700", CARDIOMINE_THREADS="2")
    neighbour = sent(kinds.count_once.submit("Count", until_file=str(tmp_path / "go")))
    wait_until(lambda: now(neighbour).stage)
    greedy = finished(sent(kinds.greedy.submit("Greedy", megabytes=700, pid_file=str(tmp_path / "hoarder"))))
    assert "limit of 700 MB of memory. Choose fewer patients" in greedy.error
    hoarder = int((tmp_path / "hoarder").read_text())
    wait_until(lambda: not is_running(hoarder))
    assert now(neighbour).state == "running"
    (tmp_path / "go").touch()
    assert (finished(neighbour).state, now(neighbour).attempts, now(greedy).attempts) == ("done", 1, 1)

    crashed = finished(sent(kinds.killed_once.submit("Crash")))
    assert (crashed.state, crashed.attempts) == ("done", 2)
    job = sent(kinds.write_a_file.submit("Write", path="/dev/full"))
    assert "disk is full" in finished(job).error
    assert finished(sent(kinds.refuse.submit("Next"))).error == "Raise the threshold."


def test_workers_share_a_search_with_the_result_of_one_and_outlive_a_helper(start_worker, tmp_path):
    workers = {process.pid: process for process in (start_worker(), start_worker())}
    hospital, gate = Hospital.objects.create(name="Larkfen"), Gate.operator()
    fill_hospital(hospital, 300, lean=True)
    order = AnalysisForm(
        KINDS["utility"], gate.scope(hospital.pk, Use.ANALYSES), {"among": "all", "top": 300}
    )
    job = finished(sent(start_analysis(gate, order)))
    shared = Analysis.objects.get(job_id=job.pk)
    assert "2 workers" in shared.summary["reuse"]
    assert with_patterns(shared).patterns == with_patterns(run_analysis_here(gate, order)).patterns

    job = sent(kinds.shared.submit("Shared", until_file=str(tmp_path / "go")))
    wait_until(lambda: len(list(tmp_path.glob("go-*"))) == 2)
    leader = int(wait_until(lambda: now(job).stage))
    [helper] = [process for pid, process in workers.items() if pid != leader]
    helper.kill()
    helper.wait()
    (tmp_path / "go").touch()
    assert finished(job).result["shards"] == [[str(number), str(leader)] for number in range(4)]
    assert not SharedSearch.objects.exists()
