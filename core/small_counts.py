"""What may leave a hospital: nothing that rests on a few patients, and counts only when rounded."""

from collections.abc import Sequence

FEW = 10
FEWEST_PATIENTS = FEW + 1
ROUND_TO = 5


def rounded(amount: float) -> int:
    return int(amount / ROUND_TO + 0.5) * ROUND_TO


def rounded_or_hidden(count: int) -> int | None:
    return None if 0 < count <= FEW else rounded(count)


def rows_to_hide(rows: Sequence[Sequence[int]]) -> set[int]:
    """The positions of a table's rows that hold a small count.

    One hidden row could be worked out from the total, so it takes the next smallest with it.

    >>> sorted(rows_to_hide([(10, 80), (61, 107), (23, 119)]))
    [0, 2]
    """
    smallest = [min(count for count in row if count) for row in rows]
    small = sum(count <= FEW for count in smallest)
    return set(sorted(range(len(rows)), key=lambda row: smallest[row])[: 2 if small == 1 else small])
