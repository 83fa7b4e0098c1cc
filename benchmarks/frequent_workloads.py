"""Generated files for the miners that count support."""

from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.utility_workloads import Shape


def _lines(shape: Shape, seed: int) -> Iterator[str]:
    for block in shape(np.random.default_rng(seed)):
        items = list(map(str, block.items.tolist()))
        yield from (" ".join(items[start:end]) for start, end in pairwise(block.offsets.tolist()))


def write_baskets(shape: Shape, rows: int, seed: int, path: Path) -> None:
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in islice(_lines(shape, seed), rows))


def write_visits(shape: Shape, patients: int, seed: int, path: Path) -> None:
    """Each patient has from 2 to 12 visits."""
    visits = _lines(shape, seed)
    with path.open("w") as file:
        for count in np.random.default_rng(seed).integers(2, 13, patients).tolist():
            file.write(" -1 ".join(islice(visits, count)) + " -1 -2\n")


def write_courses(
    patients: int, seed: int, path: Path, items: int, most_visits: int, most_items: int
) -> None:
    """Visits that draw on few items, of which some are far commoner than others."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(2, items + 2)
    with path.open("w") as file:
        for count in random.integers(most_visits // 3, most_visits + 1, patients).tolist():
            drawn = random.choice(items, (count, most_items), p=shares / shares.sum()) + 1
            sizes = random.integers(1, most_items + 1, count).tolist()
            visits = (sorted(set(row[:size])) for row, size in zip(drawn.tolist(), sizes, strict=True))
            file.write("".join(f"{' '.join(map(str, visit))} -1 " for visit in visits) + "-2\n")


def write_star(facts: int, seed: int, folder: Path) -> dict[str, Path]:
    """Writes facts.csv, about 20 results for each patient, and returns the file of each dimension."""
    random = np.random.default_rng(seed)
    counts = {"patient": facts // 20, "test": 60, "day": 3650, "hospital": 25}
    frailty = random.normal(size=counts["patient"])
    keys = {key: (count * random.random(facts) ** 1.5).astype(int) for key, count in counts.items()}

    def graded(tendency: np.ndarray, cuts: list[float]) -> np.ndarray:
        return np.digitize(tendency + random.normal(size=len(tendency)), cuts)

    days, tests, hospitals = (np.arange(counts[key]) for key in ("day", "test", "hospital"))
    columns = {
        "patient": {f"history{number}": graded(frailty, [0, 1.5]) for number in range(10)},
        "test": {"analyte": tests, "panel": tests % 6, "specimen": tests % 2},
        "day": {"year": days // 365, "season": days % 365 // 92, "weekend": days % 7 // 5},
        "hospital": {"region": hospitals % 4, "teaching": hospitals % 3 // 2},
    }
    grades = graded(frailty[keys["patient"]], [-3, -2, -1, 1, 2, 3])
    pd.DataFrame(keys | {"grade": grades}).to_csv(folder / "facts.csv", index=False)
    for key, cells in columns.items():
        pd.DataFrame(cells).to_csv(folder / f"{key}.csv", index_label=key)
    return {key: folder / f"{key}.csv" for key in columns}
