"""A whole installation, driven from outside: its command, and its API over HTTP."""

import json
import subprocess
import sys
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from tests.fixtures.processes import COMMAND, environment_of_new_installation, running


class Installation:
    def __init__(self, home, **settings):
        self.environment = environment_of_new_installation(home) | settings

    def command(self, *arguments, succeeds=True):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)], env=self.environment, capture_output=True, text=True
        )
        assert (done.returncode == 0) == succeeds and "Traceback" not in done.stderr, done.stderr
        return done.stdout if succeeds else done.stderr

    def python(self, code):
        """Runs code with the database open, and gives what it printed."""
        start = "from config.commands.base import open_database; open_database()\n"
        return subprocess.check_output(
            [sys.executable, "-c", start + code], env=self.environment, text=True
        ).strip()

    def add_doctor(self, patients=0):
        self.token = self.python(f"from tests.operations.seed import seed; print(seed({patients}))")

    @contextmanager
    def serving(self):
        with running("serve", "--port", "0", environment=self.environment, stdout=subprocess.PIPE) as server:
            self.address = server.stdout.readline().split()[-1].rstrip("/")
            yield

    def call(self, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        request = Request(self.address + path, json.dumps(body).encode() if body else None, headers)
        try:
            with urlopen(request) as answer:
                return answer.status, json.load(answer)
        except HTTPError as refusal:
            return refusal.status, json.load(refusal) if "json" in refusal.headers["Content-Type"] else {}
