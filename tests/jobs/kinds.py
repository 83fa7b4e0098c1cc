"""Kinds of job for the tests. A real worker imports them from here."""

import os
import signal
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

import psutil
from django.db import transaction

from core.errors import UserError
from core.processes import process_map
from hospitals.audit import audit
from hospitals.gate import Gate
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.shards import share_out


@job_kind(Job.Queue.SHORT)
def add(run, first, second):
    return {"sum": first + second}


@job_kind()
def endless(run):
    while True:
        run.progress(0.5, "Half way")
        time.sleep(0.01)


@job_kind(time_limit=timedelta(0))
def overdue(run):
    endless.work(run)


@job_kind()
def deaf(run):
    """Never asks whether it has to stop."""
    while run.row.exists():
        time.sleep(0.01)


@job_kind()
def refuse(run):
    raise UserError("Raise the threshold.")


@job_kind()
def crash(run, name):
    raise KeyError(name)


@job_kind(retry_on=(ConnectionError,), most_attempts=2)
def unreachable(run):
    raise ConnectionError


@job_kind()
def cancel_too_late(run):
    run.hold()
    Job.objects.all().cancel()


@job_kind()
def count_once(run, until_file):
    """Waits for the file, and then leaves one mark in the audit trail."""
    while not Path(until_file).exists():
        run.progress(0.5, "Half way")
        time.sleep(0.01)
    with transaction.atomic():
        run.hold()
        audit(Gate.operator(), "job.counted", job=str(run.job.pk))


@job_kind()
def write_a_file(run, path):
    Path(path).write_text("A result")


def hoard(pid_file, megabytes):
    Path(pid_file).write_text(str(os.getpid()))
    held = b"x" * (megabytes << 20)
    time.sleep(300)
    return len(held)


@job_kind()
def greedy(run, megabytes, pid_file):
    """The memory is in a process that it starts, and it never asks whether it has to stop."""
    with process_map() as each:
        return {"held": list(each(partial(hoard, pid_file), [megabytes]))}


@job_kind()
def killed_once(run):
    if run.job.attempts == 1:
        os.kill(os.getpid(), signal.SIGKILL)


def worker_pid():
    """Between a worker and its job is the process that forks."""
    return psutil.Process().parent().ppid()


def name_the_worker(payload, number, total, progress):
    """Each worker's first shard waits for the file, so that every worker gets one."""
    Path(payload.decode() + f"-{worker_pid()}").touch()
    while not Path(payload.decode()).exists():
        progress(0)
        time.sleep(0.01)
    return f"{number}:{worker_pid()}".encode()


@job_kind()
def shared(run, until_file):
    run.progress(0, str(worker_pid()))
    results = share_out(run, name_the_worker, until_file.encode(), run.progress)
    return {"shards": [result.decode().split(":") for result in results]}


def echo(payload, number, total, progress):
    return payload


@job_kind()
def echoed(run, text):
    return {"shards": len(share_out(run, echo, text.encode(), run.progress))}
