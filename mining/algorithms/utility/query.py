"""What a high-utility search looks for."""

from collections.abc import Collection
from dataclasses import dataclass

from core.errors import UserError

STRATEGIES = ("auto", "hui-miner")


@dataclass(frozen=True)
class UtilityQuery:
    """Itemsets with at least `min_utility`, or the `top` best and all tied with the last of them.

    Each holds every `required` item, no `excluded` one, and at most `max_size` items in all.
    """

    min_utility: int | None = None
    top: int | None = None
    max_size: int | None = None
    required: Collection[int] = ()
    excluded: Collection[int] = ()
    strategy: str = "auto"

    def __post_init__(self) -> None:
        for name in ("required", "excluded"):
            object.__setattr__(self, name, tuple(sorted({int(item) for item in getattr(self, name)})))
        if (self.min_utility is None) == (self.top is None):
            raise UserError("Give either a minimum utility or a number of top patterns, and not both.")
        for name, value in (
            ("minimum utility", self.min_utility),
            ("number of top patterns", self.top),
            ("largest size", self.max_size),
        ):
            if value is not None and not (1 <= value < 2**63 and value == int(value)):
                raise UserError(f"The {name} must be a whole number from 1 up that fits in 64 bits.")
        if both := set(self.required) & set(self.excluded):
            raise UserError(f"Item {min(both)} is both required and excluded. Choose one.")
        if self.max_size is not None and len(self.required) > self.max_size:
            raise UserError(
                f"{len(self.required)} items are required, but the largest size is {self.max_size}. "
                "Raise the size, or require fewer."
            )
        if self.strategy not in STRATEGIES:
            raise UserError(f"There is no strategy {self.strategy!r}. Choose {' or '.join(STRATEGIES)}.")
