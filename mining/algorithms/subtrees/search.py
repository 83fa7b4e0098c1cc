"""The search. A pattern grows by one new last node on its rightmost path, taken from the nodes that are
really there (Tan, Dillon, Hadzic, Chang and Feng 2006).

A pattern is written as tokens: UP for a step back to a parent, a label as its index plus one, and after
it any distance, counted from `Rules.first_distance`.
"""

from mining.algorithms.compiled import Array, inlined, kernel
from mining.algorithms.runner import NO_TASK, Buffer, Tasks, claim, commit, fail, must_pause, next_token
from mining.algorithms.subtrees.extensions import find_extensions, find_gaps, trace_path
from mining.algorithms.subtrees.nodes import COUNTLESS, Nodes, mix, position_of
from mining.algorithms.subtrees.occurrences import list_occurrences, list_roots, measure
from mining.algorithms.subtrees.workspace import DISTANCES, OUT_OF_ROOM, TOO_MANY_TO_COUNT, Rules, Workspace

UP = 0
# The tasks of one root label take turns at the patterns of this size.
SHARED_SIZE = 3


@kernel
def resume(
    nodes: Nodes, rules: Rules, plan: Array, guide: Array, work: Workspace, tasks: Tasks, buffer: Buffer
) -> bool:
    """`plan` gives each task's root label, part and number of parts.

    A `guide` that is not empty confines the search to the patterns whose fingerprints it holds.
    """
    progress, frames = work.progress[0], work.frames
    while not must_pause(tasks, buffer):
        size, candidate, potential = progress.size + 1, 0, 0
        shorter, frame = frames[size - 1], frames[size]
        if size == 1:
            task = claim(tasks)
            if task == NO_TASK:
                return True
            frame.key, progress.part, progress.parts = plan[task, 0] * DISTANCES, plan[task, 1], plan[task, 2]
            progress.turn = 0
        elif shorter.next_extension == shorter.extensions_end:
            progress.size -= 1
            continue
        else:
            extension = work.extensions[shorter.next_extension]
            shorter.next_extension += 1
            if extension.potential < rules.min_support or extension.is_passed:
                continue
            if size == SHARED_SIZE:
                progress.turn += 1
                if progress.turn % progress.parts != progress.part:
                    continue
            frame.level, frame.key = extension.level, extension.key
            candidate, potential = extension.first, extension.potential

        length = _spell(rules, frames, size, buffer)
        if len(guide) and position_of(guide, _fingerprint(buffer, length)) < 0:
            continue
        trace_path(frames, size, rules.unordered, work.path)
        is_counted = size > 1 and rules.needed_per_tree == 1
        if size == 1:
            list_roots(nodes, work, frame.key // DISTANCES)
        elif (size < rules.max_size or not is_counted) and not list_occurrences(
            nodes, rules, work, size, candidate
        ):
            return fail(tasks, OUT_OF_ROOM)
        support, bound = (potential, potential) if is_counted else measure(nodes, rules, work, size)
        if support == COUNTLESS:
            return fail(tasks, TOO_MANY_TO_COUNT)
        has_gap = is_dead_end = False
        if bound >= rules.min_support and size < rules.max_size:
            if not find_extensions(nodes, rules, work, size, tasks):
                return fail(tasks, OUT_OF_ROOM)
            if rules.closed:
                has_gap, is_dead_end = find_gaps(work, size, support)
            progress.size = size - is_dead_end
        if support >= rules.min_support and not has_gap and (size >= SHARED_SIZE or progress.part == 0):
            commit(buffer, length, support)
    return False


@inlined
def _spell(rules: Rules, frames: Array, size: int, buffer: Buffer) -> int:
    """Write the pattern's tokens at the end of the buffer, and return how many there are."""
    start = end = next_token(buffer)
    level = -1
    for position in range(1, size + 1):
        node = frames[position]
        for _ in range(level + 1 - node.level):
            buffer.tokens[end] = UP
            end += 1
        buffer.tokens[end] = node.key // DISTANCES + 1
        buffer.tokens[end + 1] = rules.first_distance + node.key % DISTANCES
        level, end = node.level, end + 1 + rules.distance
    return end - start


@inlined
def _fingerprint(buffer: Buffer, length: int) -> int:
    fingerprint = 0
    for position in range(next_token(buffer), next_token(buffer) + length):
        fingerprint = mix(fingerprint, buffer.tokens[position])
    return fingerprint


@kernel
def fingerprint_prefixes(tokens: Array, offsets: Array, fingerprints: Array) -> None:
    """For each token, the fingerprint of its pattern up to there."""
    for pattern in range(len(offsets) - 1):
        fingerprint = 0
        for position in range(offsets[pattern], offsets[pattern + 1]):
            fingerprints[position] = fingerprint = mix(fingerprint, tokens[position])
