"""Search, list and patient page in a small and a large hospital, on each database."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from urllib.parse import quote

from benchmarks.site.installation import Installation, production_services
from benchmarks.site.operations import STEADY_PAGES, STEADY_RATIO
from benchmarks.site.person import Person
from benchmarks.suite import Bench, Table

SMALL = 10_000
ROUNDS = 31
PAGES = {
    name: path
    for name, path in STEADY_PAGES.items()
    if name.startswith(("list", "search", "record")) and "patterns" not in name
}


def run(bench: Bench) -> Iterator[Table]:
    sizes = bench.patients or ([500, 5_000] if bench.quick else [SMALL, 1_000_000 if bench.long else 100_000])
    folder = bench.folder or bench.scratch
    yield _compare(bench, "SQLite", sizes, lambda size: Installation(folder / f"sqlite-{size}"))
    with production_services(folder) as services:
        yield _compare(bench, "PostgreSQL", sizes, services.installation)


def _compare(
    bench: Bench, database: str, sizes: list[int], installed: Callable[[int], Installation]
) -> Table:
    table = Table(
        f"Patient pages on {database}",
        ["page", *(f"{size:,} patients" for size in sizes), "ratio", f"within {STEADY_RATIO}x"],
        f"The median of {ROUNDS} requests over HTTP, for different patients. The sizes take turns.",
    )
    prepared = [installed(size).call("prepare", size, bench.seed) for size in sizes]
    with ExitStack() as running:
        doctors = [
            Person(running.enter_context(installed(size).serving()), people["doctors"][0])
            for size, people in zip(sizes, prepared, strict=True)
        ]
        for name, path in PAGES.items():
            rounds = [
                [
                    _seconds(doctor, path, people["patients"], turn)
                    for doctor, people in zip(doctors, prepared, strict=True)
                ]
                for turn in range(ROUNDS)
            ]
            medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
            ratio = medians[-1] / medians[0]
            cells = [f"{median * 1000:.1f} ms" for median in medians]
            table.add(name, *cells, f"{ratio:.2f}x", "yes" if ratio <= STEADY_RATIO else "**no**")
    return table


def _seconds(doctor: Person, path: str, patients: list[dict[str, object]], turn: int) -> float:
    patient = {name: quote(str(value)) for name, value in patients[turn % len(patients)].items()}
    started = time.perf_counter()
    doctor.get(path.format(**patient))
    return time.perf_counter() - started
