"""A figure with its 95% interval, and the ways in which it is shown."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

Z_95 = 1.959964
HIDDEN = "hidden"


@dataclass(frozen=True)
class Estimate:
    """A value between `low` and `high`. It unpacks and indexes as those three.

    They are single numbers, with None for "not available", or arrays of one shape, with NaN.
    `Estimate.of` makes a single figure ready to show. `is_hidden` marks one that rests on a small count.

    >>> print(Estimate.of((0.125, 0.0772, 0.196), scale=100))
    12.5 (7.7 to 19.6)
    >>> print(Estimate(), "or", WITHHELD)
    not available or hidden
    """

    value: Any = None
    low: Any = None
    high: Any = None
    decimals: int = 1
    is_hidden: bool = False

    @classmethod
    def of(cls, interval: Iterable[Any] | None, scale: float = 1, decimals: int = 1) -> Self:
        """One figure in plain floats, times `scale`. What is not finite becomes None."""
        if interval is None:
            return cls(decimals=decimals)
        value, low, high = (None if n is None or not math.isfinite(n) else float(n) * scale for n in interval)
        return cls(value, low, high, decimals)

    @classmethod
    def around(cls, value: Any, error: Any, lowest: float = -math.inf, highest: float = math.inf) -> Self:
        """The normal interval for a standard error, cut off where the figure cannot lie."""
        return cls.of((value, max(value - Z_95 * error, lowest), min(value + Z_95 * error, highest)))

    @property
    def short(self) -> str:
        if self.value is None:
            return HIDDEN if self.is_hidden else "not available"
        return f"{self.value:,.{self.decimals}f}"

    @property
    def range(self) -> str:
        is_known = self.low is not None and self.high is not None
        return f"{self.low:,.{self.decimals}f} to {self.high:,.{self.decimals}f}" if is_known else ""

    @property
    def numbers(self) -> list[Any]:
        """The three cells that a spreadsheet or the API gets."""
        return [HIDDEN] * 3 if self.is_hidden else [n if n is None else round(n, 4) for n in self]

    def as_dict(self) -> dict[str, Any]:
        return {"value": self.value, "low": self.low, "high": self.high}

    def __str__(self) -> str:
        return f"{self.short} ({self.range})" if self.range else self.short

    def __iter__(self) -> Iterator[Any]:
        return iter((self.value, self.low, self.high))

    def __getitem__(self, position: int | slice) -> Any:
        return tuple(self)[position]

    def __len__(self) -> int:
        return 3


WITHHELD = Estimate(is_hidden=True)
