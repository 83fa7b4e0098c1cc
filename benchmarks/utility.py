"""High-utility itemsets against SPMF, and the cost of top-k, moved thresholds and updates."""

from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks import utility_reuse, utility_workloads
from benchmarks.results import digest
from benchmarks.suite import Bench, Table
from benchmarks.timing import Timing, fastest_spmf, time_miner
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.result import mine_utility
from mining.algorithms.utility.transactions import Transactions

# The likely winner runs first, because each of the others is stopped once it has lost.
DENSE_PEERS = ("EFIM", "D2HUP", "HMiner", "FHM", "ULB-Miner")
SPARSE_PEERS = ("D2HUP", "EFIM", "FHM", "ULB-Miner", "HMiner")
# Name, threshold, peers, and whether a quick run has it.
PUBLIC = [
    ("findings", 12_000, SPARSE_PEERS, False),
    ("chess", 500_000, DENSE_PEERS, True),
    ("chess", 350_000, DENSE_PEERS, False),
    ("mushroom", 100_000, DENSE_PEERS, True),
    ("mushroom", 40_000, DENSE_PEERS, False),
    ("foodmart", 1_000, SPARSE_PEERS, True),
]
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
    shape: str = ""
    rows: int = 0


def run(bench: Bench) -> Iterator[Table]:
    workloads = list(_workloads(bench))
    yield _against_the_best(bench, workloads)
    if not bench.quick:
        table = Table("HUI-Miner's utility lists against SPMF's HUI-Miner", COLUMNS, "Target: 20x.")
        for workload in workloads:
            if workload.name in FOR_UTILITY_LISTS:
                _compare(bench, table, workload, ("HUI-Miner",), "hui-miner")
        yield table
    yield from utility_reuse.tables(bench, [workload[:3] for workload in workloads])


def _workloads(bench: Bench) -> Iterator[Workload]:
    for name, threshold, peers, is_quick in PUBLIC:
        if (is_quick or not bench.quick) and (file := bench.public_file(f"mining/{name}.utility.txt")):
            yield Workload(f"{name} at {threshold:,}", file, threshold, peers)
    for shape in (utility_workloads.patients, utility_workloads.diagnoses):
        for rows in (10_000, 100_000, 1_000_000)[: 1 if bench.quick else 3 if bench.long else 2]:
            file = bench.scratch / f"{shape.__name__}-{rows}.txt"
            utility_workloads.write(shape, rows, bench.seed, file)
            threshold = mine_utility(Transactions.read(file), UtilityQuery(top=GENERATED_PATTERNS)).threshold
            yield Workload(
                f"{shape.__name__}, {rows:,} rows", file, threshold, SPARSE_PEERS, shape.__name__, rows
            )


def _against_the_best(bench: Bench, workloads: list[Workload]) -> Table:
    table = Table(
        "High-utility itemsets against the best of SPMF's EFIM, D2HUP, HMiner, FHM and ULB-Miner", COLUMNS
    )
    most_rows_for_all_peers = 100_000 if bench.long else 10_000
    winners: dict[str, str] = {}
    ratios, one_thread_ratios, any_capped = [], [], False
    for workload in workloads:
        peers = workload.peers
        if workload.rows > most_rows_for_all_peers and winners[workload.shape] in peers:
            peers = (winners[workload.shape],)
        winners[workload.shape], peer, ours, alone = _compare(bench, table, workload, peers, "auto")
        ratios.append(peer.seconds / ours.seconds)
        one_thread_ratios.append(peer.seconds / alone.seconds)
        any_capped |= peer.capped
    table.note = (
        f"Geometric mean {'over ' if any_capped else ''}{geometric_mean(ratios):.1f}x (target 15x), "
        f"least {min(ratios):.1f}x (target 5x); on one thread, {geometric_mean(one_thread_ratios):.1f}x "
        f"and {min(one_thread_ratios):.1f}x. Above {most_rows_for_all_peers:,} generated rows, only the peer "
        "that won at the size before is run. Memory is each process's peak, with Python or Java itself."
    )
    return table


def _compare(
    bench: Bench, table: Table, workload: Workload, peers: tuple[str, ...], strategy: str
) -> tuple[str, Timing, Timing, Timing]:
    our_output, their_output = bench.scratch / "ours.txt", bench.scratch / "theirs.txt"
    arguments = "utility", workload.file, "--min-utility", workload.threshold, "--strategy", strategy
    alone = time_miner(*arguments, output=our_output, threads=1)
    ours = time_miner(*arguments, output=our_output)
    cap = round(max(120 if bench.long else 60, 30 * ours.seconds))
    winner, peer = fastest_spmf(peers, workload.file, their_output, workload.threshold, cap=cap)
    found = digest(our_output, any_item_order=True)
    same = (
        "not known"
        if peer.capped
        else bench.agree(workload.name, found == digest(their_output, any_item_order=True))
    )
    table.add(
        *(workload.name, found.patterns, winner, peer),
        *(ours, peer.versus(ours), alone, peer.versus(alone), peer.memory, ours.memory, same),
    )
    return winner, peer, ours, alone
