"""A running installation whose broker, database or disk fails under a doctor at work."""

import json
import resource
import select
import signal
import socket
from contextlib import suppress

import psutil
from redis import Redis

from tests.fixtures.processes import wait_until


def more(answers, status, number=3):
    wanted = len(answers[status]) + number
    wait_until(lambda: len(answers[status]) >= wanted)


def is_done(site, job_id):
    return wait_until(lambda: site.job(job_id).get("finished_at")) and site.job(job_id)["state"] == "done"


def assert_nothing_lost(site, answers, jobs):
    contents = site.run("inside:contents")
    assert set(answers[201]) <= set(contents["patients"])
    assert len(set(contents["entries"].values())) == 1, "A patient was saved in part"
    assert contents["counted"] == jobs
    assert [line for line in site.log if not line.startswith("{")] == []
    assert all("Varnek" not in line and json.loads(line)["level"] for line in site.log)


def test_doctors_save_and_jobs_wait_while_redis_is_stopped_or_emptied(embedded, redis, tmp_path):
    site, go = embedded, tmp_path / "go"
    site.environment["REDIS_URL"] = redis.url
    with site.serving(), site.doctor_at_work() as answers:
        wait_until(lambda: site.health()["status"] == "ok")
        # Two run, and the third's message is in Redis when that is emptied.
        jobs = site.run("inside:submit_counts", 3, go)
        wait_until(lambda: [site.job(job)["state"] for job in jobs].count("running") == 2)
        with Redis(port=redis.port, host="127.0.0.1") as client:
            client.flushall()
        go.touch()
        assert all(is_done(site, job) for job in jobs)

        redis.process.send_signal(signal.SIGSTOP)
        more(answers, 201)
        redis.kill()
        assert [part for part, state in site.health().items() if state is False] == ["broker"]
        [waiting] = site.run("inside:submit_counts", 1, go)
        more(answers, 201)
        assert site.job(waiting)["state"] == "queued"
        redis.start()
        assert is_done(site, waiting)
    assert not answers[503]
    assert_nothing_lost(site, answers, jobs=4)


def test_a_save_never_talks_to_the_broker(embedded):
    """So it cannot wait for one that hangs."""
    with socket.create_server(("127.0.0.1", 0)) as silent_broker:
        embedded.environment["REDIS_URL"] = f"redis://127.0.0.1:{silent_broker.getsockname()[1]}/0"
        with embedded.serving("--no-worker"):
            assert embedded.register()[0] == 201
            assert not select.select([silent_broker], [], [], 0)[0]


def test_a_crash_of_postgresql_loses_no_save_and_no_job(production, postgres, tmp_path):
    site, go = production, tmp_path / "go"
    with site.serving(), site.doctor_at_work() as answers:
        [job] = site.run("inside:submit_counts", 1, go)
        wait_until(lambda: site.job(job)["stage"])
        postgres.crash()
        try:
            go.touch()
            more(answers, 503)
            assert site.health()["database"] is False
        finally:
            postgres.start()
        more(answers, 201)
        assert is_done(site, job)
        wait_until(lambda: site.health()["status"] == "ok")
    assert_nothing_lost(site, answers, jobs=1)


def test_a_disk_that_takes_no_more_refuses_saves_and_loses_none(embedded, tmp_path):
    site, go = embedded, tmp_path / "go"
    with site.serving() as server, site.doctor_at_work() as answers:
        [job] = site.run("inside:submit_counts", 1, go)
        wait_until(lambda: site.job(job)["stage"])
        processes = [psutil.Process(server.pid), *psutil.Process(server.pid).children()]
        for process in processes:
            process.rlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        go.touch()
        more(answers, 503, 10)
        assert site.call("/api/v1/variables/")[0] == 200
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        more(answers, 201)
        assert is_done(site, job)
    assert_nothing_lost(site, answers, jobs=1)


def test_serve_replaces_a_killed_worker_and_takes_its_workers_along_when_it_is_killed(embedded, tmp_path):
    site, go = embedded, tmp_path / "go"
    with site.serving() as server:
        [job] = site.run("inside:submit_counts", 1, go)
        wait_until(lambda: site.job(job)["stage"])
        for worker in psutil.Process(server.pid).children():
            worker.kill()
        go.touch()
        assert is_done(site, job)
        workers, (status, saved) = psutil.Process(server.pid).children(), site.register()
        server.kill()
    wait_until(lambda: not any(map(is_alive, workers)))
    assert_nothing_lost(site, {status: [saved]}, jobs=1)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
