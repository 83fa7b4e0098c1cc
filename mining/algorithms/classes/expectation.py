"""The compiled half of an EM step: each row's chance of each class, and the sums that those give.

Many starts are fitted at once. The last axis of every array has a lane for each class of each start (class
after class), so that the inner loops are long enough for vector instructions.
"""

import math

from mining.algorithms.compiled import Array, inlined, kernel

# No chance is below 1e-15, so a product of this many stays well within a float's range.
_FACTORS_AT_ONCE = 16


@inlined
def _normalise(chance: Array, total: Array, weight: float, likelihood: Array) -> None:
    """Makes each start's classes sum to 1. With a weight, adds the logarithm of what they summed to."""
    starts = len(total)
    for start in range(starts):
        total[start] = chance[start]
    for first in range(starts, len(chance), starts):
        lanes = chance[first:]
        for start in range(starts):
            total[start] += lanes[start]
    if weight:
        for start in range(starts):
            likelihood[start] += weight * math.log(total[start])
    for start in range(starts):
        total[start] = 1 / total[start]
    for first in range(0, len(chance), starts):
        lanes = chance[first:]
        for start in range(starts):
            lanes[start] *= total[start]


@inlined
def _densities(numbers: Array, gaussians: Array, chance: Array, peak: Array) -> None:
    """Each lane's Gaussian density, divided by the largest of its start, whose logarithm is `peak`."""
    starts = len(peak)
    for lane in range(len(chance)):
        chance[lane] = 0
    for column, number in enumerate(numbers):
        if not math.isnan(number):
            means, sharpness, offsets = gaussians[0, column], gaussians[1, column], gaussians[2, column]
            for lane in range(len(chance)):
                chance[lane] += offsets[lane] - sharpness[lane] * (number - means[lane]) ** 2
    for start in range(starts):
        peak[start] = chance[start]
        for lane in range(start + starts, len(chance), starts):
            peak[start] = max(peak[start], chance[lane])
        for lane in range(start, len(chance), starts):
            chance[lane] = math.exp(chance[lane] - peak[start])


@kernel
def expect(
    cells: Array,
    numbers: Array,
    weights: Array,
    shares: Array,
    chances: Array,
    gaussians: Array,
    wants_likelihood: bool,
    likelihood: Array,
    total: Array,
    memberships: Array,
    sums: Array,
) -> None:
    """Adds to `sums` a row for each cell, three for each number (1, x and x squared), and last the weights.

    `memberships` has a row for each row, or one row as a workspace. `total` is a workspace too.
    """
    lanes = len(shares)
    for row in range(len(weights)):
        weight, chance = weights[row], memberships[min(row, len(memberships) - 1)]
        counted = weight if wants_likelihood else 0.0
        if numbers.shape[1]:
            _densities(numbers[row], gaussians, chance, total)
            for start in range(len(total)):
                likelihood[start] += counted * total[start]
            for lane in range(lanes):
                chance[lane] *= shares[lane]
        else:
            for lane in range(lanes):
                chance[lane] = shares[lane]
        for column, cell in enumerate(cells[row]):
            if cell >= 0:
                factors = chances[cell]
                for lane in range(lanes):
                    chance[lane] *= factors[lane]
            if column % _FACTORS_AT_ONCE == _FACTORS_AT_ONCE - 1:
                _normalise(chance, total, counted, likelihood)
        _normalise(chance, total, counted, likelihood)
        _add(sums[-1], chance, weight)
        for cell in cells[row]:
            if cell >= 0:
                _add(sums[cell], chance, weight)
        for column, number in enumerate(numbers[row]):
            if not math.isnan(number):
                for power in range(3):
                    _add(sums[len(chances) + 3 * column + power], chance, weight * number**power)


@inlined
def _add(target: Array, chance: Array, weight: float) -> None:
    for lane in range(len(chance)):
        target[lane] += weight * chance[lane]
