"""The rightmost path of a pattern, and the ways in which it may grow and stay canonical."""

import numpy as np

from mining.algorithms.compiled import step
from mining.algorithms.subtrees.nodes import NONE
from mining.algorithms.subtrees.workspace import BARRED


@step
def trace_path(frames: np.ndarray, size: int, unordered: bool, path: np.ndarray) -> None:
    for position in range(1, size + 1):
        rung = path[frames[position].level]
        rung.position, rung.lowest_key, rung.equal_sibling = position, 0, NONE
    if unordered:
        for level in range(1, frames[size].level + 1):
            _keep_after_sibling(frames, size, level, path)


@step
def _keep_after_sibling(frames: np.ndarray, size: int, level: int, path: np.ndarray) -> None:
    """Bar the new nodes that would make a code sort before that of the sibling on its left."""
    position = path[level].position
    path[level - 1].lowest_key = max(path[level - 1].lowest_key, frames[position].key)
    sibling = position - 1
    while frames[sibling].level > level:
        sibling -= 1
    if frames[sibling].level < level:
        return
    for offset in range(size + 1 - position):
        left, right = frames[sibling + offset], frames[position + offset]
        if left.level != right.level or left.key != right.key:
            return
    # So far this subtree copies its sibling. Its next node may be no deeper and no lower than theirs.
    mirror = sibling + size + 1 - position
    if mirror == position:
        path[level].equal_sibling = sibling
    for parent_level in range(max(level, frames[mirror].level - 1), frames[size].level + 1):
        lowest = frames[mirror].key if parent_level < frames[mirror].level else BARRED
        path[parent_level].lowest_key = max(path[parent_level].lowest_key, lowest)
