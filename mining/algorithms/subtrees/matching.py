"""What counts as an occurrence of a subtree, and how occurrences add up. Loads no Numba."""

from dataclasses import dataclass

from core.errors import UserError

SUPPORTS = ("transaction", "occurrence", "hybrid")


@dataclass(frozen=True)
class Matching:
    """`max_embedding` is the most levels that one link may span: 1 for induced subtrees, None for any."""

    unordered: bool = False
    max_embedding: int | None = None
    distance: bool = False
    support: str = "transaction"
    min_occurrences: int | None = None

    def __post_init__(self) -> None:
        if self.support not in SUPPORTS:
            raise UserError(f"{self.support!r} is not a kind of support. Choose from {', '.join(SUPPORTS)}.")
        if self.min_occurrences is not None and self.support != "hybrid":
            raise UserError("--min-occurrences goes only with --support hybrid.")
        if any(number is not None and number < 1 for number in (self.max_embedding, self.min_occurrences)):
            raise UserError("The level of embedding and the occurrences per tree must be at least 1.")

    @property
    def closes_directly(self) -> bool:
        """Whether closed subtrees of any size can be found without listing the others."""
        return self.max_embedding == 1 and self.needed_per_tree == 1 and not self.distance

    @property
    def needed_per_tree(self) -> int:
        """The occurrences that make a tree count, or 0 where each occurrence counts by itself."""
        return 0 if self.support == "occurrence" else self.min_occurrences or 1
