"""The risk-adjusted CUSUM for a doubling of the odds of death (Steiner and others, 2000)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

LIMIT = 4.5
ODDS_RATIO = 2
_CASES_AT_ONCE = 4096
_SIMULATED_AT_ONCE = 250_000
_MOST_SIMULATED = 20_000_000


class Signal(NamedTuple):
    """Positions of cases, from 0. The sum last left zero at `start`, and reached the limit at `case`."""

    start: int
    case: int


@dataclass(frozen=True, eq=False)
class Cusum:
    sums: np.ndarray  # After each case.
    signals: list[Signal]


def cusum(died: np.ndarray, risks: np.ndarray, limit: float = LIMIT) -> Cusum:
    """Each case adds y·ln 2 − ln(1 + p). The sum never falls below 0, and starts again after a signal.

    >>> cusum(np.array([0] * 5 + [1] * 8), np.full(13, 0.1)).signals
    [Signal(start=5, case=12)]
    """
    scores = died * np.log(ODDS_RATIO) - np.log1p((ODDS_RATIO - 1) * risks)
    sums, signals = np.empty(len(scores)), []
    done, carried, start = 0, 0.0, 0
    while done < len(scores):
        # A sum that is held at zero is the plain sum, less the lowest that it has been.
        plain = carried + np.cumsum(scores[done : done + _CASES_AT_ONCE])
        block = plain - np.minimum(np.minimum.accumulate(plain), 0)
        if len(reached := np.flatnonzero(block >= limit)):
            block = block[: reached[0] + 1]
        if len(zeros := np.flatnonzero(block == 0)):
            start = done + int(zeros[-1]) + 1
        sums[done : done + len(block)] = block
        done, carried = done + len(block), block[-1]
        if len(reached):
            signals.append(Signal(start, done - 1))
            carried, start = 0.0, done
    return Cusum(sums, signals)


def cases_per_signal(
    risks: np.ndarray, odds_ratio: float = 1, limit: float = LIMIT, *, signals: int = 400, seed: int = 0
) -> float:
    """The mean number of cases up to a signal, by simulating patients drawn from these `risks`.

    Their true odds are `odds_ratio` times those expected, so at 1 every signal is a false alarm.
    The standard error is at most 1/√signals of the result, unless the risks are so low that signals are rare.
    """
    random, ordered = np.random.default_rng(seed), np.sort(risks)
    cases = found = 0
    while found < signals and cases < _MOST_SIMULATED:
        drawn = random.choice(ordered, _SIMULATED_AT_ONCE)
        died = random.random(len(drawn)) < odds_ratio * drawn / (1 + (odds_ratio - 1) * drawn)
        cases, found = cases + len(drawn), found + len(cusum(died, drawn, limit).signals)
    return cases / max(found, 1)
