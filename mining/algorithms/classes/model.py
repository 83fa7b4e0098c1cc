"""The rows that latent classes are found in, and the model that describes the classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mining.algorithms.classes.expectation import expect

BLANK = -1
LEAST_CHANCE = 1e-15
# A class may be no narrower than this share of a number's variance, or it would shrink onto one value.
LEAST_VARIANCE = 0.01


@dataclass(frozen=True, eq=False)
class Rows:
    """`cells` numbers the levels of all categories in turn. `numbers` are in standard deviations."""

    cells: np.ndarray
    levels: tuple[int, ...]  # How many each category has.
    numbers: np.ndarray
    weights: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, levels: Sequence[int], numbers: np.ndarray | None = None) -> Self:
        """`codes` has a column for each category, counted from 0, or BLANK. A blank number is NaN."""
        numbers = np.empty((len(codes), 0)) if numbers is None else numbers
        firsts = np.cumsum([0, *levels])[:-1].astype(np.int16)
        cells = np.where(codes == BLANK, np.int16(BLANK), codes.astype(np.int16) + firsts)
        centres, scales = np.nanmean(numbers, 0), np.nanstd(numbers, 0)
        scaled = np.ascontiguousarray((numbers - centres) / scales)
        return cls(np.ascontiguousarray(cells), tuple(levels), scaled, np.ones(len(codes)), centres, scales)

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: np.ndarray | slice) -> Self:
        return replace(
            self, cells=self.cells[which], numbers=self.numbers[which], weights=self.weights[which]
        )

    def sample(self, most: int, random: np.random.Generator) -> Self:
        return self.take(random.choice(len(self), most, replace=False)) if len(self) > most else self

    def distinct(self) -> Self:
        """Rows that are alike become one, with their number as its weight."""
        if self.numbers.size:
            return self
        keys = self.cells.view(f"V{self.cells.strides[0]}")[:, 0]
        _, firsts, alike = np.unique(keys, return_index=True, return_inverse=True)
        return replace(self.take(firsts), weights=np.bincount(alike, self.weights))

    @cached_property
    def categories(self) -> np.ndarray:
        """Times a table by cell, this gives each cell the total of its category."""
        category = np.repeat(np.arange(len(self.levels)), self.levels)
        return (category[:, None] == category).astype(float)

    @cached_property
    def log_scale(self) -> float:
        """What putting the numbers in standard deviations added to the log-likelihood."""
        return float(self.weights @ ~np.isnan(self.numbers) @ np.log(self.scales))

    def free_parameters(self, classes: int) -> int:
        return classes * (sum(self.levels) - len(self.levels) + 2 * self.numbers.shape[1] + 1) - 1


class Model(NamedTuple):
    """The last two axes of each array are the class and the start."""

    shares: np.ndarray
    chances: np.ndarray  # Of each cell.
    means: np.ndarray  # Of each number.
    variances: np.ndarray

    @classmethod
    def at_random(cls, rows: Rows, classes: int, starts: int, random: np.random.Generator) -> Self:
        shape, numbers = (classes, starts), rows.numbers.shape[1]
        draws = random.uniform(0.05, 1, (sum(rows.levels), classes * starts))
        chances = (draws / (rows.categories @ draws)).reshape(-1, *shape)
        means = random.normal(0, 0.7, (numbers, *shape))
        return cls(np.full(shape, 1 / classes), chances, means, np.ones_like(means))

    @classmethod
    def from_sums(cls, rows: Rows, sums: np.ndarray, classes: int) -> Self:
        """The other half of an EM step: the parameters that make `sums` likeliest."""
        cells, shape = sum(rows.levels), (classes, sums.shape[1] // classes)
        counts = sums[:cells] + 1e-200  # A class may have nobody with an answer.
        chances = np.maximum(counts / (rows.categories @ counts), LEAST_CHANCE).reshape(cells, *shape)
        shares = np.maximum(sums[-1].reshape(shape) / rows.weights.sum(), LEAST_CHANCE)
        moments = sums[cells:-1].reshape(-1, 3, *shape)
        means, squares = (moments[:, 1:] / (moments[:, :1] + 1e-200)).swapaxes(0, 1)
        return cls(shares, chances, means, np.maximum(squares - means**2, LEAST_VARIANCE))

    def leap(
        self, rows: Rows, first: "Model", second: "Model", reach: np.ndarray
    ) -> tuple["Model", np.ndarray]:
        """Where the path through the next two models leads, and its length in their steps, up to `reach`."""
        here, one, two = (np.concatenate([each.shares[None], *each[1:]]) for each in (self, first, second))
        speed, bend = one - here, two - 2 * one + here
        squares = (speed**2).sum(axis=(0, 1)), (bend**2).sum(axis=(0, 1))
        length = np.sqrt(squares[0] / (squares[1] + 1e-200)).clip(1, reach)
        there = here + 2 * length * speed + length**2 * bend
        shares, chances, means, variances = np.split(
            there, np.cumsum([1, len(self.chances), len(self.means)])
        )
        # A chance that came close to zero would take many steps to return.
        shares, chances = np.maximum(shares[0], second.shares / 10), np.maximum(chances, second.chances / 10)
        chances = np.maximum(chances / np.tensordot(rows.categories, chances, 1), LEAST_CHANCE)
        return Model(shares / shares.sum(axis=0), chances, means, variances.clip(LEAST_VARIANCE)), length

    def starts(self, which: np.ndarray) -> "Model":
        return Model(*(np.ascontiguousarray(part[..., which]) for part in self))

    def largest_first(self) -> "Model":
        order = np.argsort(-self.shares[:, 0], kind="stable")
        return Model(*(np.ascontiguousarray(part[..., order, :]) for part in self))

    def sums(
        self, rows: Rows, wants_likelihood: bool = True, memberships: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """What `from_sums` takes, and each start's log-likelihood."""
        lanes, starts, numbers = self.shares.size, self.shares.shape[1], len(self.means)
        gaussians = np.empty((3, numbers, lanes))
        if numbers:
            parts = [self.means, 0.5 / self.variances, -0.5 * np.log(2 * np.pi * self.variances)]
            gaussians = np.reshape(parts, gaussians.shape)
        sums, likelihood = np.zeros((len(self.chances) + 3 * numbers + 1, lanes)), np.zeros(starts)
        model = self.shares.reshape(lanes), self.chances.reshape(-1, lanes), gaussians
        workspaces = np.empty(starts), np.empty((1, lanes)) if memberships is None else memberships
        expect(
            rows.cells, rows.numbers, rows.weights, *model, wants_likelihood, likelihood, *workspaces, sums
        )
        return sums, likelihood

    def memberships(self, rows: Rows) -> np.ndarray:
        """For a model of one start: each row's chance of being in each class."""
        memberships = np.empty((len(rows), self.shares.size))
        self.sums(rows, False, memberships)
        return memberships
