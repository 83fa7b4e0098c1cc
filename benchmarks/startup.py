"""What people wait for before work begins: whole commands, the server's first pages, and a job's start."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.results import digest
from benchmarks.site.installation import Installation
from benchmarks.site.person import Person
from benchmarks.suite import Bench, Table
from benchmarks.timing import Timing, fastest_spmf, spmf_has, spmf_release, time_process
from benchmarks.utility import lines_cut_short

RUNS = 3
PATIENTS = 500
# The file, our threshold, SPMF's algorithms, and their threshold. The suite `utility` has more.
SMALL = [
    ("chess.utility", 500_000, ["EFIM"], 500_000),
    ("foodmart.utility", 1_000, ["D2HUP", "MEHUIM"], 1_000),
]
LARGE = [
    ("retail.itemsets", 5, ["FPGrowth_itemsets"], "0.0056%"),
    ("sign.sequences", 37, ["CM-SPADE"], "5%"),
    ("leviathan.sequences", "1%", ["PrefixSpan", "CM-SPADE"], "1%"),
]


def run(bench: Bench) -> Iterator[Table]:
    if bench.wants("mine"):
        yield _whole_commands(bench)
    if bench.wants("site"):
        yield _site(bench)


def _whole_commands(bench: Bench) -> Table:
    table = Table(
        f"The whole `cardiomine mine` against the whole `java -jar` of {spmf_release()}",
        ["workload", "peer", "its time", "ours", "ratio", "our memory", "same"],
        f"Ours is the best of {RUNS} runs, since the first may compile. Target: 1.5x. `--long` adds more.",
    )
    ours, theirs = bench.scratch / "ours", bench.scratch / "theirs"
    for name, threshold, algorithms, their_threshold in SMALL + LARGE * bench.long:
        if not (public := bench.public_file(f"mining/{name}.txt")):
            continue
        # SPMF's CM-SPADE fails on a blank line.
        (file := bench.scratch / name).write_text(public.read_text().strip() + "\n")
        miner = name.partition(".")[2]
        option = "--min-utility" if miner == "utility" else "--min-support"
        command = [sys.executable, "-m", "config", "mine", miner, file, option, threshold, "-o", ours]
        own = min((time_process(command) for _ in range(RUNS)), key=lambda timing: timing.seconds)
        winner, search = fastest_spmf(
            list(filter(spmf_has, algorithms)), file, theirs, their_threshold, cap=120
        )
        peer = Timing(search.with_start_up, capped=search.capped)
        found, wanted = (digest(each, any_item_order=miner != "sequences") for each in (ours, theirs))
        workload = f"{name} at {threshold}"
        is_same = found == wanted or (winner == "MEHUIM" and lines_cut_short(ours, theirs) > 0)
        table.add(workload, winner, peer, own, peer.versus(own), own.memory, bench.agree(workload, is_same))
    return table


def _site(bench: Bench) -> Table:
    table = Table(f"Starting the embedded installation, with {PATIENTS} patients", ["wait", "time"])
    site = Installation(bench.scratch / "home")

    def add(name: str, work: Callable[[], object]) -> None:
        started = time.perf_counter()
        work()
        table.add(name, Timing(time.perf_counter() - started))

    add("`cardiomine --help`", partial(site.command, "--help"))
    add("the first command, which makes the database", partial(site.command, "models", "list"))
    add("the same command again", partial(site.command, "models", "list"))
    prepared = site.call("prepare", PATIENTS, bench.seed)
    site.command("analyse", "baseline")  # It makes the snapshot.
    add("the whole `analyse baseline`", partial(site.command, "analyse", "baseline"))
    launched = time.perf_counter()
    with site.serving() as port:
        doctor = Person(port, prepared["doctors"][0])
        doctor.get("/patients/")
        table.add("from `serve` to its first answer", Timing(time.perf_counter() - launched))
        add("the first dashboard", partial(doctor.get, "/reports/"))
        add("the first audit of care", partial(doctor.get, "/care/"))
        order = {"kind": "baseline", "hospital": prepared["hospital"]}
        for which in ("first", "second"):
            add(
                f"the {which} analysis, by a worker",
                lambda: doctor.finish(doctor.post("/api/v1/analyses/", order)),
            )
    return table
