"""One hospital of 10,000 to 1,000,000 full records on PostgreSQL: every page, job and command."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from itertools import count, cycle
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import quote

from benchmarks.site.installation import Failed, Services, production_services
from benchmarks.site.meter import conditions, duration, metered
from benchmarks.site.operations import AFTER_A_SAVE, COMMANDS, JOBS, PAGES, STEADY_PAGES, STEADY_RATIO
from benchmarks.site.person import Person
from benchmarks.suite import Bench, Table

MEMORY_LIMIT_MB = 4096
MOST_CALLS, MOST_SECONDS_PER_PAGE = 21, 2


class Typical(NamedTuple):
    seconds: float
    cpu_seconds: float


def run(bench: Bench) -> Iterator[Table]:
    sizes = bench.patients or [10_000, 100_000, 1_000_000][: 1 if bench.quick else 3 if bench.long else 2]
    pages = {}
    with production_services(bench.folder or bench.scratch) as services:
        for size in sizes:
            timed = Size(bench, services, size)
            yield timed.measure()
            pages[size] = timed.typical
    if len(pages) > 1:
        yield _ratios(pages)


class Size:
    def __init__(self, bench: Bench, services: Services, size: int) -> None:
        self.bench, self.services, self.size = bench, services, size
        site = services.installation(size)
        # The site admin has nothing to do until the last job.
        self.site = replace(site, settings=site.settings | {"CARDIOMINE_IDLE_MINUTES": "600"})
        self.cast = self.site.call("prepare", size, bench.seed, "full")
        self.patients = cycle(self.cast["patients"])
        self.typical: dict[str, Typical] = {}
        self.table = Table(f"{size:,} patients", ["operation", "time", "first call", "CPU", "peak memory"])

    def measure(self) -> Table:
        self.once("snapshot: full", lambda: self.site.call("snapshot"))
        self._snapshot_after_save()
        with self.site.serving() as port:
            self._jobs(port)
        with self.site.serving("--no-worker") as port:
            self._pages(Person(port, self.cast["doctors"][0]))
        for name, arguments in COMMANDS.items():
            with TemporaryDirectory(dir=self.bench.scratch) as scratch:
                words = [word.format(scratch=scratch) for word in arguments]
                self.once(f"command: {name}", partial(self.site.command, *words))
        space = self.site.call("footprint")
        self.table.note = (
            f"{space['entries']:,} entries: the database takes {space['database'] / 2**20:,.0f} MB and the "
            f"snapshot {space['snapshot'] / 2**20:,.0f} MB. A page's time is the median of its later calls. "
            f"CPU time includes PostgreSQL's. Memory is that of our largest process. {conditions()}"
        )
        return self.table

    def once(self, name: str, work: Callable[[], Any]) -> None:
        if not self.bench.wants(name):
            return
        try:
            with metered(self.services.postgres.pid) as usage:
                work()
        except Failed as failure:
            self._failed(name, failure)
        else:
            self._add(name, duration(usage.seconds), "", usage.cpu_seconds, usage.megabytes)

    def often(self, name: str, call: Callable[[], Any]) -> None:
        if not self.bench.wants(name):
            return
        times: list[float] = []
        try:
            with metered(self.services.postgres.pid) as first:
                call()
            with metered(self.services.postgres.pid) as later:
                while len(times) < MOST_CALLS and sum(times) < MOST_SECONDS_PER_PAGE:
                    started = time.perf_counter()
                    call()
                    times.append(time.perf_counter() - started)
        except Failed as failure:
            self._failed(name, failure)
            return
        seconds, cpu_seconds = statistics.median(times), later.cpu_seconds / len(times)
        self.typical[name] = Typical(seconds, cpu_seconds)
        megabytes = max(first.megabytes, later.megabytes)
        self._add(name, duration(seconds), duration(first.seconds), cpu_seconds, megabytes)

    def _add(self, name: str, time: str, first: str, cpu_seconds: float, megabytes: float) -> None:
        if megabytes > MEMORY_LIMIT_MB:
            self.bench.faults.append(f"{name} passed {MEMORY_LIMIT_MB} MB at {self.size:,} patients")
        self.table.add(name, time, first, duration(cpu_seconds), f"{megabytes:,.0f} MB" if megabytes else "")

    def _failed(self, name: str, failure: Failed) -> None:
        self.bench.faults.append(f"{name} failed at {self.size:,} patients")
        self.table.add(name, f"**failed**: {failure.message.splitlines()[-1]}", "", "", "")

    def _snapshot_after_save(self) -> None:
        if self.bench.wants(name := "snapshot: after one save"):
            self.table.add(name, duration(self.site.call("snapshot", next(self.patients)["id"])), "", "", "")

    def _jobs(self, port: int) -> None:
        doctor, admin = Person(port, self.cast["doctors"][0]), Person(port, self.cast["site_admin"])

        def finish(path: str, body: dict[str, Any]) -> None:
            person = admin if path.endswith("hospital=all") else doctor
            person.finish(person.post(path, body))

        wanted = {name: job for name, job in JOBS.items() if self.bench.wants(f"job: {name}")}
        for name, (path, body) in wanted.items():
            if "kind" in body:  # A run on a few patients loads or compiles the miner.
                with suppress(Failed):
                    finish(path, body | {"parameters": {"age_min": 84, "age_max": 84, "sex": "male"}})
            self.once(f"job: {name}", partial(finish, path, body))

    def _pages(self, doctor: Person) -> None:
        latest = {"analysis": self.site.call("latest_analysis")}

        admissions = cycle(self.cast["admissions"])

        def read(path: str) -> None:
            fields = next(self.patients) | next(admissions) | latest
            doctor.get(path.format_map({name: quote(str(value)) for name, value in fields.items()}))

        # Each run takes its own time of day, so that a kept database never refuses a second result.
        moments = count(Random().randrange(1440))

        def save() -> None:
            hour, minute = divmod(next(moments) % 1440, 60)
            visit = {"date": date.today() - timedelta(2), "v.sbp": 135, "v.sbp.unit": "mmHg"}
            path = f"/patients/{next(self.patients)['id']}/visits/new/"
            doctor.submit(path, **visit, **{"v.sbp.time": f"{hour:02}:{minute:02}"})

        def after_save(path: str) -> None:
            save()
            read(path)

        for name, path in PAGES.items():
            self.often(f"page: {name}", partial(read, path))
        self.often("page: save a visit", save)
        for name in AFTER_A_SAVE:
            self.often(f"page: a save, then {name}", partial(after_save, PAGES[name]))


def _ratios(pages: dict[int, dict[str, Typical]]) -> Table:
    small, large = min(pages), max(pages)
    table = Table(
        f"Pages at {large:,} patients against {small:,}",
        ["page", f"{small:,}", f"{large:,}", "ratio", "ratio of CPU time"],
        f"The target is at most {STEADY_RATIO}x.",
    )
    for name in STEADY_PAGES:
        if (few := pages[small].get(f"page: {name}")) and (many := pages[large].get(f"page: {name}")):
            ratios = (f"{theirs / ours:.2f}x" for theirs, ours in zip(many, few, strict=True))
            table.add(name, duration(few.seconds), duration(many.seconds), *ratios)
    return table
