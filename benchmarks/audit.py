"""The audit of care, uncached, beside one ORM query that gives its ten main indicators and its deaths."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import beside_orm
from benchmarks.site.installation import Installation
from benchmarks.site.workloads import HOSPITAL
from benchmarks.suite import Bench, Table

TARGET = 20
MEDICINES = ("aspirin", "p2y12", "statin", "beta_blocker", "ace_inhibitor_arb")


def write_admissions(path: Path, count: int, seed: int) -> Path:
    """A row per admission, over five years, with some of each value blank."""
    random = np.random.default_rng(seed)

    def answers(*codes: str, blank: float = 0.04) -> pd.Series:
        return pd.Series(random.choice(codes, count)).mask(random.random(count) < blank)

    def numbers(low: int, high: int) -> pd.Series:
        return pd.Series(random.integers(low, high, count), dtype="Int64").mask(random.random(count) < 0.04)

    arrived = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 5 * 525_600, count), "min")

    def after(low: int, high: int) -> pd.Series:
        return pd.Series(arrived) + pd.to_timedelta(numbers(low, high), "min")

    diagnosis = answers("stemi", "nstemi", blank=0)
    strategy = answers("primary_pci", "primary_pci", "lysis", "none").where(diagnosis == "stemi")
    angiography = answers("yes", "yes", "yes", "no", "contraindicated").where(diagnosis == "nstemi")
    status = answers(*["home"] * 12, "care", "transferred", "died")
    columns = {
        "record_number": np.arange(count),
        "sex": answers("female", "male"),
        "age": random.integers(35, 95, count),
        "heart_attack": diagnosis,
        "arrival_route": answers("ambulance", "ambulance", "self", "transfer"),
        "call_at": after(-90, -20),
        "arrived_at": arrived,
        "reperfusion": strategy,
        "lysis_at": after(10, 50).where(strategy == "lysis"),
        "wire_at": after(30, 110).where(strategy == "primary_pci"),
        "angiography": angiography,
        "angiography_at": after(300, 5500).where(angiography == "yes"),
        "discharged_at": after(6000, 12_000).where(status.notna()),
        "discharge_status": status,
        "killip_class": answers("1", "1", "1", "2", "3", "4"),
        "sbp (mmHg)": numbers(90, 180),
        "heart_rate": numbers(50, 120),
        "creatinine (mg/dL)": numbers(6, 20) / 10,
        **{key: answers("yes", "no") for key in ("cardiac_arrest", "st_deviation", "marker_raised")},
        "lvef": numbers(25, 65),
        **{f"{key}_at_discharge": answers(*["yes"] * 8, "no", "contraindicated") for key in MEDICINES},
    }
    pd.DataFrame(columns).to_csv(path, index=False, date_format="%Y-%m-%d %H:%M")
    return path


def run(bench: Bench) -> Iterator[Table]:
    table = Table(
        "The audit of care, uncached",
        ["admissions", *beside_orm.columns(TARGET)],
        "The best of three, on SQLite. Ours opens the current snapshot and counts every indicator. The ORM "
        "query counts the ten main ones and the deaths, and does not allow for corrected values.",
    )
    for size in bench.patients or ([2_000] if bench.quick else [100_000]):
        site = Installation(bench.scratch / f"audit-{size}")
        file = write_admissions(bench.scratch / "admissions.csv", size, bench.seed)
        site.command("import", file, "--hospital", HOSPITAL, "--create-hospital", "--time-zone", "UTC")
        table.add(size, *beside_orm.cells(bench, f"audit of {size} admissions", TARGET, site.call("audit")))
    yield table
