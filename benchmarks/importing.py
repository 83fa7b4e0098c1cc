"""Importing a laboratory's CSV, beside django-import-export."""

import csv
import os
import random
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from benchmarks.suite import Bench, Table
from benchmarks.timing import Timing, time_call

TESTS = {
    "sbp": ("mmHg", 110, 190, 0),
    "heart_rate": ("/min", 50, 120, 0),
    "total_cholesterol": ("mmol/L", 3, 9, 2),
    "ldl": ("mmol/L", 1, 6, 2),
    "hdl": ("mmol/L", 0.6, 2.5, 2),
    "glucose": ("mg/dL", 70, 250, 0),
    "creatinine": ("umol/L", 50, 200, 0),
    "potassium": ("mmol/L", 3, 6, 1),
    "sodium": ("mmol/L", 128, 150, 0),
    "hs_troponin_t": ("ng/L", 3, 900, 0),
}
VISITS_PER_PATIENT = 5
PEER_RESULTS = 100_000


def run(bench: Bench) -> Iterator[Table]:
    table = Table(
        "Import",
        ["results", "a row per", "CardioMine", "memory", "results a second", "peer", "ratio", "same values"],
        "Into an empty SQLite database: up to 100,000 results on one core, and a million on every core. "
        "The peer is django-import-export at its fastest "
        "(`use_bulk`, no diffs, no query per row). It reads the file with a row per result, and checks "
        "each value, unit and date with the same functions. The median of three turns.",
    )
    for results in [20_000] if bench.quick else [10_000, PEER_RESULTS, 1_000_000]:
        files = _write_files(bench.scratch, results, bench.seed)
        runs = {layout: (path, "ours") for layout, path in files.items()}
        runs |= {"peer": (files["result"], "peer")} if results <= PEER_RESULTS else {}
        turns = [{name: _time(*each) for name, each in runs.items()} for _ in range(3)]
        medians = {name: sorted((turn[name] for turn in turns), key=lambda t: t.seconds)[1] for name in runs}
        peer = medians.pop("peer", None)
        for layout, ours in medians.items():
            same = bench.agree(
                f"import of {results:,}", ours.value[0] == results and (peer or ours).value == ours.value
            )
            beside = [peer, peer.versus(ours)] if peer else ["", ""]
            table.add(results, layout, ours, ours.memory, round(results / ours.seconds), *beside, same)
    yield table


def _write_files(folder: Path, results: int, seed: int) -> dict[str, Path]:
    chance = random.Random(seed)
    paths = {layout: folder / f"{layout}-{results}.csv" for layout in ("result", "visit")}
    with paths["result"].open("w", newline="") as long, paths["visit"].open("w", newline="") as wide:
        by_result, by_visit = csv.writer(long), csv.writer(wide)
        patient = ["record_number", "sex", "birth_date"]
        by_result.writerow([*patient, "date", "variable", "value", "unit"])
        by_visit.writerow([*patient, "visit_date", *(f"{key} ({test[0]})" for key, test in TESTS.items())])
        for number in range(results // len(TESTS) // VISITS_PER_PATIENT):
            born = date(1930, 1, 1) + timedelta(chance.randrange(20_000))
            who = [f"{number:07}", chance.choice(["female", "male"]), born]
            for day in sorted(chance.sample(range(7_000), VISITS_PER_PATIENT)):
                start = [*who, date(2005, 1, 1) + timedelta(day)]
                values = {
                    key: f"{chance.uniform(low, high):.{places}f}"
                    for key, (_, low, high, places) in TESTS.items()
                }
                by_visit.writerow([*start, *values.values()])
                by_result.writerows([*start, key, value, TESTS[key][0]] for key, value in values.items())
    return paths


def _time(path: Path, importer: str) -> Timing:
    timing = time_call(import_into_new_installation, path, importer, warm=False)
    shutil.rmtree(f"{path}-{importer}")
    seconds, *stored = timing.value
    return replace(timing, seconds=seconds, value=stored)


def import_into_new_installation(path: str, importer: str) -> tuple[float, int, float]:
    """Seconds without start-up, and the count and sum of the stored results."""
    os.environ["CARDIOMINE_HOME"] = f"{path}-{importer}"
    os.environ.pop("DATABASE_URL", None)
    from config.commands.base import open_database

    open_database()
    from django.db.models import Count, Sum
    from django.urls import reverse

    from benchmarks.importing_peer import import_with_peer
    from core.csv_files import encoding_of
    from hospitals.models import Hospital
    from patients.exchange import pipeline  # noqa: F401 - loading code is start-up
    from patients.exchange.importing import import_here
    from patients.exchange.mapping import Mapping
    from patients.models import Revision

    reverse("imports")
    encoding_of(Path(__file__))
    hospital = Hospital.objects.create(name="Benchmark")
    started = time.perf_counter()
    if importer == "ours":
        import_here(hospital, [Path(path)], Mapping())
    else:
        import_with_peer(hospital, Path(path))
    seconds = time.perf_counter() - started
    stored = Revision.objects.aggregate(count=Count("value"), total=Sum("value"))
    return seconds, stored["count"], round(stored["total"], 1)
