"""The memory of one thread's search. It is reserved at once, and takes up room only as it is used."""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import record

# A node's key is label * DISTANCES + distance, so that keys sort as canonical forms require.
DISTANCES = 1024
BARRED = 2**62
SPARE_CANDIDATES = 1 << 24
OUT_OF_ROOM, TOO_MANY_TO_COUNT = range(2)
FAULTS = [
    "A subtree has too many occurrences to keep in memory, because labels repeat so often. "
    "Set a smaller largest size, mine ordered or induced subtrees, or split large documents into records.",
    "A subtree occurs too often to count in 64 bits. Set a smaller largest size.",
]


# Frame `s` belongs to the first `s` nodes of the pattern. It holds the last of them (`level`, `key`) and
# says where their occurrences, extensions and candidates lie.
FRAME = record(
    "level key cells first_row rows width first_extension next_extension extensions_end candidates_end"
)
# One level of the rightmost path: the position of its node in the pattern, the lowest key that a new
# child may have, and the position of an identical sibling before it.
RUNG = record("position lowest_key equal_sibling")
# An occurrence, with its own candidates and those of the row before that it may inherit.
_ROW_FIELDS = record("tree root last first_candidate candidates_end inherits_from inherits_to", np.int32)
ROW = np.dtype([("weight", np.int64), *_ROW_FIELDS.descr], align=True)
# One way to add a node, with the list of its candidates and the most support that they could give.
# The heirs are the same extension of the longer pattern that `stamp` stands for.
EXTENSION = record(
    "level key is_passed potential rows last_tree first last label same_label stamp heir passed_heir"
)
# A tree node that extends one row.
CANDIDATE = record("row node extension following", np.int32)
PROGRESS = record("size part parts turn stamp")


class Rules(NamedTuple):
    """The options as the kernel takes them. Tokens from `first_distance` on stand for distances."""

    min_support: int
    max_size: int
    max_embedding: int
    needed_per_tree: int
    unordered: bool
    distance: bool
    closed: bool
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
    rows: np.ndarray
    extensions: np.ndarray
    candidates: np.ndarray
    extension_of_label: np.ndarray
    # By a node's distance in pre-order from the root of the occurrence.
    row_ending_at: np.ndarray


def new_workspace(nodes: int, labels: int, largest_tree: int, max_size: int) -> Workspace:
    room = min(SPARE_CANDIDATES + 8 * nodes, 2**31 - 1)
    return Workspace(
        np.zeros(1, PROGRESS),
        np.zeros(max_size + 1, FRAME),
        np.zeros(DISTANCES, RUNG),
        np.empty(4 * SPARE_CANDIDATES + 8 * nodes, np.int32),
        np.empty(SPARE_CANDIDATES // 2 + 2 * nodes, ROW),
        np.empty(SPARE_CANDIDATES // 4 + largest_tree + 4 * labels, EXTENSION),
        np.empty(room, CANDIDATE),
        np.zeros(labels, np.int64),
        np.zeros(largest_tree, np.int64),
    )
