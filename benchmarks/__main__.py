"""`python -m benchmarks [SUITE...]` prints each suite's tables as Markdown."""

import importlib
import os
import platform
import tempfile
from pathlib import Path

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
]


@click.command(help=f"Time CardioMine beside its peers. Suites: {', '.join(SUITES)}; all by default.")
@click.argument("suites", nargs=-1, type=click.Choice(SUITES), metavar="[SUITE]...")
@click.option("--quick", is_flag=True, help="Small workloads only.")
@click.option("--long", is_flag=True, help="Add the largest workloads, and give the peers more time.")
@click.option("--seed", type=int, help="Repeat the generated workloads of an earlier run.")
def main(suites: tuple[str, ...], quick: bool, long: bool, seed: int | None) -> None:
    seed = int.from_bytes(os.urandom(3)) if seed is None else seed
    click.echo(
        f"{available_cores()} cores, {platform.machine()}, Python {platform.python_version()}, seed {seed}."
    )
    faults = []
    for name in suites or SUITES:
        with tempfile.TemporaryDirectory(prefix="cardiomine-bench-") as scratch:
            bench = Bench(Path(scratch), seed, quick, long)
            for table in importlib.import_module(f"benchmarks.{name}").run(bench):
                click.echo(f"\n{table}")
            faults += bench.faults
    if faults:
        raise click.ClickException("Results differ: " + "; ".join(faults))


if __name__ == "__main__":
    main()
