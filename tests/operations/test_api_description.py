"""Requests generated from the OpenAPI description meet no server error. FUZZ_EXAMPLES=50 goes deeper."""

import json
import os
import subprocess
import sys

import pytest
from django.core.management import call_command

EXAMPLES = os.environ.get("FUZZ_EXAMPLES")
# These would take away the caller's own roles, and every later answer would be a 404.
SELF_HARM = "^(hospitals_suspend_create|staff_destroy)$"


def test_schemathesis_finds_no_server_error(request, tmp_path):
    site = request.getfixturevalue("production" if os.environ.get("DATABASE_URL") else "embedded")
    site.run("inside:give_the_doctor_every_role_and_some_rows")
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    depth = ["--phases=coverage,fuzzing", f"-n{EXAMPLES}"] if EXAMPLES else ["--phases=fuzzing", "-n3"]
    with site.serving("--no-worker"):
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.address}/api/v1/schema/"]
        options = [
            f"--header=Authorization: Bearer {site.token}",
            f"--exclude-operation-id-regex={SELF_HARM}",
        ]
        options += ["--checks=not_a_server_error", "--seed=1", "--no-shrink", "--suppress-health-check=all"]
        done = subprocess.run([*command, *options, *depth], cwd=tmp_path, capture_output=True, text=True)
        assert site.call("/api/v1/patients/")[0] == 200
    faults = {
        (line["message"], line["exception"], *line["stack"][-9:])
        for line in map(json.loads, site.log)
        if "stack" in line
    }
    assert done.returncode == 0, done.stdout + done.stderr + "\n\n".join(map("\n".join, faults))


@pytest.mark.parametrize(
    "body",
    [
        '{"a": "\\u0000"}',
        '{"\\ud800": 1}',
        '{"a": [1e999]}',
        f'{{"a": {2**64}}}',
        "[]",
        "[" * 10**5,
        '{"a":' * 30 + "1" + "}" * 30,
    ],
    ids=["null", "surrogate", "infinite", "huge", "list", "endless", "deep"],
)
def test_json_that_no_database_takes_is_refused(cast, client_of, body):
    answer = client_of(cast.doctor).post("/api/v1/help/", body, "application/json")
    assert (answer.status_code, list(answer.json())) == (400, ["detail"])


def test_a_null_character_in_an_address_is_refused(cast, client_of):
    assert client_of(cast.doctor).get("/api/v1/hospitals/?q=%00").status_code == 400
