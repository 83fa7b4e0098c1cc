"""Fifty doctors save and read over HTTP while imports and analyses run, on both databases."""

import statistics
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import partial
from http.client import HTTPException
from itertools import count
from random import Random
from typing import Any
from urllib.parse import quote

from benchmarks.site.installation import Failed, Installation, production_services
from benchmarks.site.meter import conditions, duration
from benchmarks.site.operations import JOBS
from benchmarks.site.person import Person
from benchmarks.site.workloads import DOCTORS, HOSPITAL, write_import_file
from benchmarks.suite import Bench, Table

PAUSE_SECONDS = (1, 4)  # Between two steps of one doctor.
PATIENTS_PER_IMPORT = 10_000
SHARED_PATIENTS = 100  # So few that doctors meet in the same records.
RETRY_SECONDS = 3  # As the page of progress asks.
DRAWN = "chart, until it is drawn"
SAVE, IMPORT, ANALYSIS, EVERY_REQUEST = "save a visit", "import", "analysis", "every request"


def run(bench: Bench) -> Iterator[Table]:
    if bench.wants("SQLite"):
        yield Shift(bench, Installation(bench.scratch / "embedded")).measure("SQLite")
    if bench.wants("PostgreSQL"):
        with production_services(bench.scratch) as services:
            yield Shift(bench, services.installation("load")).measure("PostgreSQL")


def _slow(times: list[float]) -> float:
    """The 95th percentile."""
    return sorted(times)[int(0.95 * len(times))]


class Shift:
    def __init__(self, bench: Bench, site: Installation) -> None:
        self.bench, self.site = bench, site
        self.size, self.seconds = (
            max(bench.patients, default=10_000),
            20 if bench.quick else 120 if bench.long else 45,
        )
        self.cast = site.call("prepare", self.size, bench.seed)
        self.patients = self.cast["patients"][:SHARED_PATIENTS]
        self.days_ago = {patient["id"]: count(1) for patient in self.patients}
        self.times: dict[str, list[float]] = defaultdict(list)
        self.errors: list[str] = []
        self.acknowledged: list[tuple[int, str, int]] = []
        self.is_over = threading.Event()

    def measure(self, database: str) -> Table:
        with self.site.serving() as port:
            doctors = [Person(port, session) for session in self.cast["doctors"]]
            self._analyse(doctors[0])  # Loads or compiles the miner.
            doctors[0].get("/reports/gender/")
            analysing = partial(self._keep_analysing, doctors[0])
            quiet = self._work(doctors, analysing)
            busy = self._work(doctors, analysing, self._keep_importing)
        stored = set(map(tuple, self.site.call("pressures", list(self.days_ago))))
        lost = sum(save not in stored for save in self.acknowledged)
        if lost or self.errors:
            self.bench.faults.append(f"{len(self.errors)} errors and {lost} lost writes on {database}")
        table = Table(
            f"{DOCTORS} doctors for {self.seconds} s on {database}",
            [
                *("step", "done", "errors", "median", "95th percentile", "slowest"),
                *("95th percentile with no import", "ratio (target 2x)"),
            ],
            f"Lost writes: {lost} of {len(self.acknowledged):,}. The hospital began with "
            f"{self.size:,} patients, and imports in turn added and updated {PATIENTS_PER_IMPORT:,}. "
            + conditions(),
        )
        for step, times in busy.items():
            errors = sum(step in (failed, EVERY_REQUEST) for failed in self.errors)
            slow, usual = _slow(times), _slow(quiet[step]) if step in quiet else 0
            comparison = (duration(usual), f"{slow / usual:.1f}x") if usual else ("", "")
            figures = map(duration, (statistics.median(times), slow, max(times)))
            table.add(step, len(times), errors, *figures, *comparison)
        return table

    def _work(self, doctors: list[Person], *beside: Callable[[], None]) -> dict[str, list[float]]:
        """The times of each step, while the doctors work and these run beside them."""
        self.times.clear()
        self.is_over.clear()
        with ThreadPoolExecutor(DOCTORS + len(beside)) as people:
            work = [people.submit(self._see_patients, doctor, seed) for seed, doctor in enumerate(doctors)]
            work += map(people.submit, beside)
            try:
                time.sleep(self.seconds)
            finally:
                self.is_over.set()
            for each in work:
                each.result()
        steps = self.times.keys() - {IMPORT, ANALYSIS, DRAWN}
        requests = [each for step in steps for each in self.times[step]]
        return dict(sorted(self.times.items())) | {EVERY_REQUEST: requests}

    def _see_patients(self, doctor: Person, seed: int) -> None:
        random = Random(self.bench.seed + seed)
        while not self.is_over.is_set():
            patient = random.choice(self.patients)
            record = f"/patients/{patient['id']}/"
            steps: list[tuple[Any, ...]] = [
                ("search", doctor.get, f"/patients/?q={quote(patient['family_name'])}"),
                ("open a record", doctor.get, record),
                ("open the visit form", doctor.get, f"{record}visits/new/"),
                (SAVE, self._save, doctor, patient["id"], random.randint(100, 180)),
                ("open a record", doctor.get, record),
                *[(DRAWN, self._see_chart, doctor)] * (random.random() < 0.1),
            ]
            for step in steps:
                if self.is_over.wait(random.uniform(*PAUSE_SECONDS)):
                    return
                self._time(*step)

    def _see_chart(self, doctor: Person) -> None:
        while self._time("chart", doctor.is_ready, "/reports/gender/") is False:
            time.sleep(RETRY_SECONDS)

    def _save(self, doctor: Person, patient_id: int, pressure: int) -> None:
        day = date.today() - timedelta(next(self.days_ago[patient_id]))
        visit = {"date": day, "v.sbp": pressure, "v.sbp.unit": "mmHg"}
        doctor.submit(f"/patients/{patient_id}/visits/new/", **visit)
        self.acknowledged.append((patient_id, str(day), pressure))

    def _keep_importing(self) -> None:
        for number in count():
            if self.is_over.is_set():
                return
            file = self.bench.scratch / "more.csv"
            group, is_follow_up = divmod(number, 2)
            seed, days_later = self.bench.seed + group, 90 * is_follow_up
            write_import_file(file, PATIENTS_PER_IMPORT, seed, f"F{group}-", days_later)
            self._time(IMPORT, self.site.command, "import", file, "--hospital", HOSPITAL)

    def _keep_analysing(self, doctor: Person) -> None:
        while not self.is_over.wait(1):
            self._time(ANALYSIS, self._analyse, doctor)

    def _analyse(self, doctor: Person) -> None:
        doctor.finish(doctor.post(*JOBS["analysis: utility"]))

    def _time(self, step: str, work: Callable[..., Any], *arguments: object) -> Any:
        started = time.perf_counter()
        try:
            return work(*arguments)
        except (Failed, OSError, HTTPException) as error:
            self.errors.append(step)
            print(f"{step}: {error}", file=sys.stderr)
            return None
        finally:
            self.times[step].append(time.perf_counter() - started)
