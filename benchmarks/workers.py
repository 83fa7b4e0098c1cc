"""What a second worker gains on a long search, and how long a doctor waits for a short one."""

import json
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.site.installation import Installation, Services, production_services
from benchmarks.site.meter import conditions, duration, metered
from benchmarks.site.operations import ANALYSES
from benchmarks.site.person import Person
from benchmarks.site.workloads import FINDINGS_EACH, HOSPITAL
from benchmarks.suite import Bench, Table

TARGET = 1.7
LONG_SEARCH = {"among": "all", "max_size": 12, "top": 2000}
POLL_SECONDS = 0.15  # As the progress page does.
CLICKS = 7


def run(bench: Bench) -> Iterator[Table]:
    with production_services(bench.folder or bench.scratch) as services:
        if bench.wants("two workers"):
            yield _two_workers(bench, services)
        if bench.wants("click") and (file := bench.public_file("framingham/frmgham2.csv")):
            table = Table(
                "From click to result: the default analysis on Framingham",
                ["installation", "first click", "median of later clicks", "of which the job ran"],
            )
            services.remove("framingham")
            table.add("embedded", *_clicks(Installation(bench.scratch / "embedded"), file))
            table.add("PostgreSQL and Redis", *_clicks(services.installation("framingham"), file))
            table.note = f"The first click also builds the snapshot. {conditions()}"
            yield table


def _two_workers(bench: Bench, services: Services) -> Table:
    size = max(bench.patients, default=5_000 if bench.quick else 40_000)
    site = services.installation(f"findings_{size}")
    cast = site.call("prepare", size, bench.seed, "findings")
    table = Table(
        f"A long search of {size:,} patients with {FINDINGS_EACH} findings each, on one-thread workers",
        ["workers", "time", "CPU", "peak memory", "speed-up", "same result"],
    )
    runs = []
    with ExitStack() as running:
        doctor = Person(running.enter_context(site.serving("--no-worker")), cast["doctors"][0])
        for workers in (1, 2):
            machine = site.elsewhere(bench.scratch / f"worker-{workers}", CARDIOMINE_THREADS="1")
            running.enter_context(machine.running("worker", "--queue", "long"))
            site.call("await_workers", workers)
            # Whichever worker takes the job has its snapshot, and a first run loads or compiles the rest.
            machine.call("snapshot")
            doctor.finish(doctor.post(ANALYSES, {"kind": "utility", "parameters": LONG_SEARCH}))
            with metered(services.postgres.pid) as usage:
                result = doctor.finish(doctor.post(ANALYSES, {"kind": "utility", "parameters": LONG_SEARCH}))
            patterns = json.loads(doctor.get(f"{ANALYSES}{result['analysis']}/"))["patterns"]
            runs.append((usage.seconds, patterns))
            table.add(
                workers,
                duration(usage.seconds),
                duration(usage.cpu_seconds),
                f"{usage.megabytes:,.0f} MB",
                f"{runs[0][0] / usage.seconds:.2f}x",
                bench.agree("two workers", patterns == runs[0][1]),
            )
    table.note = f"Whole jobs, from order to stored result. The target is {TARGET}x. {conditions()}"
    return table


def _clicks(site: Installation, framingham: Path) -> list[str]:
    site.command("import", framingham, "--hospital", HOSPITAL, "--create-hospital", "--profile", "framingham")
    session = site.call("prepare", 0, 0)["doctors"][0]
    waits = []
    with site.serving() as port:
        doctor = Person(port, session)
        site.call("await_workers", 1)
        doctor.get("/analyses/new/utility/")
        time.sleep(10)  # The worker loads its miner as it starts.
        for _ in range(CLICKS):
            started = time.perf_counter()
            progress_page = doctor.submit("/analyses/new/utility/")
            while not (result_page := doctor.leads_to(progress_page)):
                time.sleep(POLL_SECONDS)
            doctor.get(result_page)
            waits.append(time.perf_counter() - started)
        runs = site.call("job_seconds")
    return [duration(each) for each in (waits[0], statistics.median(waits[1:]), statistics.median(runs))]
