"""The four charts, uncached, beside the same figures by the ORM; pages after a save; their size."""

import shutil
from collections.abc import Iterator
from typing import Any

from benchmarks import beside_orm
from benchmarks.site.installation import Installation
from benchmarks.site.meter import duration
from benchmarks.site.person import Person
from benchmarks.suite import Bench, Table
from reports.topics import TOPICS

TARGET = 20
MOST_SLOWER_AFTER_A_SAVE, MANY_SAVES = 3, 100


def run(bench: Bench) -> Iterator[Table]:
    sizes = bench.patients or ([500, 5_000] if bench.quick else [10_000, 100_000])
    sites = [Installation((bench.folder or bench.scratch) / f"sqlite-{size}") for size in sizes]
    casts = [site.call("prepare", size, bench.seed) for site, size in zip(sites, sizes, strict=True)]

    charts = Table(
        f"Uncached charts of {sizes[-1]:,} patients",
        ["chart", *beside_orm.columns(TARGET)],
        "The best of three, on SQLite. Ours opens the current snapshot, counts, and builds the chart. "
        "The ORM only counts, and may assume that no record was ever corrected. "
        "It takes a year of age as 365.25 days, so figures count as the same within 0.5%.",
    )
    for name, measured in sites[-1].call("charts").items():
        charts.add(name, *beside_orm.cells(bench, f"chart by {name}", TARGET, measured))
    yield charts

    lengths = []
    for site, cast in zip(sites, casts, strict=True):
        with site.serving() as port:
            reader = Person(port, cast["doctors"][0])
            lengths.append([len(reader.get(f"/reports/{topic}/")) for topic in TOPICS])
    pages = Table("Size of the report pages", ["page", *(f"{size:,} patients" for size in sizes)])
    for label, *of_each in zip(TOPICS.values(), *lengths, strict=True):
        pages.add(label, *(f"{length / 1000:.0f} kB" for length in of_each))
    yield pages
    yield _after_saves(sites[0], casts[0], sizes[-1] * (1 if bench.quick or bench.patients else 10))


def _after_saves(site: Installation, cast: dict[str, Any], patients: int) -> Table:
    size = site.call("repeat_snapshot", patients)
    times = site.call("after_saves", cast, MANY_SAVES)
    shutil.rmtree(site.home / "snapshots")
    table = Table(
        f"Pages after a save, with {size:,} patients",
        ["page", "first view", "no save", "after one save", "ratio", f"after {MANY_SAVES} saves"],
        "Whole requests, on SQLite. The snapshot's parts are copies of a smaller database's. Each save "
        f"corrects an admitted patient's pressures. The target is at most {MOST_SLOWER_AFTER_A_SAVE}x.",
    )
    for name, (first, same, saved, many) in times.items():
        table.add(name, *map(duration, (first, same, saved)), f"{saved / same:.1f}x", duration(many))
    return table
