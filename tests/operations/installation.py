"""A whole installation, driven from outside: its command, and its API over HTTP."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from itertools import count
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from tests.fixtures.processes import COMMAND, environment_of_new_installation, running, wait_until

_record_numbers = count(1)


class Installation:
    def __init__(self, home, token="", **settings):
        self.home, self.token = home, token
        self.environment = environment_of_new_installation(home) | {"CARDIOMINE_PRELOAD": "0"} | settings

    def command(self, *arguments, succeeds=True):
        """Gives what it printed: its result, or else its refusal."""
        done = self.completed(*arguments, succeeds=succeeds)
        return done.stdout if succeeds else done.stderr

    def completed(self, *arguments, succeeds=True, typed=""):
        command = [*COMMAND, *map(str, arguments)]
        options = {"capture_output": True, "text": True, "timeout": 120}
        done = subprocess.run(command, env=self.environment, input=typed, **options)
        assert (done.returncode == 0) == succeeds and "Traceback" not in done.stderr, done.stderr
        return done

    def run(self, function, *arguments):
        """Calls a function with the installation's database open. JSON carries its result."""
        code = (
            "import json, pkgutil, sys; from config.commands.base import open_database; open_database()\n"
            "print(json.dumps(pkgutil.resolve_name(sys.argv[1])(*sys.argv[2:])))"
        )
        command = [sys.executable, "-c", code, f"tests.operations.{function}", *map(str, arguments)]
        return json.loads(subprocess.check_output(command, env=self.environment))

    @contextmanager
    def serving(self, *options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with running("serve", "--port", "0", *options, environment=self.environment, **pipes) as server:
            self.log = []
            threading.Thread(target=lambda: self.log.extend(server.stderr), daemon=True).start()
            self.address = server.stdout.readline().split()[-1].rstrip("/")
            yield server

    def call(self, path, body=None, **headers):
        headers |= {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        request = Request(self.address + path, json.dumps(body).encode() if body else None, headers)
        try:
            with urlopen(request, timeout=60) as answer:
                return answer.status, json.load(answer)
        except HTTPError as refusal:
            return refusal.status, json.load(refusal)

    def register(self):
        """Gives the status, and the record number."""
        number = f"R{next(_record_numbers)}"
        visit = {"date": "2020-01-31", "values": [{"variable": "sbp", "value": 150, "unit": "mmHg"}]}
        patient = {"record_number": number, "family_name": "Varnek", "birth_date": "1951-03-14"}
        body = patient | {"sex": "female", "visit": visit, "is_not_duplicate": True}
        return self.call("/api/v1/patients/", body)[0], number

    @contextmanager
    def doctor_at_work(self):
        """Registers patients all the while. Gives the record numbers by status, as they come."""
        answers, is_over = {201: [], 503: []}, threading.Event()

        def work():
            while not is_over.wait(0.05):
                status, number = self.register()
                answers.setdefault(status, []).append(number)

        thread = threading.Thread(target=work)
        thread.start()
        try:
            wait_until(lambda: len(answers) > 2 or answers[201])
            yield answers
        finally:
            is_over.set()
            thread.join()
        assert set(answers) == {201, 503}, answers

    def job(self, job_id):
        return self.call(f"/api/v1/jobs/{job_id}/")[1]

    def health(self):
        return self.call("/health/")[1]
