"""A pattern's occurrences: listing them, counting them, and finding the nodes that extend them."""

from typing import Any

from mining.algorithms.compiled import Pointer, inlined, pointer, step
from mining.algorithms.runner import Tasks, is_stopped
from mining.algorithms.subtrees.nodes import COUNTLESS, NONE, Nodes, capped_sum
from mining.algorithms.subtrees.workspace import BARRED, DISTANCES, Rules, Workspace

Record = Any


@inlined
def list_roots(nodes: Nodes, work: Workspace, label: int) -> None:
    frame, first = work.frames[1], nodes.label_starts[label]
    frame.rows, frame.width = nodes.label_starts[label + 1] - first, 1
    for row in range(frame.rows):
        work.cells[row], work.weights[row] = nodes.by_label[first + row], 1


@step
def list_occurrences(unordered: bool, work: Workspace, size: int, candidate: int) -> bool:
    """Fill the frame's rows from a list of candidates. False if there is no room."""
    shorter, frame = work.frames[size - 1], work.frames[size]
    cells, weights, row_ending_at = pointer(work.cells), pointer(work.weights), pointer(work.row_ending_at)
    width = size if unordered else frame.level + 1
    first_cell, first_weight = shorter.cells + shorter.rows * shorter.width, shorter.weights + shorter.rows
    room = min((len(work.cells) - first_cell) // width, len(work.weights) - first_weight)
    rows = 0
    while candidate != NONE:
        if rows == room:
            return False
        found = work.candidates[candidate]
        candidate, source, target = (
            found.following,
            shorter.cells + found.row * shorter.width,
            first_cell + rows * width,
        )
        for column in range(width - 1):
            cells[target + column] = cells[source + column]
        cells[target + width - 1] = found.node
        weight = weights[shorter.weights + found.row]
        if unordered:
            if _swaps_equal_siblings(work, frame.level, cells, target):
                continue
        else:
            place = found.node - cells[target]
            like = row_ending_at[place]
            if like < rows and _shared_columns(cells, first_cell + like * width, target, width) == width:
                weights[first_weight + like] = capped_sum(weights[first_weight + like], weight)
                continue
            row_ending_at[place] = rows
        weights[first_weight + rows] = weight
        rows += 1
    frame.cells, frame.weights, frame.rows, frame.width = first_cell, first_weight, rows, width
    return True


@inlined
def _swaps_equal_siblings(work: Workspace, last_level: int, cells: Pointer, row: int) -> bool:
    """Identical siblings match the same nodes in any order. Only the order of the tree is kept."""
    for level in range(1, last_level + 1):
        rung = work.path[level]
        if rung.equal_sibling != NONE and cells[row + rung.column] < cells[row + rung.equal_sibling - 1]:
            return True
    return False


@inlined
def _shared_columns(cells: Pointer, one_row: int, other_row: int, width: int) -> int:
    shared = 0
    while shared < width and cells[one_row + shared] == cells[other_row + shared]:
        shared += 1
    return shared


@step
def measure(nodes: Nodes, rules: Rules, work: Workspace, size: int) -> tuple[int, int]:
    """The pattern's support, and a bound on that of any pattern grown from it."""
    frame, needed = work.frames[size], rules.needed_per_tree
    support = bound = row = 0
    while row < frame.rows:
        tree, here, grown = nodes.trees[work.cells[frame.cells + row * frame.width]], 0, 0.0
        while row < frame.rows:
            first = frame.cells + row * frame.width
            root, weight = work.cells[first], work.weights[frame.weights + row]
            if nodes.trees[root] != tree:
                break
            here = capped_sum(here, weight)
            if needed != 1:
                used = size if rules.unordered else work.cells[first + frame.width - 1] + 1 - root
                grown += weight * _most_choices(nodes.ends[root] - root - used, rules.max_size - size)
            row += 1
        # The margin covers rounding, which must never lower a bound.
        reach = COUNTLESS if needed == 1 or grown > 4e18 else int(grown * (1 + 1e-9))
        support = capped_sum(support, int(here >= needed) if needed else here)
        bound = capped_sum(bound, int(reach >= needed) if needed else min(reach, nodes.worth[tree]))
    return support, bound


@inlined
def _most_choices(spare_nodes: int, most_added: int) -> float:
    """The largest C(spare_nodes, j) for j from 1 to `most_added`."""
    choices = float(spare_nodes)
    for added in range(2, min(spare_nodes // 2, most_added, 64) + 1):
        choices = choices * (spare_nodes + 1 - added) / added
    return choices


@step
def find_extensions(nodes: Nodes, rules: Rules, work: Workspace, size: int, tasks: Tasks) -> bool:
    """List each tree node that could follow as the pattern's last. False if there is no room."""
    frame, progress = work.frames[size], work.progress[0]
    cells, marks, twins = pointer(work.cells), pointer(work.marks), pointer(nodes.twins)
    labels, depths, ends = pointer(nodes.labels), pointer(nodes.depths), pointer(nodes.ends)
    for row in range(frame.rows):
        if is_stopped(tasks):
            break
        first = frame.cells + row * frame.width
        root, shared = cells[first], 0
        tree, above, taken = nodes.trees[root], progress.stamp + 1, progress.stamp + 2
        if rules.unordered:
            _mark(nodes, work, first, size)
        elif row and rules.needed_per_tree == 1:
            shared = _shared_columns(cells, first - frame.width, first, frame.width)
        for level in range(frame.level + 1):
            lowest_key, parent = work.path[level].lowest_key, cells[first + work.path[level].column]
            following = (
                parent + 1 if rules.unordered or level == frame.level else ends[cells[first + level + 1]]
            )
            # Where one occurrence in a tree is enough, the row before may have found all of these.
            if lowest_key == BARRED or (
                level < shared and ends[cells[first - frame.width + level + 1]] <= following
            ):
                continue
            deepest = depths[parent] + rules.max_embedding
            while following < ends[parent]:
                node = following
                following = node + 1 if depths[node] < deepest else ends[node]
                if rules.unordered:
                    mark = marks[node - root]
                    if mark == above:
                        continue
                    # Identical subtrees can stand in for each other, so they are entered left to right.
                    if mark == taken or (twins[node] != NONE and marks[twins[node] - root] < above):
                        following = ends[node]
                        continue
                key = labels[node] * DISTANCES + (depths[node] - depths[root] if rules.distance else 0)
                if key >= lowest_key and depths[node] <= deepest:
                    if frame.candidates_end == len(work.candidates) or frame.extensions_end == len(
                        work.extensions
                    ):
                        return False
                    extension = work.extensions[_extension(work, frame, level, key, labels[node])]
                    _add_candidate(work, frame, extension, row, node)
                    if extension.last_tree != tree:
                        extension.last_tree = tree
                        extension.potential = capped_sum(extension.potential, nodes.worth[tree])
    return True


@inlined
def _mark(nodes: Nodes, work: Workspace, first: int, size: int) -> None:
    """Stamp the row's nodes as taken, and the tree nodes between them as being above one."""
    cells, marks, parents = pointer(work.cells), pointer(work.marks), pointer(nodes.parents)
    above, root = work.progress[0].stamp + 1, cells[first]
    marks[0] = work.progress[0].stamp = taken = above + 1
    for column in range(1, size):
        node = cells[first + column]
        marks[node - root] = taken
        while marks[parents[node] - root] < above:
            node = parents[node]
            marks[node - root] = above


@inlined
def _extension(work: Workspace, frame: Record, level: int, key: int, label: int) -> int:
    """The frame's extension with this level and key, made if it is new."""
    newest = work.extension_of_label[label]
    if (
        not frame.next_extension <= newest < frame.extensions_end
        or work.extensions[newest].key // DISTANCES != label
    ):
        newest = NONE
    number = newest
    while number != NONE:
        if work.extensions[number].level == level + 1 and work.extensions[number].key == key:
            return number
        number = work.extensions[number].same_label
    number = work.extension_of_label[label] = frame.extensions_end
    frame.extensions_end += 1
    new = work.extensions[number]
    new.level, new.key, new.potential, new.last_tree, new.last, new.same_label = (
        level + 1,
        key,
        0,
        NONE,
        NONE,
        newest,
    )
    return number


@inlined
def _add_candidate(work: Workspace, frame: Record, extension: Record, row: int, node: int) -> None:
    number = frame.candidates_end
    frame.candidates_end += 1
    new = work.candidates[number]
    new.row, new.node, new.following = row, node, NONE
    if extension.last == NONE:
        extension.first = number
    else:
        work.candidates[extension.last].following = number
    extension.last = number
