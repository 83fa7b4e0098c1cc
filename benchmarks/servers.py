"""A PostgreSQL and a Redis of one's own, on loopback, for benchmarks and tests to stop and start."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], Any], seconds: float = 180) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "The condition never held"
        time.sleep(0.1)
    return found


def postgres_programs() -> Path | None:
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


class Postgres:
    def __init__(self, programs: Path, folder: Path, **settings: str) -> None:
        """A folder that already holds its databases is used as it is."""
        self.programs, self.folder, self.settings, self.port = programs, folder, settings, free_port()
        self.user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self.user:
            shutil.chown(folder, self.user)
        if not (folder / "data").exists():
            self.run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync", "data")

    def run(self, program: str, *arguments: str) -> str:
        command = [str(self.programs / program), *arguments]
        return subprocess.check_output(command, cwd=self.folder, user=self.user, text=True)

    def start(self) -> None:
        settings = " ".join(f"-c {name}={value}" for name, value in self.settings.items())
        options = f"-h 127.0.0.1 -p {self.port} -k '' {settings}"
        self.run("pg_ctl", "start", "-D", "data", "-l", "log", "-t", "600", "-o", options)

    def stop(self) -> None:
        self.run("pg_ctl", "stop", "-D", "data", "-t", "600")

    def crash(self) -> None:
        self.run("pg_ctl", "stop", "-D", "data", "--mode=immediate")

    @property
    def pid(self) -> int:
        return int((self.folder / "data" / "postmaster.pid").read_text().split()[0])

    def sql(self, statement: str) -> str:
        return self.run(
            "psql", self._url("postgres"), "-XAtq", "-c", "SET client_min_messages = error", "-c", statement
        )

    def database(self, name: str) -> str:
        """The address of a database, which is made if it is missing."""
        if name not in self.sql("SELECT datname FROM pg_database").split():
            self.sql(f"CREATE DATABASE {name}")
        return self._url(name)

    def new_database(self) -> str:
        return self.database(f"new_{os.urandom(4).hex()}")

    def _url(self, name: str) -> str:
        return f"postgres://postgres@127.0.0.1:{self.port}/{name}"


class Redis:
    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self) -> None:
        """Always empty: it keeps nothing on disk."""
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
