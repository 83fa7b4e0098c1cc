"""A bad setting or an unreachable service gets a sentence, never a traceback."""

import json
import shutil
import socket
import subprocess
import sys

import psycopg
import pytest

from benchmarks.servers import is_listening
from tests.fixtures.processes import free_port, running, wait_until
from tests.operations.installation import Installation
from tests.operations.sample_backup import FOLDER


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://127.0.0.1/registry"),
        ("DATABASE_URL", "postgres://user:se/cret@127.0.0.1/registry"),
        ("REDIS_URL", "127.0.0.1"),
        ("REDIS_URL", "rediss://:secret@127.0.0.1:1/0?ssl_cert_reqs=none"),
        ("EMAIL_URL", "smtp://user:se#cret@127.0.0.1"),
        ("CARDIOMINE_THREADS", "0"),
        ("CARDIOMINE_IDLE_MINUTES", "half an hour"),
        ("CARDIOMINE_TIME_ZONE", "London"),
        ("CARDIOMINE_LOG_LEVEL", "loud"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, name, value):
    refusal = Installation(tmp_path, **{name: value}).command("serve", "--port", "0", succeeds=False)
    assert name in refusal and "cret" not in refusal


@pytest.mark.slow
def test_an_unreachable_or_damaged_database_is_named(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgres://user:secret@127.0.0.1:{closed.getsockname()[1]}/registry"
        refusal = Installation(tmp_path, DATABASE_URL=url).command("worker", succeeds=False)
    assert "database cannot be used" in refusal and "secret" not in refusal
    (tmp_path / "cardiomine.sqlite3").write_text("No database" * 100)
    assert "not a database" in Installation(tmp_path).command("models", "list", succeeds=False)


def evaluated(installation, module, expression):
    """In a process with the installation's settings."""
    code = f"import json, {module}; print(json.dumps({expression}))"
    environment = installation.environment | {"DJANGO_SETTINGS_MODULE": "config.settings"}
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))


def test_a_secret_key_is_used_as_it_is_written(tmp_path):
    key, old = "$" + "k" * 40, "$" + "o" * 40
    site = Installation(tmp_path, SECRET_KEY=key, SECRET_KEY_FALLBACKS=old)
    keys = ("config.settings as s", "[s.SECRET_KEY, *s.SECRET_KEY_FALLBACKS]")
    assert evaluated(site, *keys) == [key, old]
    (tmp_path / "secret.key").write_text("used by the first release")
    assert evaluated(site, *keys) == [key, "used by the first release", old]


def test_a_database_that_is_not_utf_8_is_refused(postgres, tmp_path):
    postgres.sql("CREATE DATABASE ascii ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    site = Installation(tmp_path, DATABASE_URL=postgres.database("ascii"))
    for command in (["serve", "--port", "0"], ["restore", FOLDER / "0.1.0.zip"]):
        assert "--encoding UTF8" in site.command(*command, succeeds=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("address", "is_trusted", "is_accepted"),
    [("127.0.0.1", True, True), ("127.0.0.1", False, False), ("127.0.0.2", True, False)],
    ids=["trusted", "unknown authority", "another host's"],
)
def test_redis_over_tls_needs_a_trusted_certificate_for_its_host(tmp_path, address, is_trusted, is_accepted):
    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed")
    port = free_port()
    certify = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out certificate -subj /CN=redis -addext"
    subprocess.run([*certify.split(), f"subjectAltName=IP:{address}"], cwd=tmp_path, check=True)
    serve = f"redis-server --bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no"
    files = ["--tls-cert-file", "certificate", "--tls-key-file", "key", "--save", ""]
    trust = {"SSL_CERT_FILE": str(tmp_path / "certificate")} if is_trusted else {}
    site = Installation(tmp_path, REDIS_URL=f"rediss://127.0.0.1:{port}/0", **trust)
    with subprocess.Popen([*serve.split(), *files], cwd=tmp_path) as server:
        try:
            wait_until(lambda: is_listening(port))
            assert evaluated(site, "jobs.broker", "jobs.broker.is_reachable()") is is_accepted
        finally:
            server.kill()


def test_the_demo_never_fills_the_database_that_the_shell_names(postgres, tmp_path):
    url = postgres.new_database()
    environment = Installation(tmp_path, DATABASE_URL=url, PYTHONUNBUFFERED="1").environment
    with running("demo", "--port=0", "--patients=4", environment=environment, stdout=subprocess.PIPE) as demo:
        assert any("CardioMine is at" in line for line in demo.stdout)
    with psycopg.connect(url) as database:
        assert not database.execute("SELECT * FROM pg_tables WHERE schemaname = 'public'").fetchall()
