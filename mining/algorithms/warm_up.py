"""Runs every miner on a few rows, so that its kernels are compiled before anybody waits for them."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mining.algorithms.classes.fitting import fit_classes
from mining.algorithms.classes.model import Rows
from mining.algorithms.control import Control
from mining.algorithms.episodes.curves import Curves
from mining.algorithms.episodes.histories import Histories
from mining.algorithms.episodes.miner import Criteria, mine_episodes
from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.frequent.itemset_index import index, positions_in
from mining.algorithms.frequent.rules import MEASURES, mine_rules
from mining.algorithms.frequent.sequences import Sequences, mine_sequences
from mining.algorithms.patterns import Collector
from mining.algorithms.subtrees.files import write_subtrees
from mining.algorithms.subtrees.forest import Forest
from mining.algorithms.subtrees.matching import Matching
from mining.algorithms.subtrees.miner import mine_subtrees
from mining.algorithms.thresholds import Support
from mining.algorithms.utility.measuring import measure
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.result import RESERVE, mine_utility, update_utility
from mining.algorithms.utility.search import write_utility
from mining.algorithms.utility.transactions import Transactions


def compile_every_kernel() -> None:
    """What pages need most comes first, and what only `cardiomine mine` needs comes last."""
    compile_for_classes()
    rows = Transactions.from_rows([{1: 1, 2: 1, 3: 1}] * 2)
    found = mine_utility(rows, UtilityQuery(top=5, max_size=4), reserve=RESERVE)
    mine_rules(Baskets.of([[1, 2], [1, 2, 3]]), 1, 0, Collector(MEASURES), kind="closed")
    mine_sequences(Sequences.of([[[1], [2]]]), 1, Collector())
    histories = Histories.of([(1, 0, "a"), (1, 1, "b")])
    mine_episodes(histories, Criteria(min_support=1, min_confidence=0, max_gap=1, decrease=1))
    Curves(histories, max_gap=1).of(["a", "b"])
    forest = Forest.of([[(0, "a"), (1, "b")]])
    mine_subtrees(forest, 1, closed=True)
    mine_subtrees(forest, 1, Matching(max_embedding=1), closed=True)
    update_utility(found, rows, removed=rows, added=rows)
    sparse = Transactions.from_rows([{item: 1, item + 1: 1} for item in range(3000)])
    measure(mine_utility(sparse, UtilityQuery(min_utility=2)).patterns, sparse)
    lookup = index(found.patterns, 4)
    positions_in(lookup, lookup)
    with TemporaryDirectory() as folder:
        (file := Path(folder, "rows")).write_text("1 2:2:1 1\n")
        output, control = Path(folder, "patterns"), Control()
        for strategy in ("auto", "hui-miner"):
            query = UtilityQuery(min_utility=1, strategy=strategy)
            write_utility(Transactions.read(file, control), query, output, control)
        write_subtrees(forest, output, Support.parse(1), Matching(), test_on=forest, control=control)


def compile_for_classes() -> None:
    """The one kernel that a page runs itself, to tell which class a patient resembles."""
    fit_classes(Rows.of(np.array([[0], [1]]), [2]), 1)
