"""Runs database tests again, on a PostgreSQL and a Redis that it starts on loopback.

Without paths, it runs those whose code differs by database or broker. Analyses and charts read the snapshot,
which is the same on both, so a few of their tests stand for the rest. Name `tests` to run them all.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.servers import Postgres, Redis, postgres_programs

PATHS = """
    core jobs operations records feeds notes product warehouse/test_saved_cohorts.py
    exchange/test_exports.py exchange/test_identity.py exchange/test_messages.py exchange/test_moves.py
    exchange/test_pages.py exchange/test_repeating.py exchange/test_undo.py
    people/test_audit_trail.py people/test_invitations.py people/test_leaving.py people/test_own_sign_ins.py
    people/test_patient_trail.py people/test_verification.py
    analyses/test_new_kind.py analyses/test_classes.py analyses/rules/test_interfaces.py
    prediction/test_file_scoring.py reports/test_saved_reports.py
"""

with ExitStack() as stack:
    programs = postgres_programs() or sys.exit("Install PostgreSQL's server and Redis first.")
    postgres = Postgres(programs, Path(stack.enter_context(tempfile.TemporaryDirectory())), fsync="off")
    postgres.start()
    stack.callback(postgres.crash)
    redis = Redis()
    redis.start()
    stack.callback(redis.kill)
    services = {"DATABASE_URL": postgres.database("cardiomine"), "REDIS_URL": redis.url}
    paths = " ".join(f"tests/{path}" for path in PATHS.split())
    chosen = ["-m", "database and not browser", "-o", f"testpaths={paths}"]
    command = [sys.executable, "-m", "pytest", *chosen, *sys.argv[1:]]
    sys.exit(subprocess.call(command, env=os.environ | services))
