"""A bad setting or an unreachable service gets a sentence, never a traceback."""

import socket
import subprocess

import psycopg
import pytest

from tests.fixtures.processes import running
from tests.operations.installation import Installation


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://127.0.0.1/registry"),
        ("DATABASE_URL", "postgres://user:se/cret@127.0.0.1/registry"),
        ("REDIS_URL", "127.0.0.1"),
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


def test_the_demo_never_fills_the_database_that_the_shell_names(postgres, tmp_path):
    url = postgres.new_database()
    environment = Installation(tmp_path, DATABASE_URL=url, PYTHONUNBUFFERED="1").environment
    with running("demo", "--port=0", "--patients=4", environment=environment, stdout=subprocess.PIPE) as demo:
        assert any("CardioMine is at" in line for line in demo.stdout)
    with psycopg.connect(url) as database:
        assert not database.execute("SELECT * FROM pg_tables WHERE schemaname = 'public'").fetchall()
