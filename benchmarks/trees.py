"""Frequent subtrees beside Zaki's SLEUTH, which is timed where the variable SLEUTH names its program."""

import os
import re
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.suite import Bench, Table
from benchmarks.timing import Timing, time_miner, time_process

# Our options, and SLEUTH's.
KINDS = {
    "ordered induced": (["--induced"], ["-O", "-I"]),
    "ordered embedded": ([], ["-O"]),
    "unordered embedded": (["--unordered"], []),
}
BRANCHES, GROUPS, FINDINGS = 4, 4, 5


def run(bench: Bench) -> Iterator[Table]:
    patients = patient_trees(bench, 10_000)
    workloads = [(patients, 300, "ordered induced"), (patients, 900, "ordered embedded")]
    workloads += [(patients, 1500, kind) for kind in KINDS]
    if logs := bench.public_file("mining/cslogs.trees.txt"):
        workloads = [(logs, 12, kind) for kind in KINDS] + workloads
    yield beside_sleuth(bench, workloads[:1] if bench.quick else workloads)
    yield growth(bench)


def beside_sleuth(bench: Bench, workloads: list[tuple[Path, int, str]]) -> Table:
    sleuth, output = os.environ.get("SLEUTH"), bench.scratch / "subtrees.txt"
    table = Table(
        "Frequent subtrees",
        [
            *("trees", "support", "kind", "subtrees", "all cores", "one thread", "memory"),
            *("SLEUTH", "its memory", "ratio (target 3x)", "one thread", "same"),
        ],
        "SLEUTH's time is the one that it reports."
        if sleuth
        else "Set SLEUTH to its program to time the peer.",
    )
    for file, support, kind in workloads:
        ours, theirs = KINDS[kind]
        arguments = ["trees", file, "--min-support", support, *ours]
        parallel, single = (time_miner(*arguments, output=output, threads=threads) for threads in (None, 1))
        found, comparison = output.read_text().splitlines(), ["-"] * 5
        if sleuth:
            peer, expected = time_sleuth(
                Path(sleuth).resolve(), ["-i", file, "-S", support, "-o", *theirs], bench
            )
            same = bench.agree(f"{file.stem}, {kind}", sorted(found) == sorted(expected))
            comparison = [str(peer), peer.memory, peer.versus(parallel), peer.versus(single), same]
        table.add(file.stem, support, kind, len(found), parallel, single, parallel.memory, *comparison)
    return table


def time_sleuth(program: Path, options: list[object], bench: Bench) -> tuple[Timing, list[str]]:
    """Its timing, and its subtrees in our format."""
    # It leaves a summary in the current folder.
    with chdir(bench.scratch):
        timing = time_process([program, *options])
    lines = re.findall(r"^(\d[-\d ]*?) +- (\d+)$", timing.printed, re.MULTILINE)
    seconds = float(re.findall(r"^TIME = (\S+)", timing.printed, re.MULTILINE)[0])
    return replace(timing, seconds=seconds, printed=""), [
        f"{tree} #SUP: {support}" for tree, support in lines
    ]


def growth(bench: Bench) -> Table:
    table = Table(
        "Frequent subtrees: growth",
        ["patients", "subtrees", "all cores", "memory", "time per patient"],
        "Unordered induced subtrees of up to 8 nodes, at a support of 5%.",
    )
    output = bench.scratch / "subtrees.txt"
    for patients in (10_000, 100_000, 1_000_000)[: 1 if bench.quick else 3 if bench.long else 2]:
        options = ["--min-support=5%", "--unordered", "--induced", "--max-size=8"]
        timing = time_miner("trees", patient_trees(bench, patients), *options, output=output)
        subtrees = output.read_text().count("\n")
        table.add(patients, subtrees, timing, timing.memory, f"{timing.seconds / patients * 1e6:.1f} µs")
    return table


def patient_trees(bench: Bench, patients: int) -> Path:
    """Correlated findings under groups under four branches, in Zaki's format."""
    random = np.random.default_rng(bench.seed)
    commonness = random.normal(-1.7, 0.6, (BRANCHES, GROUPS, FINDINGS))
    with (path := bench.scratch / f"patients-{patients}.txt").open("w") as file:
        for patient in range(patients):
            has = commonness + 0.4 * random.normal() + random.normal(size=commonness.shape) > 0
            tokens, path_down = [0], ()
            for branch, group, finding in np.argwhere(has).tolist():
                nodes = 1 + branch, 10 * (1 + branch) + group, 100 * (1 + branch) + 10 * group + finding
                new = [node for node in nodes if node not in path_down]
                tokens += ([-1] * len(new) if path_down else []) + new
                path_down = nodes
            tokens += [-1] * len(path_down)
            print(patient, patient, len(tokens), *tokens, file=file)
    return path
