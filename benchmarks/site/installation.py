"""Real commands, servers and workers on a data folder, with their own PostgreSQL and Redis."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import click

from benchmarks.servers import Postgres, Redis, free_port, is_listening, postgres_programs, wait_until

PROJECT = Path(__file__).parents[2]
POSTGRES_SETTINGS = {"shared_buffers": "1GB", "max_wal_size": "8GB"}


class Failed(click.ClickException):
    pass


@dataclass(frozen=True)
class Installation:
    home: Path
    settings: dict[str, str] = field(default_factory=dict)
    project: Path = PROJECT

    def elsewhere(self, home: Path, **settings: str) -> "Installation":
        """Another machine: the same database, broker and key, and no file in common."""
        key = {"SECRET_KEY": (self.home / "secret.key").read_text()}
        return replace(self, home=home, settings=self.settings | key | settings)

    def command(self, *arguments: object) -> str:
        return self._finish("config", *arguments)

    def call(self, function: str, *arguments: Any, module: str = "benchmarks.site.registry") -> Any:
        """Run a function of a module on this installation's database."""
        return json.loads(self._finish(module, function, json.dumps(arguments)))

    @contextmanager
    def running(self, *arguments: object) -> "Iterator[subprocess.Popen[str]]":
        with self._start("config", *arguments, stdout=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def serving(self, *options: str) -> Iterator[int]:
        """`cardiomine serve`. Gives its port."""
        port = free_port()
        with self.running("serve", "--port", port, *options):
            wait_until(lambda: is_listening(port))
            yield port

    def _finish(self, module: str, *arguments: object) -> str:
        with self._start(module, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            printed, complaint = process.communicate()
        if process.returncode:
            raise Failed(complaint[-2000:].strip() or f"Ended with {process.returncode}.")
        return printed

    def _start(self, module: str, *arguments: object, **streams: Any) -> "subprocess.Popen[str]":
        # Nothing may lead to an installation that the caller really uses.
        theirs = ("CARDIOMINE_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL", "SECRET_KEY")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
        environment |= self.settings | {"CARDIOMINE_HOME": str(self.home), "PYTHONPATH": str(self.project)}
        command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
        return subprocess.Popen(command, env=environment, text=True, **streams)


@dataclass(frozen=True)
class Services:
    folder: Path
    postgres: Postgres
    redis: Redis

    def installation(self, name: object) -> Installation:
        database = self.postgres.database(f"patients_{name}")
        return Installation(
            self.folder / f"home-{name}", {"DATABASE_URL": database, "REDIS_URL": self.redis.url}
        )

    def remove(self, name: object) -> None:
        self.postgres.sql(f"DROP DATABASE IF EXISTS patients_{name} WITH (FORCE)")
        shutil.rmtree(self.folder / f"home-{name}", ignore_errors=True)


@contextmanager
def production_services(folder: Path) -> Iterator[Services]:
    programs = postgres_programs()
    if not (programs and shutil.which("redis-server")):
        raise click.ClickException("This suite needs the servers of PostgreSQL and Redis to be installed.")
    (folder / "postgres").mkdir(parents=True, exist_ok=True)
    if os.geteuid() == 0:  # PostgreSQL then runs as another user, who has to pass through.
        folder.chmod(folder.stat().st_mode | 0o011)
    postgres, redis = Postgres(programs, folder / "postgres", **POSTGRES_SETTINGS), Redis()
    postgres.start()
    try:
        redis.start()
        try:
            yield Services(folder, postgres, redis)
        finally:
            redis.kill()
    finally:
        postgres.stop()
