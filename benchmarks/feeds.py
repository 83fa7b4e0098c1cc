"""HL7 v2 messages a second over MLLP, and how quick pages are meanwhile, on both databases."""

import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from typing import Any
from urllib.parse import quote

from benchmarks.servers import free_port, is_listening, wait_until
from benchmarks.site.installation import Installation, production_services
from benchmarks.site.meter import conditions, duration, metered
from benchmarks.site.person import Person
from benchmarks.site.traffic import Traffic, deliver
from benchmarks.site.workloads import HOSPITAL
from benchmarks.suite import Bench, Table

CONNECTIONS = (1, 4, 16)
_PAUSE_SECONDS = 0.5


def run(bench: Bench) -> Iterator[Table]:
    if bench.wants("PostgreSQL"):
        with production_services(bench.scratch) as services:
            yield _measure(bench, services.installation("feeds"), "PostgreSQL", services.postgres.pid)
    if bench.wants("SQLite"):
        yield _measure(bench, Installation(bench.scratch / "embedded"), "SQLite", None)


def _measure(bench: Bench, site: Installation, database: str, database_pid: int | None) -> Table:
    size, count = max(bench.patients, default=2_000), 500 if bench.quick else 2_000
    cast, port = site.call("prepare", size, bench.seed), free_port()
    columns = ["senders", "messages", "a second", "CPU for each", "page, median", "page, slowest", "right"]
    table = Table(f"A feed over MLLP on {database}", columns)
    with site.serving("--no-worker") as web, site.running("listen", "--hospital", HOSPITAL, "--port", port):
        doctor = Person(web, cast["doctors"][0])
        wait_until(lambda: is_listening(port))
        _visit(doctor, cast["patients"][0])  # Loads the templates.
        quiet = [seconds for patient in cast["patients"][:10] for seconds in _visit(doctor, patient)]
        table.add("none", 0, "", "", duration(statistics.median(quiet)), duration(max(quiet)), "")
        for connections in CONNECTIONS:
            prefix, is_over = f"HL7-{connections}-", threading.Event()
            traffic = Traffic(count, bench.seed + connections, prefix)
            with ThreadPoolExecutor(1) as pool, metered(database_pid) as usage:
                reading = pool.submit(_keep_reading, doctor, cast["patients"], is_over)
                try:
                    refused = deliver(port, traffic.messages, connections)
                finally:
                    is_over.set()
            stored, pages = site.call("fed_values", prefix), reading.result()
            is_right = not refused and stored == {"values": traffic.expected, "written_twice": 0}
            table.add(
                connections,
                count,
                round(count / usage.seconds),
                f"{1000 * usage.cpu_seconds / count:.1f} ms",
                duration(statistics.median(pages)),
                duration(max(pages)),
                bench.agree(f"feed of {connections} senders on {database}", is_right),
            )
    table.note = (
        f"The hospital began with {size:,} patients. A tenth of the messages are repeats, and they come "
        "out of order. Each sender waits for its acknowledgement. One that came before its admission is sent "
        "again, and counts once. CPU time includes the database and the "
        f"pages, which are a search and a record. {conditions()}"
    )
    return table


def _visit(doctor: Person, patient: dict[str, Any]) -> list[float]:
    times = []
    for path in (f"/patients/?q={quote(patient['family_name'])}", f"/patients/{patient['id']}/"):
        started = time.perf_counter()
        doctor.get(path)
        times.append(time.perf_counter() - started)
    return times


def _keep_reading(doctor: Person, patients: list[dict[str, Any]], is_over: threading.Event) -> list[float]:
    times = []
    for patient in cycle(patients):
        times += _visit(doctor, patient)
        if is_over.wait(_PAUSE_SECONDS):
            break
    return times
