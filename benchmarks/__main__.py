"""`python -m benchmarks [SUITE...]` prints each suite's tables as Markdown."""

import importlib
import os
import platform
import signal
import tempfile
from pathlib import Path
from typing import Any

import click

from benchmarks.suite import Bench
from mining.algorithms.control import available_cores

# Each is a module of this package with `run(bench)`, which yields its tables.
SUITES: list[str] = [
    "prediction",
    "utility",
    "trees",
    "episodes",
    "frequent",
    "patterns",
    "classes",
    "notes",
    "series",
    "survival",
    "studies",
    "importing",
    "records",
    "reports",
    "audit",
    "bulk",
    "scale",
    "load",
    "feeds",
    "workers",
    "startup",
]


@click.command(help=f"Time CardioMine beside its peers. Suites: {', '.join(SUITES)}; all by default.")
@click.argument("suites", nargs=-1, type=click.Choice(SUITES), metavar="[SUITE]...")
@click.option("--quick", is_flag=True, help="Small workloads only.")
@click.option("--long", is_flag=True, help="Add the largest workloads, and give the peers more time.")
@click.option("--seed", type=int, help="Repeat the generated workloads of an earlier run.")
@click.option(
    "--patients", type=int, multiple=True, help="A size for bulk, scale, load or workers. Repeatable."
)
@click.option(
    "--folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Keep the databases that scale and workers fill there, for the next run.",
)
@click.option("--only", default="", metavar="REGEX", help="Of a long suite: only what matches.")
def main(suites: tuple[str, ...], seed: int | None, **options: Any) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a suite stops its servers.
    seed = int.from_bytes(os.urandom(3)) if seed is None else seed
    click.echo(
        f"{available_cores()} cores, {platform.machine()}, Python {platform.python_version()}, seed {seed}."
    )
    faults = []
    for name in suites or SUITES:
        with tempfile.TemporaryDirectory(prefix="cardiomine-bench-") as scratch:
            bench = Bench(Path(scratch), seed, **options)
            for table in importlib.import_module(f"benchmarks.{name}").run(bench):
                click.echo(f"\n{table}")
            faults += bench.faults
    if faults:
        raise click.ClickException("Wrong results or failures: " + "; ".join(faults))


if __name__ == "__main__":
    main()
