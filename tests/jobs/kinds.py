"""Kinds of job for the tests. A real worker imports them from here."""

import time
from datetime import timedelta

from jobs.errors import UserError
from jobs.kinds import job_kind
from jobs.models import Job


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
def refuse(run):
    raise UserError("Raise the threshold.")


@job_kind()
def crash(run, name):
    raise KeyError(name)


@job_kind(retry_on=(ConnectionError,), most_attempts=2)
def unreachable(run):
    raise ConnectionError
