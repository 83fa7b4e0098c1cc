"""Borgelt's FP-growth. Each function returns its time up to the returned list, then writes it out."""

import math
import time
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import fim


def itemsets(file: str, support: str, target: str, output: str) -> float:
    started = time.perf_counter()
    with Path(file).open() as lines:
        transactions = [list(map(int, line.split())) for line in lines]
    return _mine(
        transactions, support, target, started, output, lambda items: " ".join(map(str, sorted(items)))
    )


def star(facts: str, dimensions: dict[str, str], support: str, output: str) -> float:
    """A pandas join, with every cell turned into a small integer before it."""
    import pandas as pd

    words: list[str] = []

    def read(file: str) -> pd.DataFrame:
        table = pd.read_csv(file)
        for name in table.columns.difference(list(dimensions)):
            codes, values = table[name].factorize()
            table[name] = codes + len(words)
            words.extend(f"{name}={value}" for value in values)
        return table

    started = time.perf_counter()
    joined = read(facts)
    for key, file in dimensions.items():
        joined = joined.merge(read(file), on=key).drop(columns=key)
    transactions = joined.to_numpy().tolist()
    return _mine(
        transactions, support, "s", started, output, lambda items: " & ".join(sorted(words[i] for i in items))
    )


def _mine(
    transactions: list[list[int]],
    support: str,
    target: str,
    started: float,
    output: str,
    spell: Callable[[tuple[int, ...]], str],
) -> float:
    count = math.ceil(Fraction(support[:-1]) * len(transactions) / 100) if "%" in support else int(support)
    found = fim.fpgrowth(transactions, target=target, supp=-count, report="a")
    seconds = time.perf_counter() - started
    with Path(output).open("w") as file:
        file.writelines(f"{spell(items)} #SUP: {times}\n" for items, times in found)
    return seconds
