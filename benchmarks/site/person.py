"""Somebody who is signed in, and uses pages and the API over HTTP."""

import json
import secrets
import time
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlencode

from benchmarks.site.installation import Failed


class Person:
    def __init__(self, port: int, session: str) -> None:
        token = secrets.token_hex(16)
        self._port = port
        self._headers = {"Cookie": f"sessionid={session}; csrftoken={token}", "X-CSRFToken": token}

    def get(self, path: str) -> bytes:
        return self._ask("GET", path, None, "text/plain", (200,))[0]

    def is_ready(self, path: str) -> bool:
        """False if the page shows only the progress of its figures."""
        return b"Preparing the figures" not in self._ask("GET", path, None, "text/plain", (200, 202))[0]

    def submit(self, path: str, **fields: object) -> str:
        """Post a form, which has to be accepted. Returns where it leads."""
        return self._ask("POST", path, urlencode(fields), "application/x-www-form-urlencoded", (302,))[1]

    def leads_to(self, path: str) -> str:
        """Where a page sends the browser on to, if anywhere."""
        return self._ask("GET", path, None, "text/plain", (200, 302))[1]

    def post(self, path: str, body: dict[str, Any]) -> Any:
        return json.loads(self._ask("POST", path, json.dumps(body), "application/json", (200, 201, 202))[0])

    def finish(self, job: dict[str, Any]) -> dict[str, Any]:
        """Wait for a job, or an export's, asking less often the longer it takes. Returns its result."""
        started, job = time.monotonic(), {"id": job.get("job") or job["id"], "state": "queued"}
        while job["state"] in ("queued", "running"):
            time.sleep(min(0.5, 0.05 + (time.monotonic() - started) / 50))
            job = json.loads(self.get(f"/api/v1/jobs/{job['id']}/"))
        if job["state"] != "done":
            raise Failed(job["error"])
        return job["result"]

    def _ask(
        self, method: str, path: str, body: str | None, body_type: str, expected: tuple[int, ...]
    ) -> tuple[bytes, str]:
        connection = HTTPConnection("127.0.0.1", self._port, timeout=1800)
        try:
            connection.request(method, path, body, self._headers | {"Content-Type": body_type})
            response = connection.getresponse()
            content = response.read()
        finally:
            connection.close()
        if response.status not in expected:
            reason = content[:200].decode() if path.startswith("/api/") and response.status == 400 else ""
            raise Failed(f"{method} {path} answered {response.status} {reason}")
        return content, response.getheader("Location", "")
