"""The small-count rule: what may leave a hospital.

Counts of 10 or fewer are hidden, the rest are rounded to 5, and nothing that rests on 10 patients or fewer is
shared. Releases, analyses and models each apply it once, where their result is made, with these functions.
"""

from collections.abc import Collection, Sequence

FEW = 10
FEWEST_PATIENTS = FEW + 1
ROUND_TO = 5


def is_small(count: float) -> bool:
    return bool(0 < count <= FEW)


def is_small_when_pooled(by_hospital: Collection[float]) -> bool:
    """Whether a total over hospitals is small, or is small without its largest part.

    Staff know their own hospital's exact figures, so what remains without them must be safe too.

    >>> is_small_when_pooled([200, 4]), is_small_when_pooled([200, 0]), is_small_when_pooled([200, 6, 6])
    (True, False, False)
    """
    total = sum(by_hospital)
    return is_small(total) or is_small(total - max(by_hospital, default=0))


def rounded(amount: float) -> int:
    return int(amount / ROUND_TO + 0.5) * ROUND_TO


def rounded_at_random(amount: float, draw: float, step: int = ROUND_TO) -> int:
    """Up or down to a multiple of `step`, and right on average. `draw` is uniform from 0 up to 1.

    >>> [rounded_at_random(22, draw) for draw in (0.1, 0.3, 0.5, 0.7, 0.9)]
    [20, 20, 20, 25, 25]
    """
    return int(amount / step + draw) * step


def rounded_or_hidden(count: int) -> int | None:
    return None if is_small(count) else rounded(count)


def rows_to_hide(rows: Sequence[Sequence[int]]) -> set[int]:
    """The positions of a table's rows that hold a small count.

    The hidden rows' sum can be worked out from the totals, so they take the next smallest with them until
    there are two, and no column's sum is small.

    >>> sorted(rows_to_hide([(10, 80), (61, 107), (23, 119)]))
    [0, 2]
    >>> sorted(rows_to_hide([(2, 95), (0, 9), (20, 261), (27, 422)]))
    [0, 1, 2]
    """
    smallest = [min(count for count in row if count) for row in rows]
    hidden: set[int] = set()
    for row in sorted(range(len(rows)), key=smallest.__getitem__):
        sums = map(sum, zip(*(rows[each] for each in hidden), strict=True))
        if smallest[row] > FEW and len(hidden) != 1 and not any(map(is_small, sums)):
            break
        hidden.add(row)
    return hidden


def counts_to_hide(counts: Sequence[int], spare: int | None = None) -> set[int]:
    """The positions to hide among counts whose total is known, so that even their sum is not small.

    `spare` is the position to give up first, such as that of a count that nobody would miss.

    >>> sorted(counts_to_hide([3, 4, 60, 30, 0])), sorted(counts_to_hide([3, 60, 30], spare=1))
    ([0, 1, 3], [0, 1])
    """
    hidden = {n for n, count in enumerate(counts) if is_small(count)}
    others = [n for n, count in enumerate(counts) if count > FEW]
    if others and is_small(sum(counts[n] for n in hidden)):
        hidden.add(min(others, key=lambda n: (n != spare, counts[n])))
    return hidden
