"""How episode mining grows with the number of events."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.suite import Bench, Table
from benchmarks.timing import time_miner

EVENTS_PER_PATIENT, KINDS = 25, 30
OPTIONS = ["--min-support=1%", "--min-confidence=0.1", "--max-gap=365", "--decrease=0.1"]


def run(bench: Bench) -> Iterator[Table]:
    table = Table(
        "Episode rules",
        ["events", "rules", "all cores", "one thread", "memory", "time per event", "planted rule found"],
        f"{KINDS} kinds of event over ten years, in random row order, with {' '.join(OPTIONS)}. "
        "Linear growth keeps the time per event level.",
    )
    output = bench.scratch / "rules.csv"
    for events in (10_000, 100_000) if bench.quick else (100_000, 300_000, 1_000_000):
        file = histories(bench, events)
        parallel, single = (
            time_miner("episodes", file, *OPTIONS, output=output, threads=n) for n in (None, 1)
        )
        windows = pd.read_csv(output, index_col="episode")["window"]
        planted = bench.agree(
            f"episodes, {events} events", 50 <= windows.get("cause > sign > attack", 0) <= 60
        )
        per_event = f"{single.seconds / events * 1e6:.2f} µs"
        table.add(events, len(windows), parallel, single, parallel.memory, per_event, planted)
    yield table


def histories(bench: Bench, events: int) -> Path:
    """Random events, and in each history a cause and a sign. An early sign leads to an attack by day 60."""
    random, patients = np.random.default_rng(bench.seed), events // EVENTS_PER_PATIENT
    others = (patients, EVENTS_PER_PATIENT - 3)
    start, is_early = random.integers(3000, size=patients), random.random(patients) < 0.5
    last = start + random.integers(40, 61, patients)
    times = np.column_stack(
        [start, start + np.where(is_early, 20, 200), last, random.integers(3650, size=others)]
    )
    shares = 1 / np.arange(2, KINDS + 2)
    background = random.choice([f"event {kind}" for kind in range(KINDS)], others, p=shares / shares.sum())
    names = np.column_stack(
        [np.tile(["cause", "sign"], (patients, 1)), np.where(is_early, "attack", "check"), background]
    )
    rows = pd.DataFrame(
        {
            "patient": np.arange(patients).repeat(EVENTS_PER_PATIENT),
            "time": times.ravel(),
            "event": names.ravel(),
        }
    )
    rows.sample(frac=1, random_state=random).to_csv(path := bench.scratch / "events.csv", index=False)
    return path
