"""The columns and cells of a table that times CardioMine beside a plain ORM query."""

from collections.abc import Sequence

from benchmarks.suite import Bench


def columns(target: int) -> list[str]:
    return ["ORM", "CardioMine", "ratio", f"{target}x", "one thread", "ratio", "same figures"]


def cells(bench: Bench, workload: str, target: int, measured: Sequence[float]) -> list[str]:
    """`measured` is the seconds of the ORM, of ours and of ours on one thread, and whether they agree."""
    peer, ours, one_thread, is_same = measured
    return [
        f"{peer * 1000:,.0f} ms",
        f"{ours * 1000:,.0f} ms",
        f"{peer / ours:.1f}x",
        "yes" if peer >= target * ours else "**no**",
        f"{one_thread * 1000:,.0f} ms",
        f"{peer / one_thread:.1f}x",
        bench.agree(workload, bool(is_same)),
    ]
