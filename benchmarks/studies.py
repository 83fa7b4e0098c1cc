"""The time and memory of the analyses for a study, each as a whole command, up to a million patients."""

import json
from collections.abc import Iterator

from benchmarks.site.installation import Installation
from benchmarks.site.meter import duration, metered
from benchmarks.site.workloads import HOSPITAL
from benchmarks.suite import Bench, Table

MEMORY_LIMIT_MB = 4000
FILLED = 10_000
ADJUSTED = [word for key in ("age", "sbp", "smoking", "diabetes") for word in ("--adjust", key)]
COMMANDS = {
    "baseline table by sex": ["baseline", "--by", "sex"],
    "curves by sex, and Cox regression on 5 variables": ["survival", "--by", "sex", *ADJUSTED],
    "cumulative incidence, and logistic regression on 5 variables": [
        *("survival", "--event", "heart_attack", "--model", "logistic", "--by", "sex", *ADJUSTED)
    ],
    "latent classes": ["classes"],
    "heart attacks by month, with a forecast": ["series", "--measure", "attacks"],
    "median door to wire, with a change": ["series", "--measure", "door_to_wire", "--change", "2023-01"],
    "CUSUM": ["series", "--measure", "cusum"],
}


def run(bench: Bench) -> Iterator[Table]:
    table = Table(
        "The commands, from start to printed result",
        [
            "analysis",
            "in the registry",
            "analysed",
            "CPU time",
            "peak memory",
            f"within {MEMORY_LIMIT_MB:,} MB",
        ],
        f"The registry has {FILLED:,} synthetic patients. For a larger size, its snapshot repeats them under "
        "new ids.",
    )
    site = Installation(bench.scratch / "studies")
    site.call("prepare", FILLED, bench.seed)
    site.call("snapshot")
    for size in sorted(bench.patients or ([FILLED] if bench.quick else [FILLED, 1_000_000])):
        patients = site.call("repeat_snapshot", size)
        for name, words in COMMANDS.items():
            if not bench.wants(name):
                continue
            with metered(None) as usage:
                result = json.loads(site.command("analyse", *words, "--hospital", HOSPITAL, "--json"))
            fits = bench.agree(f"{name} on {size:,} patients", usage.megabytes <= MEMORY_LIMIT_MB)
            if words[0] == "survival":
                bench.agree(f"{name} has ratios", bool(result["effects"]))
            cost = duration(usage.cpu_seconds), f"{usage.megabytes:,.0f} MB"
            table.add(name, patients, result["summary"]["patients"], *cost, fits)
    yield table
