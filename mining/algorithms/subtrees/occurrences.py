"""A pattern's occurrences: listing them and counting them."""

from mining.algorithms.compiled import Pointer, inlined, pointer, step
from mining.algorithms.subtrees.nodes import COUNTLESS, NONE, Nodes, capped_sum
from mining.algorithms.subtrees.workspace import Rules, Workspace


@inlined
def list_roots(nodes: Nodes, work: Workspace, label: int) -> None:
    frame, first = work.frames[1], nodes.label_starts[label]
    frame.rows, frame.width = nodes.label_starts[label + 1] - first, 1
    for number in range(frame.rows):
        row = work.rows[number]
        row.last = work.cells[number] = nodes.by_label[first + number]
        row.weight, row.inherits_from, row.inherits_to = 1, 0, 0


@step
def list_occurrences(nodes: Nodes, rules: Rules, work: Workspace, size: int, following: int) -> bool:
    """Fill the frame's rows from a list of candidates. False if there is no room."""
    shorter, frame = work.frames[size - 1], work.frames[size]
    cells, ends, row_ending_at = pointer(work.cells), pointer(nodes.ends), pointer(work.row_ending_at)
    width, one_is_enough = size if rules.unordered else frame.level + 1, rules.needed_per_tree == 1
    first_cell, first_row = shorter.cells + shorter.rows * shorter.width, shorter.first_row + shorter.rows
    room = min((len(work.cells) - first_cell) // width, len(work.rows) - first_row)
    count = 0
    while following != NONE:
        if count == room:
            return False
        number, candidate = following, work.candidates[following]
        following, node, origin = (
            candidate.following,
            candidate.node,
            work.rows[shorter.first_row + candidate.row],
        )
        source, target = shorter.cells + candidate.row * shorter.width, first_cell + count * width
        for column in range(width - 1):
            cells[target + column] = cells[source + column]
        cells[target + width - 1] = node
        if rules.unordered:
            if _swaps_equal_siblings(work, frame.level, target) or (
                one_is_enough and _skips_a_twin(nodes, cells, target, width)
            ):
                continue
        else:
            # A later leaf leads to nothing that an earlier node in its place does not.
            is_late_leaf = one_is_enough and count > 0 and ends[node] == node + 1
            if (
                is_late_leaf
                and ends[cells[target - 1]] <= node + 1
                and _alike(cells, target - width, target, width - 1)
            ):
                continue
            like = row_ending_at[node - cells[target]]
            if like < count and _alike(cells, first_cell + like * width, target, width):
                work.rows[first_row + like].weight = capped_sum(
                    work.rows[first_row + like].weight, origin.weight
                )
                continue
            row_ending_at[node - cells[target]] = count
        row = work.rows[first_row + count]
        row.last, row.weight, row.inherits_to = node, origin.weight, origin.candidates_end
        row.inherits_from = origin.first_candidate if rules.unordered or rules.closed else number + 1
        count += 1
    frame.cells, frame.first_row, frame.rows, frame.width = first_cell, first_row, count, width
    return True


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
        tree, here, grown = nodes.trees[work.rows[frame.first_row + number].last], 0, 0.0
        while number < frame.rows and nodes.trees[work.rows[frame.first_row + number].last] == tree:
            row, root = work.rows[frame.first_row + number], work.cells[frame.cells + number * frame.width]
            here = capped_sum(here, row.weight)
            spare_nodes = nodes.ends[root] - (root + size if rules.unordered else row.last + 1)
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
