"""Sequences of few items as bits (Ayres et al. 2002), which count eight items at a stroke.

A sequence takes a row for every 31 visits, and a mask has a bit for each visit of a row. An item's mask
marks the visits that hold it, and its top bit says that a later row of the sequence does. A pattern's
occurrence has a row in its high half. Its low half marks the visits at which a match ends, and the top bit
of that half says that the occurrence before is of the same sequence.
"""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Pointer, Record, inlined, pointer
from mining.algorithms.patterns import offsets_of
from mining.algorithms.simd import LANES, equal, larger, load, spread, store

VISITS_PER_ROW = 31
TOP_BIT = 1 << VISITS_PER_ROW
VISITS = TOP_BIT - 1
# Masks are quicker than entries while there are at most this many for each entry.
MASKS_PER_ENTRY = 5


class Masks(NamedTuple):
    cells: np.ndarray  # by block of eight columns, then by row, then by column
    columns: np.ndarray  # for each item; the commonest come first, so that long patterns need few blocks
    row_count: int
    most_rows: int  # of one sequence


NO_MASKS = Masks(np.empty(0, np.int32), np.empty(0, np.int64), 0, 0)


def masks_pay(visit_counts: np.ndarray, entry_count: int, item_count: int) -> bool:
    """Room for occurrences is set aside by the longest sequence, so that one stands for all."""
    row_count = len(visit_counts) * _rows_for(visit_counts.max(initial=0))
    return bool(0 < item_count * row_count <= MASKS_PER_ENTRY * entry_count)


def mask_items(
    items: np.ndarray, owners: np.ndarray, visits: np.ndarray, visit_counts: np.ndarray, commonest: np.ndarray
) -> tuple[Masks, np.ndarray, np.ndarray]:
    """From each entry's item, sequence and visit: the masks, each column's occurrences, and their offsets."""
    columns = np.zeros(commonest.max() + 1, np.int64)
    columns[commonest] = np.arange(len(commonest))
    row_counts = _rows_for(visit_counts)
    first_rows, owner_of_row = offsets_of(row_counts), np.repeat(np.arange(len(row_counts)), row_counts)
    row_count = len(owner_of_row)
    by_item = np.zeros((-(-len(commonest) // LANES) * LANES, row_count), np.uint32)
    cell_of_entry = columns[items] * row_count + first_rows[owners] + visits // VISITS_PER_ROW
    np.add.at(by_item.ravel(), cell_of_entry, (1 << visits % VISITS_PER_ROW).astype(np.uint32))

    column, row = np.nonzero(by_item)
    is_continued = np.diff(column * len(row_counts) + owner_of_row[row], prepend=-1) == 0
    occurrences = row << 32 | is_continued * TOP_BIT | by_item[column, row]
    held_so_far = np.cumsum(by_item != 0, axis=1, dtype=np.int32)
    by_item[held_so_far[:, first_rows[owner_of_row + 1] - 1] > held_so_far] |= TOP_BIT
    cells = by_item.reshape(-1, LANES, row_count).transpose(0, 2, 1).ravel().view(np.int32)
    masks = Masks(cells, columns, row_count, int(row_counts.max()))
    return masks, occurrences, np.searchsorted(column, np.arange(len(commonest) + 1))


def _rows_for(visit_counts: np.ndarray) -> np.ndarray:
    return -(-visit_counts // VISITS_PER_ROW)


@inlined
def _after_first_match(occurrence: int) -> int:
    return occurrence ^ -occurrence


@inlined
def count_block(masks: Masks, block: int, occurrences: Pointer, pattern: Record, counts: Pointer) -> None:
    """For each column, count the sequences with its item after a match, and then those with it beside one."""
    cells, first = pointer(masks.cells), block * masks.row_count
    none = not_after = not_beside = missing = spread(0)
    for number in range(pattern.start, pattern.end):
        occurrence = occurrences[number]
        held = load(cells, (first + (occurrence >> 32)) * LANES)
        misses = equal(held & spread(occurrence & VISITS), none)
        if occurrence & TOP_BIT:
            misses = larger(misses, missing)
            not_beside += misses - missing
        else:
            not_beside += misses
            not_after += equal(held & spread(_after_first_match(occurrence)), none)
        missing = misses
    store(counts, 0, spread(pattern.support) + not_after)
    store(counts, LANES, spread(pattern.support) + not_beside)


@inlined
def join(
    masks: Masks, occurrences: Pointer, pattern: Record, longer: Record, is_after: bool, joined: Pointer
) -> None:
    """List the occurrences of the longer pattern. One cell past its last is overwritten."""
    cells, column, filled = pointer(masks.cells), masks.columns[longer.item], longer.start
    first, continued = column // LANES * masks.row_count * LANES + column % LANES, 0
    spans_rows = is_after and masks.most_rows > 1
    for number in range(pattern.start, pattern.end):
        occurrence = occurrences[number]
        if spans_rows and occurrence & TOP_BIT:
            continue
        row, wanted = occurrence >> 32, _after_first_match(occurrence) if is_after else occurrence
        continued &= occurrence
        while True:
            mask = cells[first + row * LANES]
            ends = mask & wanted & VISITS
            joined[filled] = row << 32 | continued | ends
            filled += ends != 0
            continued |= TOP_BIT * (ends != 0)
            if not (spans_rows and mask < 0):
                break
            row, wanted = row + 1, VISITS
    longer.end = filled
