"""Runs the tests that use a database again, on a PostgreSQL and a Redis that it starts on loopback."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.servers import Postgres, Redis, postgres_programs

with ExitStack() as stack:
    programs = postgres_programs() or sys.exit("Install PostgreSQL's server and Redis first.")
    postgres = Postgres(programs, Path(stack.enter_context(tempfile.TemporaryDirectory())), fsync="off")
    postgres.start()
    stack.callback(postgres.crash)
    redis = Redis()
    redis.start()
    stack.callback(redis.kill)
    services = {"DATABASE_URL": postgres.database("cardiomine"), "REDIS_URL": redis.url}
    command = [sys.executable, "-m", "pytest", "-m", "database and not browser", *sys.argv[1:]]
    sys.exit(subprocess.call(command, env=os.environ | services))
