"""Generated files for high-utility mining."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from mining.algorithms.patterns import offsets_of
from mining.algorithms.utility.transactions import Transactions

ROWS_AT_A_TIME = 10_000
Shape = Callable[[np.random.Generator], Iterator[Transactions]]


def patients(random: np.random.Generator) -> Iterator[Transactions]:
    """About 20 to 40 of 120 findings each, which a few hidden conditions bring on together."""
    findings, conditions = 120, 6
    effects = random.gamma(2, 0.35, (conditions, findings)) * (random.random((conditions, findings)) < 0.25)
    commonness, weights = random.normal(0, 0.8, findings), random.integers(1, 11, findings)
    while True:
        liability = random.normal(size=(ROWS_AT_A_TIME, conditions)) @ effects
        liability += commonness + random.normal(size=liability.shape)
        lengths = np.round(random.triangular(20, 22, 40, ROWS_AT_A_TIME)).astype(np.int64)
        _, items = np.nonzero(np.argsort(np.argsort(-liability)) < lengths[:, None])
        grades = random.choice([1, 2, 3], len(items), p=[0.6, 0.3, 0.1])
        yield Transactions.from_arrays(items + 1, weights[items] * grades, offsets_of(lengths))


def diagnoses(random: np.random.Generator) -> Iterator[Transactions]:
    """About eight of 8,000 codes each: a few are common, most are rare, and some go together."""
    codes = 8000
    popularity = random.permutation(1 / (np.arange(codes) + 5.0))
    popularity /= popularity.sum()
    companions, weights = random.choice(codes, (codes, 3), p=popularity), random.integers(1, 21, codes)
    while True:
        rows = np.repeat(np.arange(ROWS_AT_A_TIME), 1 + random.poisson(3, ROWS_AT_A_TIME))
        main = random.choice(codes, len(rows), p=popularity)
        follows = random.random((len(rows), 3)) < 0.35
        pairs = np.unique(np.r_[rows * codes + main, (rows[:, None] * codes + companions[main])[follows]])
        rows, items = np.divmod(pairs, codes)
        utilities = weights[items] * random.integers(1, 4, len(items))
        yield Transactions.from_arrays(items + 1, utilities, offsets_of(np.bincount(rows)))


def clicks(random: np.random.Generator) -> Iterator[Transactions]:
    """Visits to a site of 40,000 pages. A few pages are in most visits, and a few visits are very long."""
    pages = 40_000
    popularity = random.permutation(1 / (np.arange(pages) + 1.0) ** 1.1)
    popularity /= popularity.sum()
    weights = np.ceil(random.lognormal(1.5, 0.7, pages)).astype(np.int64)
    while True:
        lengths = np.minimum(np.ceil(random.lognormal(1.6, 1.0, ROWS_AT_A_TIME)), 300).astype(np.int64)
        rows = np.repeat(np.arange(ROWS_AT_A_TIME), lengths)
        rows, items = np.divmod(
            np.unique(rows * pages + random.choice(pages, len(rows), p=popularity)), pages
        )
        utilities = weights[items] * random.integers(1, 6, len(items))
        yield Transactions.from_arrays(items + 1, utilities, offsets_of(np.bincount(rows)))


def write(shape: Shape, rows: int, seed: int, path: Path) -> None:
    blocks = shape(np.random.default_rng(seed))
    with path.open("w") as file:
        for _ in range(rows // ROWS_AT_A_TIME):
            block = next(blocks)
            items, utilities = list(map(str, block.items.tolist())), list(map(str, block.utilities.tolist()))
            totals, offsets = (
                np.add.reduceat(block.utilities, block.offsets[:-1]).tolist(),
                block.offsets.tolist(),
            )
            for start, end, total in zip(offsets, offsets[1:], totals, strict=False):
                file.write(f"{' '.join(items[start:end])}:{total}:{' '.join(utilities[start:end])}\n")
