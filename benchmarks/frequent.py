"""Frequent itemsets and stars beside pyfim, and sequences beside SPMF."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks import pyfim_peer
from benchmarks.frequent_workloads import write_baskets, write_courses, write_star, write_visits
from benchmarks.results import digest
from benchmarks.suite import Bench, Table
from benchmarks.timing import Timing, fastest_spmf, time_call, time_miner
from benchmarks.utility_workloads import diagnoses, patients

COLUMNS = [
    *("workload", "support", "patterns", "peer", "ours", "ratio"),
    *("one thread", "ratio", "peer's memory", "our memory", "same result"),
]
TARGETS = {"all": "s", "closed": "c", "maximal": "m"}
# The patients, the items, the most visits and the most items at a visit; and the support.
COURSES = {
    "short, of few items": ((3_000, 12, 10, 3), "0.25%"),
    "long, of few items": ((500, 20, 80, 3), "92%"),
    "clicks": ((30_000, 500, 15, 1), "0.02%"),
}


def run(bench: Bench) -> Iterator[Table]:
    for name, measure in {"itemsets": _itemsets, "stars": _stars, "sequences": _sequences}.items():
        if bench.wants(name):
            yield measure(bench)


def _sizes(bench: Bench, small: int, usual: int, large: int) -> list[int]:
    return [small] if bench.quick else [small, usual, large] if bench.long else [small, usual]


def _compare(
    bench: Bench, table: Table, name: str, support: str, peer: Timing, *command: object, winner: str = ""
) -> None:
    """The peer's result is already in the scratch file `theirs`."""
    output, arguments = bench.scratch / "ours", [*command, "--min-support", support]
    alone, ours = time_miner(*arguments, output=output, threads=1), time_miner(*arguments, output=output)
    found = digest(output)
    same = "not known" if peer.capped else bench.agree(name, found == digest(bench.scratch / "theirs"))
    table.add(
        *(name, support, found.patterns, f"{winner} {peer}".strip(), ours, peer.versus(ours)),
        *(alone, peer.versus(alone), peer.memory, ours.memory, same),
    )


def _time_pyfim(bench: Bench, function: Callable[..., float], *arguments: object) -> Timing:
    timing = time_call(function, *arguments, bench.scratch / "theirs", warm=False)
    return replace(timing, seconds=timing.value)


def _itemsets(bench: Bench) -> Table:
    table = Table(
        "Frequent itemsets, beside pyfim's FP-growth",
        COLUMNS,
        "The target is 4x. pyfim is timed to its returned list; ours includes writing the file.",
    )

    def compare(name: str, file: Path, support: str, kind: str = "all") -> None:
        peer = _time_pyfim(bench, pyfim_peer.itemsets, file, support, TARGETS[kind])
        flags = [] if kind == "all" else [f"--{kind}"]
        _compare(bench, table, f"{name}, {kind}", support, peer, "itemsets", file, *flags)

    if retail := bench.public_file("mining/retail.itemsets.txt"):
        for kind in ["all"] if bench.quick else TARGETS:
            compare("retail", retail, "5", kind)
    for shape, support in ((patients, "2%"), (diagnoses, "0.02%")):
        for rows in _sizes(bench, 10_000, 100_000, 1_000_000):
            write_baskets(shape, rows, bench.seed, file := bench.scratch / "baskets")
            compare(f"{shape.__name__}, {rows:,} rows", file, support)
    return table


def _stars(bench: Bench) -> Table:
    table = Table(
        "Star patterns, beside a pandas join and pyfim", COLUMNS, "The target is 4x, in less memory."
    )
    facts, support = bench.scratch / "facts.csv", "0.5%"
    for count in _sizes(bench, 100_000, 400_000, 2_000_000):
        dimensions = write_star(count, bench.seed, bench.scratch)
        peer = _time_pyfim(bench, pyfim_peer.star, facts, dimensions, support)
        options = [f"--dimension={key}={file}" for key, file in dimensions.items()]
        _compare(bench, table, f"{count:,} facts", support, peer, "star", facts, *options)
    return table


def _sequences(bench: Bench) -> Table:
    table = Table("Sequential patterns, beside the faster of SPMF's two", COLUMNS, "The target is 15x.")

    def compare(name: str, file: Path, support: str, *algorithms: str) -> None:
        """The likelier winner goes first, since the other is then stopped once it has lost."""
        theirs, cap = bench.scratch / "theirs", 300 if bench.long else 40
        winner, peer = fastest_spmf(algorithms, file, theirs, support, cap=cap)
        _compare(bench, table, name, support, peer, "sequences", file, winner=winner)

    # 5% of sign's 730 sequences is 37.
    for name, support in [] if bench.quick else [("sign", "5%"), ("leviathan", "1%")]:
        if public := bench.public_file(f"mining/{name}.sequences.txt"):
            # SPMF's CM-SPADE fails on a blank line, and then writes a wrong result.
            (file := bench.scratch / name).write_text(public.read_text().strip() + "\n")
            compare(name, file, support, "CM-SPADE", "PrefixSpan")
    for count in [10_000, 100_000] if bench.long else [10_000]:
        write_visits(diagnoses, count, bench.seed, file := bench.scratch / "visits")
        compare(f"diagnoses, {count:,} patients", file, "2%", "PrefixSpan", "CM-SPADE")
    for name, ((count, *shape), support) in [] if bench.quick else COURSES.items():
        write_courses(count, bench.seed, file := bench.scratch / "courses", *shape)
        compare(name, file, support, "PrefixSpan", "CM-SPADE")
    return table
