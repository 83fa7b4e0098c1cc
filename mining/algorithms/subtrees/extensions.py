"""Finds the tree nodes that could follow as a pattern's next node, and keep its form canonical.

They are the descendants of its last node, and those that could have stood in that node's place. Of the
second kind only the ones that led to a frequent pattern are looked at again (as in Zaki 2002).

A search for closed subtrees also keeps the nodes that it has passed over, and the root's parent. If one of
those fits every occurrence, nothing that grows from here is closed (as in Chi, Xia, Yang and Muntz 2005).
"""

from mining.algorithms.compiled import Array, Record, inlined, pointer, step
from mining.algorithms.runner import Tasks, is_stopped
from mining.algorithms.subtrees.nodes import NONE, Nodes, capped_sum
from mining.algorithms.subtrees.workspace import BARRED, DISTANCES, Rules, Workspace


@step
def find_extensions(nodes: Nodes, rules: Rules, work: Workspace, size: int, tasks: Tasks) -> bool:
    """List each row's candidates in pre-order, if the rows are ordered. False if there is no room."""
    shorter, frame = work.frames[size - 1], work.frames[size]
    frame.first_extension = frame.next_extension = frame.extensions_end = shorter.extensions_end
    work.progress[0].stamp = stamp = work.progress[0].stamp + 1
    labels, depths, ends = pointer(nodes.labels), pointer(nodes.depths), pointer(nodes.ends)
    candidates, extensions = work.candidates, work.extensions
    top, lowest_key = shorter.candidates_end, work.path[frame.level].lowest_key
    for number in range(frame.rows):
        row = work.rows[frame.first_row + number]
        root, last, tree, row.first_candidate = row.root, row.last, row.tree, top
        most = ends[root] - root + 1
        if top + most > len(candidates) or frame.extensions_end + most > len(extensions) or is_stopped(tasks):
            return is_stopped(tasks)

        parent = nodes.parents[root] if rules.closed and size == 1 else NONE
        if parent != NONE and depths[parent] + 1 == depths[root]:
            extension = _extension_at(work, frame, 0, labels[parent] * DISTANCES)
            top = _add(nodes, work, top, extension, number, parent, tree)

        node, deepest = last + 1, depths[last] + rules.max_embedding
        while node < ends[last] and lowest_key != BARRED:
            key = labels[node] * DISTANCES + (depths[node] - depths[root] if rules.distance else 0)
            if key >= lowest_key and depths[node] <= deepest:
                extension = _extension_at(work, frame, frame.level + 1, key)
                top = _add(nodes, work, top, extension, number, node, tree)
            node = node + 1 if depths[node] < deepest else ends[node]

        for inherited in range(row.inherits_from, row.inherits_to):
            node, earlier = candidates[inherited].node, extensions[candidates[inherited].extension]
            if earlier.potential < rules.min_support:
                continue
            if earlier.level > 0 and node < ends[last] and last < ends[node]:
                continue
            is_passed = (
                earlier.is_passed
                or earlier.level > frame.level
                or earlier.key < work.path[earlier.level - 1].lowest_key
                or (node < last and not rules.unordered)
            )
            if rules.closed or not is_passed:
                extension = _heir(work, frame, earlier, is_passed, stamp)
                top = _add(nodes, work, top, extension, number, node, tree)
        row.candidates_end = top
    frame.candidates_end = top
    return True


@step
def find_gaps(work: Workspace, size: int, support: int) -> tuple[bool, bool]:
    """Whether every tree has a node that the pattern lacks, and whether all grown from it lack one too."""
    frame, has_gap = work.frames[size], False
    for number in range(frame.first_extension, frame.extensions_end):
        extension = work.extensions[number]
        if extension.is_passed and extension.rows == frame.rows:
            return True, True
        has_gap |= extension.potential == support
    return has_gap, False


@inlined
def _heir(work: Workspace, frame: Record, earlier: Record, is_passed: bool, stamp: int) -> int:
    """The extension of this pattern that continues one of the pattern before it."""
    if earlier.stamp != stamp:
        earlier.stamp, earlier.heir, earlier.passed_heir = stamp, NONE, NONE
    if is_passed and earlier.passed_heir == NONE:
        earlier.passed_heir = _new_extension(work, frame, earlier.level, earlier.key, True)
    elif not is_passed and earlier.heir == NONE:
        earlier.heir = _new_extension(work, frame, earlier.level, earlier.key, False)
    return earlier.passed_heir if is_passed else earlier.heir


@inlined
def _extension_at(work: Workspace, frame: Record, level: int, key: int) -> int:
    """The extension that gives the last node a child or, at level 0, the root a parent. Made if it is new."""
    label = key // DISTANCES
    newest = work.extension_of_label[label]
    # The entry may be left over from another pattern.
    if not frame.first_extension <= newest < frame.extensions_end or work.extensions[newest].label != label:
        newest = NONE
    number = newest
    while number != NONE and (work.extensions[number].key != key or work.extensions[number].level != level):
        number = work.extensions[number].same_label
    if number == NONE:
        number = work.extension_of_label[label] = _new_extension(work, frame, level, key, level == 0)
        work.extensions[number].label, work.extensions[number].same_label = label, newest
    return number


@inlined
def _new_extension(work: Workspace, frame: Record, level: int, key: int, is_passed: bool) -> int:
    new = work.extensions[frame.extensions_end]
    new.level, new.key, new.is_passed, new.label = level, key, is_passed, NONE
    new.potential, new.rows, new.stamp, new.last_tree, new.last = 0, 0, 0, NONE, NONE
    frame.extensions_end += 1
    return frame.extensions_end - 1


@inlined
def _add(nodes: Nodes, work: Workspace, top: int, number: int, row: int, node: int, tree: int) -> int:
    """Put a candidate at `top`, and at the end of its extension's list."""
    new, extension = work.candidates[top], work.extensions[number]
    new.row, new.node, new.extension, new.following = row, node, number, NONE
    if extension.last == NONE:
        extension.first, extension.rows = top, 1
    else:
        extension.rows += work.candidates[extension.last].row != row
        work.candidates[extension.last].following = top
    extension.last = top
    if extension.last_tree != tree:
        extension.last_tree, extension.potential = tree, capped_sum(extension.potential, nodes.worth[tree])
    return top + 1


@step
def trace_path(frames: Array, size: int, unordered: bool, path: Array) -> None:
    """Fill `path` with the pattern's rightmost path, and the lowest key that may be added at each level."""
    for position in range(1, size + 1):
        rung = path[frames[position].level]
        rung.position, rung.lowest_key, rung.equal_sibling = position, 0, NONE
    if unordered:
        for level in range(1, frames[size].level + 1):
            _keep_after_sibling(frames, size, level, path)


@step
def _keep_after_sibling(frames: Array, size: int, level: int, path: Array) -> None:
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
