"""The four charts, uncached, beside the same figures by the ORM; and the size of each page."""

from collections.abc import Iterator

from benchmarks import beside_orm
from benchmarks.site.installation import Installation
from benchmarks.site.person import Person
from benchmarks.suite import Bench, Table
from reports.topics import TOPICS

TARGET = 10


def run(bench: Bench) -> Iterator[Table]:
    sizes = bench.patients or ([500, 5_000] if bench.quick else [10_000, 100_000])
    sites = [Installation((bench.folder or bench.scratch) / f"sqlite-{size}") for size in sizes]
    doctors = [
        site.call("prepare", size, bench.seed)["doctors"][0] for site, size in zip(sites, sizes, strict=True)
    ]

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
    for site, doctor in zip(sites, doctors, strict=True):
        with site.serving() as port:
            reader = Person(port, doctor)
            lengths.append([len(reader.get(f"/reports/{topic}/")) for topic in TOPICS])
    pages = Table("Size of the report pages", ["page", *(f"{size:,} patients" for size in sizes)])
    for label, *of_each in zip(TOPICS.values(), *lengths, strict=True):
        pages.add(label, *(f"{length / 1000:.0f} kB" for length in of_each))
    yield pages
