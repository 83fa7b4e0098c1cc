"""Requests generated from the OpenAPI description meet no server error. FUZZ_EXAMPLES=50 goes deeper."""

import json
import os
import subprocess
import sys

import pytest
from django.core.management import call_command

EXAMPLES = os.environ.get("FUZZ_EXAMPLES")
DEPTH = ["--phases=coverage,fuzzing", f"-n{EXAMPLES}"] if EXAMPLES else ["--phases=fuzzing", "-n2"]
OPTIONS = [
    *("--checks=not_a_server_error", "--seed=1", "--no-shrink", "--suppress-health-check=all"),
    "--request-timeout=60",
    # These would take away the caller's own roles, and every later answer would be a 404.
    "--exclude-operation-id-regex=^(hospitals_suspend_create|staff_destroy)$",
]


def test_the_description_is_valid_and_raises_no_warning(db, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "Idempotency-Key" in (tmp_path / "schema.yaml").read_text()


def test_schemathesis_finds_no_server_error(site, tmp_path):
    site.run("inside:give_the_doctor_every_role_and_some_rows")
    with site.serving("--no-worker"):
        (tmp_path / "schema.json").write_text(json.dumps(site.call("/api/v1/schema/?format=json")[1]))
        caller = [f"--url={site.address}", f"--header=Authorization: Bearer {site.token}"]
        command = [sys.executable, "-m", "schemathesis.cli", "run", "schema.json", *caller, *OPTIONS, *DEPTH]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert site.call("/api/v1/patients/")[0] == 200
    assert done.returncode == 0, (
        done.stdout + done.stderr + "".join(line for line in site.log if "stack" in line)
    )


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
