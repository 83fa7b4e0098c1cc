"""Lists and counts the occurrences of a subtree."""

from mining.algorithms.compiled import Pointer, inlined, pointer, step
from mining.algorithms.subtrees.nodes import COUNTLESS, NONE, Nodes, capped_sum
from mining.algorithms.subtrees.workspace import Rules, Workspace


@inlined
def list_roots(nodes: Nodes, work: Workspace, label: int) -> None:
    frame, first = work.frames[1], nodes.label_starts[label]
    frame.rows, frame.width = nodes.label_starts[label + 1] - first, 1
    for number in range(frame.rows):
        row = work.rows[number]
        row.root = row.last = work.cells[number] = nodes.by_label[first + number]
        row.tree, row.weight, row.inherits_from, row.inherits_to = nodes.trees[row.root], 1, 0, 0


@step
def list_occurrences(nodes: Nodes, rules: Rules, work: Workspace, size: int, following: int) -> bool:
    """Fill the frame's rows from a list of candidates. False if there is no room."""
    shorter, frame = work.frames[size - 1], work.frames[size]
    # Where labels do not repeat, no two rows can stand for each other, and none needs its cells.
    width = 0 if not nodes.labels_repeat else size if rules.unordered else frame.level + 1
    first_cell, first_row = shorter.cells + shorter.rows * shorter.width, shorter.first_row + shorter.rows
    room = min((len(work.cells) - first_cell) // max(width, 1), len(work.rows) - first_row)
    frame.cells, frame.first_row, frame.width, count = first_cell, first_row, width, 0
    while following != NONE:
        if count == room:
            return False
        number, candidate = following, work.candidates[following]
        origin, row = work.rows[shorter.first_row + candidate.row], work.rows[first_row + count]
        row.root, row.last, row.tree, row.weight = origin.root, candidate.node, origin.tree, origin.weight
        row.inherits_from = origin.first_candidate if rules.unordered or rules.closed else number + 1
        row.inherits_to, following = origin.candidates_end, candidate.following
        if width:
            source, target = shorter.cells + candidate.row * shorter.width, first_cell + count * width
            for column in range(width - 1):
                pointer(work.cells)[target + column] = pointer(work.cells)[source + column]
            work.cells[target + width - 1] = candidate.node
            if rules.unordered:
                if _swaps_equal_siblings(work, frame.level, target) or _skips_a_twin(
                    nodes, pointer(work.cells), target, width
                ):
                    continue
            elif _merges(nodes, rules, work, size, count):
                continue
        count += 1
    frame.rows = count
    return True


@inlined
def _merges(nodes: Nodes, rules: Rules, work: Workspace, size: int, number: int) -> bool:
    """Fold an ordered row into an earlier one that stands for it."""
    frame, cells = work.frames[size], pointer(work.cells)
    row, width, target = work.rows[frame.first_row + number], frame.width, frame.cells + number * frame.width
    # Where one occurrence in a tree is enough, a later leaf leads to nothing that an earlier node does not.
    is_late_leaf = rules.needed_per_tree == 1 and number > 0 and nodes.ends[row.last] == row.last + 1
    if (
        is_late_leaf
        and nodes.ends[cells[target - 1]] <= row.last + 1
        and _alike(cells, target - width, target, width - 1)
    ):
        return True
    like = work.row_ending_at[row.last - row.root]
    if like < number and _alike(cells, frame.cells + like * width, target, width):
        earlier = work.rows[frame.first_row + like]
        earlier.weight = capped_sum(earlier.weight, row.weight)
        return True
    work.row_ending_at[row.last - row.root] = number
    return False


@inlined
def _swaps_equal_siblings(work: Workspace, last_level: int, row: int) -> bool:
    """A pattern's identical siblings match the same nodes in any order. Only the tree's order is kept."""
    for level in range(1, last_level + 1):
        rung = work.path[level]
        if (
            rung.equal_sibling != NONE
            and work.cells[row + rung.position - 1] < work.cells[row + rung.equal_sibling - 1]
        ):
            return True
    return False


@inlined
def _skips_a_twin(nodes: Nodes, cells: Pointer, row: int, width: int) -> bool:
    """A tree's identical siblings can stand in for each other, so they are entered from left to right."""
    node = cells[row + width - 1]
    while len(nodes.twins) and node != cells[row]:
        twin = nodes.twins[node]
        if twin != NONE:
            entered = False
            for column in range(1, width - 1):
                entered |= twin <= cells[row + column] < nodes.ends[twin]
            if not entered:
                return True
        node = nodes.parents[node]
    return False


@inlined
def _alike(cells: Pointer, one_row: int, other_row: int, columns: int) -> bool:
    while columns and cells[one_row + columns - 1] == cells[other_row + columns - 1]:
        columns -= 1
    return columns == 0


@step
def measure(nodes: Nodes, rules: Rules, work: Workspace, size: int) -> tuple[int, int]:
    """The pattern's support, and a bound on that of any pattern grown from it."""
    frame, needed = work.frames[size], rules.needed_per_tree
    support = bound = number = 0
    while number < frame.rows:
        tree, here, grown = work.rows[frame.first_row + number].tree, 0, 0.0
        while number < frame.rows and work.rows[frame.first_row + number].tree == tree:
            row = work.rows[frame.first_row + number]
            here = capped_sum(here, row.weight)
            spare_nodes = nodes.ends[row.root] - (row.root + size if rules.unordered else row.last + 1)
            grown += row.weight * _most_choices(spare_nodes, rules.max_size - size)
            number += 1
        # The margin covers rounding, which must never lower a bound.
        reach = COUNTLESS if grown > 4e18 else int(grown * (1 + 1e-9))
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
