"""High-utility itemsets against SPMF, and the cost of top-k, moved thresholds and updates.

`--only` picks among the parts `best`, `hui-miner` and `reuse`, the last of which includes top-k.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks import utility_reuse, utility_workloads
from benchmarks.results import digest
from benchmarks.suite import Bench, Table
from benchmarks.timing import Timing, fastest_spmf, spmf_has, spmf_release, time_miner, time_process
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.result import mine_utility
from mining.algorithms.utility.transactions import Transactions

# The likely winner runs first, because each of the others is stopped once it has lost.
DENSE_PEERS = ("EFIM", "MEHUIM", "D2HUP")
SPARSE_PEERS = ("MEHUIM", "D2HUP", "EFIM")
LONG_RUN_PEERS = ("FHM", "HMiner", "ULB-Miner")
# After a win in more seconds than this, the same data at a larger size is given to the winner alone.
CLEAR_WIN = 1.0
# Name, threshold, peers, and whether a quick run has it.
PUBLIC = [
    ("findings", 12_000, SPARSE_PEERS, False),
    ("chess", 500_000, DENSE_PEERS, True),
    ("chess", 350_000, DENSE_PEERS, False),
    ("mushroom", 100_000, DENSE_PEERS, True),
    ("mushroom", 40_000, DENSE_PEERS, False),
    ("foodmart", 1_000, (*SPARSE_PEERS, "FHM"), True),
]
# The rows of a quick run's file, then of those that a default run and a long run add.
GENERATED = {
    utility_workloads.patients: (10_000, 100_000, 1_000_000),
    utility_workloads.diagnoses: (10_000, 100_000, 1_000_000),
    utility_workloads.clicks: (100_000, 300_000, 1_000_000),
}
FOR_UTILITY_LISTS = {"findings at 12,000", "chess at 500,000"}
# A generated file's threshold is the utility of the last of so many patterns.
GENERATED_PATTERNS = 2000
COLUMNS = [
    *("workload", "patterns", "peer", "its time", "ours", "ratio"),
    *("one thread", "ratio", "its memory", "ours", "same"),
]


class Workload(NamedTuple):
    name: str
    file: Path
    threshold: int
    peers: tuple[str, ...]
    shape: str
    rows: int = 0

    @property
    def arguments(self) -> tuple[object, ...]:
        return "utility", self.file, "--min-utility", self.threshold


class Race(NamedTuple):
    workload: Workload
    winner: str
    peer: Timing
    ours: Timing
    alone: Timing


def run(bench: Bench) -> Iterator[Table]:
    workloads = list(_workloads(bench))
    if bench.wants("best"):
        table, races = _against_the_best(bench, workloads)
        yield table
        yield _whole_commands(bench, races)
        if not bench.quick:
            yield _growth(races)
    if bench.wants("hui-miner") and not bench.quick:
        table = Table(f"HUI-Miner's utility lists against that of {spmf_release()}", COLUMNS, "Target: 50x.")
        for workload in workloads:
            if workload.name in FOR_UTILITY_LISTS:
                _race(bench, table, workload, ("HUI-Miner",), "hui-miner")
        yield table
    if bench.wants("reuse"):
        yield from utility_reuse.tables(bench, [workload[:3] for workload in workloads])


def _workloads(bench: Bench) -> Iterator[Workload]:
    for name, threshold, peers, is_quick in PUBLIC:
        if (is_quick or not bench.quick) and (file := bench.public_file(f"mining/{name}.utility.txt")):
            yield Workload(f"{name} at {threshold:,}", file, threshold, peers, name)
    for shape, sizes in GENERATED.items() if bench.wants("best") or bench.wants("reuse") else ():
        for rows in sizes[: 1 if bench.quick else 3 if bench.long else 2]:
            name = shape.__name__
            utility_workloads.write(shape, rows, bench.seed, file := bench.scratch / f"{name}-{rows}.txt")
            threshold = mine_utility(Transactions.read(file), UtilityQuery(top=GENERATED_PATTERNS)).threshold
            yield Workload(f"{name}, {rows:,} rows", file, threshold, SPARSE_PEERS, name, rows)


def _against_the_best(bench: Bench, workloads: list[Workload]) -> tuple[Table, list[Race]]:
    table = Table(f"High-utility itemsets against the best of {spmf_release()}", COLUMNS)
    races: list[Race] = []
    entered: dict[str, None] = {}
    for workload in workloads:
        peers = dict.fromkeys(filter(spmf_has, workload.peers + LONG_RUN_PEERS * bench.long))
        entered |= peers
        before = races[-1] if races and races[-1].workload.shape == workload.shape else None
        if before and before.winner in peers and before.peer.seconds > CLEAR_WIN:
            peers = {before.winner: None}
        races.append(_race(bench, table, workload, tuple(peers), "auto"))
    ratios = [race.peer.seconds / race.ours.seconds for race in races]
    alone = [race.peer.seconds / race.alone.seconds for race in races]
    over = "over " * any(race.peer.capped for race in races)
    table.note = (
        f"Geometric mean {over}{geometric_mean(ratios):.1f}x (target 20x), least {min(ratios):.1f}x "
        f"(target 10x); on one thread, {geometric_mean(alone):.1f}x and {min(alone):.1f}x. "
        f"The peers are {', '.join(entered)}. Where a winner took over {CLEAR_WIN:g} s, it alone runs on the "
        "next larger workload of that data. Memory is each process's peak, with Python or Java itself."
    )
    return table, races


def _whole_commands(bench: Bench, races: list[Race]) -> Table:
    table = Table(
        f"The whole `mine` command against the whole `java -jar` of {spmf_release()}",
        ["workload", "peer", "its time", "ours", "ratio"],
        "Target: 1.5x on each. Start-up is included, and the kernels have been compiled before.",
    )
    for workload, winner, peer, _, _ in races:
        (output := bench.scratch / "ours.txt").unlink(missing_ok=True)
        ours = time_process([sys.executable, "-m", "config", "mine", *workload.arguments, "-o", output])
        bench.agree(f"the whole command on {workload.name}", output.exists())
        theirs = Timing(peer.with_start_up, capped=peer.capped)
        table.add(workload.name, winner, theirs, ours, theirs.versus(ours))
    return table


def _growth(races: list[Race]) -> Table:
    table = Table(
        "High-utility itemsets: growth",
        ["from", "to", "rows", "time", "on one thread", "memory", "the peer's time"],
        "Target: time and memory grow no faster than the rows.",
    )
    for small, large in pairwise(races):
        if small.workload.rows and small.workload.shape == large.workload.shape:
            table.add(
                *(
                    small.workload.name,
                    large.workload.rows,
                    f"{large.workload.rows / small.workload.rows:.1f}x",
                ),
                *(large.ours.versus(small.ours), large.alone.versus(small.alone)),
                *(f"{large.ours.megabytes / small.ours.megabytes:.1f}x", large.peer.versus(small.peer)),
            )
    return table


def _race(bench: Bench, table: Table, workload: Workload, peers: tuple[str, ...], strategy: str) -> Race:
    our_output, their_output = bench.scratch / "ours.txt", bench.scratch / "theirs.txt"
    their_output.unlink(missing_ok=True)
    arguments = *workload.arguments, "--strategy", strategy
    alone = time_miner(*arguments, output=our_output, threads=1)
    ours = time_miner(*arguments, output=our_output)
    found = digest(our_output, any_item_order=True)
    cap = round(max(120 if bench.long else 60, 100 * ours.seconds))
    winner, peer = fastest_spmf(peers, workload.file, their_output, workload.threshold, cap=cap)
    if peer.capped:
        same = "not known"
    elif found != digest(their_output, any_item_order=True):
        cut = lines_cut_short(our_output, their_output) if winner == "MEHUIM" else 0
        same = bench.agree(workload.name, cut > 0) + f", but {cut:,} of its lines lack an item" * (cut > 0)
    else:
        same = "yes"
    table.add(
        *(workload.name, found.patterns, winner, peer),
        *(ours, peer.versus(ours), alone, peer.versus(alone), peer.memory, ours.memory, same),
    )
    return Race(workload, winner, peer, ours, alone)


def lines_cut_short(ours: Path, theirs: Path) -> int:
    """How many of their lines are ours without one item, or 0 if the files differ in any other way.

    MEHUIM of SPMF 2.66 leaves out an itemset's last item where no other item could have taken its place.
    """
    whole, written = _itemsets(ours), _itemsets(theirs)
    missing, extra = whole - written, written - whole
    shortened = {(items - {item}, utility) for items, utility in missing for item in items}
    utilities = [sorted(utility for _, utility in lines.elements()) for lines in (missing, extra)]
    return extra.total() if utilities[0] == utilities[1] and shortened.issuperset(extra) else 0


def _itemsets(file: Path) -> Counter[tuple[frozenset[str], int]]:
    lines = (line.partition("#UTIL:") for line in file.read_text().splitlines())
    return Counter((frozenset(items.split()), int(utility)) for items, _, utility in lines)
