"""Sets a search up, and runs it on the threads."""

import numpy as np

from core.errors import UserError
from mining.algorithms.control import Control
from mining.algorithms.patterns import Sink
from mining.algorithms.runner import Buffer, Resume, Tasks, run
from mining.algorithms.subtrees.forest import Forest
from mining.algorithms.subtrees.matching import Matching
from mining.algorithms.subtrees.nodes import COUNTLESS, Nodes, prepare
from mining.algorithms.subtrees.search import resume
from mining.algorithms.subtrees.workspace import (
    DISTANCES,
    OUT_OF_ROOM,
    TOO_MANY_TO_COUNT,
    Rules,
    new_workspace,
)
from mining.algorithms.thresholds import Support

# The heaviest root labels are each shared among all threads.
SHARED_ROOTS = 32
FAULTS = {
    OUT_OF_ROOM: "A subtree has too many occurrences to keep in memory, because labels repeat so often. "
    "Set a smaller largest size, mine ordered or induced subtrees, or split large documents into records.",
    TOO_MANY_TO_COUNT: "A subtree occurs too often to count in 64 bits. Set a smaller largest size.",
}


def run_search(
    forest: Forest,
    matching: Matching,
    min_support: int | str | Support,
    max_size: int | None,
    sink: Sink,
    control: Control,
    *,
    closed: bool = False,
    wanted: np.ndarray | None = None,
    guide: np.ndarray | None = None,
) -> int:
    """With `closed`, the sink gets all the closed subtrees and few others. See `resume` for the `guide`."""
    if forest.depths.max(initial=0) >= DISTANCES:
        raise UserError(f"A tree is more than {DISTANCES - 1:,} levels deep.")
    largest_tree = int(np.diff(forest.offsets).max(initial=1))
    rules = Rules(
        min(Support.parse(min_support).count(len(forest)), COUNTLESS),
        min(max_size or largest_tree + 1, largest_tree + 1),
        min(matching.max_embedding or DISTANCES, DISTANCES),
        min(matching.needed_per_tree, COUNTLESS),
        matching.unordered,
        matching.distance,
        closed,
        len(forest.names) + 1,
    )
    wanted = np.ones(len(forest.names), np.bool_) if wanted is None else wanted
    guide = np.empty(0, np.int64) if guide is None else guide
    nodes = prepare(forest, matching, rules.min_support, rules.max_size, wanted, closed)
    # Shards must agree on the tasks, whatever the number of threads on each machine.
    plan, costs = _plan(nodes, control.shard.total if control.shard.total > 1 else control.threads)

    def new_search() -> Resume:
        work = new_workspace(len(nodes.labels), len(wanted), largest_tree, rules.max_size)

        def search_on(tasks: Tasks, buffer: Buffer) -> bool:
            finished = resume(nodes, rules, plan, guide, work, tasks, buffer)
            if fault := work.progress["fault"][0]:
                raise UserError(FAULTS[fault])
            return finished

        return search_on

    return run(new_search, len(plan), sink, control, longest=3 * rules.max_size + 1, costs=costs)


def _plan(nodes: Nodes, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """The tasks as (root label, part, parts), the heaviest first, and a guess at the work in each."""
    below = np.bincount(nodes.labels, nodes.ends - np.arange(len(nodes.ends)))
    roots = np.argsort(-below, kind="stable")[: np.count_nonzero(below)]
    splits = np.where(np.arange(len(roots)) < SHARED_ROOTS, min(parts, 256), 1)
    labels, totals = np.repeat(roots, splits), np.repeat(splits, splits)
    return np.column_stack([labels, np.arange(len(labels)) % totals, totals]), below[labels] / totals
