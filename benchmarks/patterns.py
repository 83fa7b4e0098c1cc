"""How often each kind of pattern search confirms chance, and how many planted effects it finds."""

from collections.abc import Iterator

from benchmarks.site.installation import Installation
from benchmarks.suite import Bench, Table

# Each kind's settings, and whether its planted findings come one after another, and not at the first visit.
KINDS: dict[str, tuple[dict[str, object], bool]] = {
    "utility": ({}, False),
    "rules": ({}, False),
    "sequences": ({}, True),
    "words": ({}, False),
    "episodes": ({"consequent": "first_heart_attack"}, True),
    "star": ({}, True),
    "trees": ({}, False),
}
PATIENTS, SIZES, STRENGTHS = 4000, (1, 2, 3), (1.5, 2, 3)


def run(bench: Bench) -> Iterator[Table]:
    shuffles, plantings = (10, 2) if bench.quick else (100, 30 if bench.long else 10)
    chance = Table(
        "Patterns: shuffled outcomes",
        ["kind", "runs", "runs that confirm anything", "CPU time of a run"],
        f"{PATIENTS:,} simulated patients, whose days of a heart attack are shuffled. Default settings.",
    )
    planted = Table(
        "Patterns: planted effects on the short list",
        [
            "kind",
            "hazard ratio",
            *(f"of {size} finding{'s' * (size > 1)}" for size in SIZES),
            "false lines a run",
        ],
        "Each run plants one effect of each size on findings drawn at random, beside those of age and sex. "
        "Found means a line with exactly its findings. A false line holds a finding that has no effect.",
    )
    site = Installation(bench.scratch)
    for kind, (settings, is_ordered) in KINDS.items():
        if not bench.wants(kind):
            continue
        arguments = kind, settings, is_ordered, bench.seed, shuffles, plantings
        measured = site.call("measure", *arguments, module="benchmarks.site.simulated_outcomes")
        chance.add(kind, shuffles, measured["confirming"], f"{measured['seconds']:.1f} s")
        # At a true 5%, more than 11 of 100 come up less than once in 200.
        bench.agree(f"{kind} confirms chance", measured["confirming"] <= max(3, 0.11 * shuffles))
        for strength, (found, false_lines) in zip(STRENGTHS, measured["planted"], strict=True):
            cells = ("too long" if count is None else f"{count} of {plantings}" for count in found)
            planted.add(kind, f"{strength:g}", *cells, f"{false_lines / plantings:.1f}")
    yield from (chance, planted)
