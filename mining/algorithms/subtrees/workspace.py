"""The memory of one thread's search. It is reserved at once, and takes up room only as it is used."""

from typing import NamedTuple

import numpy as np

from mining.algorithms.records import record

# A node's key is label * DISTANCES + distance, so that keys sort as canonical forms require.
DISTANCES = 1024
BARRED = 2**62
SPARE_CANDIDATES = 1 << 24
OUT_OF_ROOM, TOO_MANY_TO_COUNT = 1, 2


# Frame `s` belongs to the first `s` nodes of the pattern. It holds the last of them (`level`, `key`) and
# says where their occurrences, extensions and candidates lie.
FRAME = record("level key cells weights rows width next_extension extensions_end candidates_end")
# One level of the rightmost path: the position of its node in the pattern, the column of that node in a
# row, the lowest key that a new child may have, and the position of an identical sibling before it.
RUNG = record("position column lowest_key equal_sibling")
# One way to add a node, with the list of its candidates and the most support that they could give.
EXTENSION = record("level key potential last_tree first last same_label")
# A tree node that extends one row.
CANDIDATE = record("row node following", np.int32)
PROGRESS = record("size part parts turn stamp fault")


class Rules(NamedTuple):
    """The options as the kernel takes them. Tokens from `first_distance` on stand for distances."""

    min_support: int
    max_size: int
    max_embedding: int
    needed_per_tree: int
    unordered: bool
    distance: bool
    first_distance: int


class Workspace(NamedTuple):
    """An occurrence is a row of `cells`, which are tree nodes.

    An unordered row holds all of its nodes. An ordered row holds only its rightmost path, and its
    weight says how many occurrences share that path.
    """

    progress: np.ndarray
    frames: np.ndarray
    path: np.ndarray
    cells: np.ndarray
    weights: np.ndarray
    extensions: np.ndarray
    candidates: np.ndarray
    extension_of_label: np.ndarray
    # Both by a node's distance in pre-order from the root of the occurrence.
    marks: np.ndarray
    row_ending_at: np.ndarray


def new_workspace(nodes: int, labels: int, largest_tree: int, max_size: int) -> Workspace:
    room = min(SPARE_CANDIDATES + 8 * nodes, 2**31 - 1)
    return Workspace(
        np.zeros(1, PROGRESS),
        np.zeros(max_size + 1, FRAME),
        np.zeros(DISTANCES, RUNG),
        np.empty(4 * room, np.int32),
        np.empty(room, np.int64),
        np.empty(room // 8, EXTENSION),
        np.empty(room, CANDIDATE),
        np.zeros(labels, np.int64),
        np.zeros(largest_tree, np.int64),
        np.zeros(largest_tree, np.int64),
    )
