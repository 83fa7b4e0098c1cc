"""Import, export, backup and the first snapshot on PostgreSQL, beside the first release in the same run."""

import csv
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

import click

from benchmarks.site.installation import PROJECT, Installation, production_services
from benchmarks.site.meter import Usage, conditions, duration, metered
from benchmarks.site.workloads import HOSPITAL, write_import_file
from benchmarks.suite import Bench, Table

FIRST_RELEASE = "8e65614"
TARGETS = {"import": 4, "export": 5, "backup": 3, "first snapshot": 3}
COMPARED = ("record_number", "sex", "birth_date", "date", "variable", "comparator", "value", "unit")


def run(bench: Bench) -> Iterator[Table]:
    earlier = _check_out(bench.scratch / FIRST_RELEASE)
    with production_services(bench.scratch) as services:
        for size in bench.patients or [10_000 if bench.quick else 1_000_000 if bench.long else 100_000]:
            file = write_import_file(bench.scratch / "import.csv", size, bench.seed)
            usages: list[dict[str, Usage]] = []
            exports = set()
            for project in (PROJECT, earlier):
                site = replace(services.installation("bulk"), project=project)
                site.command("models", "list")  # Creates the tables.
                usages.append({})
                for name, step in _steps(site, file).items():
                    with metered(services.postgres.pid) as usages[-1][name]:
                        step()
                exports.add(_digest(site.home / "export.csv"))
                services.remove("bulk")
            ours, theirs = usages
            yield _table(size, ours, theirs, bench.agree(f"exports of {size:,} patients", len(exports) == 1))


def _check_out(folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=PROJECT, capture_output=True, check=False)
    if archive.returncode:
        raise click.ClickException(f"This suite needs a clone that holds commit {FIRST_RELEASE}.")
    folder.mkdir()
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def _steps(site: Installation, file: Path) -> dict[str, Callable[[], Any]]:
    hospital, export = ("--hospital", HOSPITAL), site.home / "export.csv"
    return {
        "import": lambda: site.command("import", file, *hospital, "--create-hospital"),
        "export": lambda: site.command("export", *hospital, "--format", "csv", "-o", export),
        "backup": lambda: site.command("backup", site.home / "backup"),
        "first snapshot": lambda: site.call("snapshot"),
    }


def _digest(export: Path) -> int:
    """The same for the same rows, in any order."""
    with export.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.reader(file)
        columns = list(map(next(rows).index, COMPARED))
        texts = ("\0".join([row[column] for column in columns]) for row in rows)
        return sum(int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) for text in texts)


def _table(size: int, ours: dict[str, Usage], theirs: dict[str, Usage], same: str) -> Table:
    table = Table(
        f"{size:,} patients with a visit each, beside commit {FIRST_RELEASE}",
        ["work", "then", "now", "ratio", "target", "CPU then", "CPU now", "memory then", "memory now"],
        f"Whole commands, with start-up. CPU time includes PostgreSQL's, and memory is that of the largest "
        f"process. The two exports hold the same values: {same}. {conditions()}",
    )
    for name, target in TARGETS.items():
        both = theirs[name], ours[name]
        table.add(
            name,
            *(duration(usage.seconds) for usage in both),
            f"{theirs[name].seconds / ours[name].seconds:.1f}x",
            f"{target}x",
            *(duration(usage.cpu_seconds) for usage in both),
            *(f"{usage.megabytes:,.0f} MB" for usage in both),
        )
    return table
