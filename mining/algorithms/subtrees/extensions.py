"""The tree nodes that could follow as a pattern's next node.

They are the descendants of its last node, and those that could have stood in that node's place. Of the
second kind only the ones that led to a frequent pattern are looked at again (as in Zaki 2002).
"""

from typing import Any

from mining.algorithms.compiled import inlined, pointer, step
from mining.algorithms.runner import Tasks, is_stopped
from mining.algorithms.subtrees.nodes import NONE, Nodes, capped_sum
from mining.algorithms.subtrees.workspace import BARRED, DISTANCES, Rules, Workspace

Record = Any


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
        root, last = work.cells[frame.cells + number * frame.width], row.last
        tree, row.first_candidate = nodes.trees[root], top
        most = ends[root] - root
        if top + most > len(candidates) or frame.extensions_end + most > len(extensions) or is_stopped(tasks):
            return is_stopped(tasks)

        node, deepest = last + 1, depths[last] + rules.max_embedding
        while node < ends[last] and lowest_key != BARRED:
            key = labels[node] * DISTANCES + (depths[node] - depths[root] if rules.distance else 0)
            if key >= lowest_key and depths[node] <= deepest:
                top = _add(nodes, work, top, _extension_below(work, frame, key), number, node, tree)
            node = node + 1 if depths[node] < deepest else ends[node]

        for inherited in range(row.inherits_from, row.inherits_to):
            node, earlier = candidates[inherited].node, extensions[candidates[inherited].extension]
            if earlier.stamp != stamp:
                earlier.stamp, earlier.heir = stamp, NONE
                if (
                    earlier.potential >= rules.min_support
                    and earlier.level <= frame.level
                    and earlier.key >= work.path[earlier.level - 1].lowest_key
                ):
                    earlier.heir = _new_extension(work, frame, earlier.level, earlier.key, NONE)
            if earlier.heir != NONE and (node >= ends[last] or ends[node] <= last):
                top = _add(nodes, work, top, earlier.heir, number, node, tree)
        row.candidates_end = top
    frame.candidates_end = top
    return True


@inlined
def _extension_below(work: Workspace, frame: Record, key: int) -> int:
    """The extension that gives the last node a child with this key, made if it is new."""
    label = key // DISTANCES
    newest = work.extension_of_label[label]
    # The entry may be left over from another pattern.
    if not (
        frame.first_extension <= newest < frame.extensions_end
        and work.extensions[newest].key // DISTANCES == label
        and work.extensions[newest].level > frame.level
    ):
        newest = NONE
    number = newest
    while number != NONE and work.extensions[number].key != key:
        number = work.extensions[number].same_label
    if number == NONE:
        number = work.extension_of_label[label] = _new_extension(work, frame, frame.level + 1, key, newest)
    return number


@inlined
def _new_extension(work: Workspace, frame: Record, level: int, key: int, same_label: int) -> int:
    new = work.extensions[frame.extensions_end]
    new.level, new.key, new.same_label = level, key, same_label
    new.potential, new.stamp, new.last_tree, new.last = 0, 0, NONE, NONE
    frame.extensions_end += 1
    return frame.extensions_end - 1


@inlined
def _add(nodes: Nodes, work: Workspace, top: int, number: int, row: int, node: int, tree: int) -> int:
    """Put a candidate at `top`, and at the end of its extension's list."""
    new, extension = work.candidates[top], work.extensions[number]
    new.row, new.node, new.extension, new.following = row, node, number, NONE
    if extension.last == NONE:
        extension.first = top
    else:
        work.candidates[extension.last].following = top
    extension.last = top
    if extension.last_tree != tree:
        extension.last_tree, extension.potential = tree, capped_sum(extension.potential, nodes.worth[tree])
    return top + 1
