"""Finds, ranks and tests the subtrees of a forest, be it of patients or of documents."""

from dataclasses import replace
from typing import Any

import numpy as np

from core.statistics.proportions import proportion
from mining.algorithms.control import TooManyPatterns
from mining.algorithms.subtrees.forest import Forest
from mining.algorithms.subtrees.matching import Matching
from mining.algorithms.subtrees.miner import Subtrees, mine_subtrees
from mining.algorithms.thresholds import Support
from mining.analyses.blocks import Measure, PatternList
from mining.analyses.study import Study

# Where no support is given, these are tried in turn until there are enough subtrees.
SUPPORTS = ("100%", "70%", "50%", "40%", "30%", "20%", "15%", "10%", "5%", "2%")
ENOUGH, MOST_WHILE_TRYING, MOST_KEPT = 3000, 100_000, 1000
FEWEST_TO_SPLIT = 40
SHORT_LIST, MOST_OVERLAP = 30, 0.6


def search_forest(
    study: Study, forest: Forest, others: Forest, sources: int, of_patients: bool
) -> tuple[PatternList, dict[str, Any]]:
    settings, fewest = study.settings, study.scope.fewest_patients if of_patients else 1
    matching = Matching(
        settings["order"] == "unordered" if settings["order"] else sources > 1,
        1 if settings["links"] == "induced" else settings["max_embedding"],
        settings["distance"],
        settings["support"],
        settings["min_occurrences"],
    )
    found, min_support = _mine(study, forest, matching, fewest)
    control = study.control(0.8, 0.95)
    closed = found.closed_mask(control) if settings["max_size"] else np.ones(len(found), np.bool_)
    surprise = Surprise(found, forest) if of_patients else None
    worth = found.supports * (np.log(surprise.togetherness) if surprise else found.sizes - 1)
    ranked = np.lexsort((found.fingerprints(), -found.sizes, -worth.round(6), ~closed))
    leading = surprise.distinct(ranked[closed[ranked]]) if surprise else closed
    best = ranked[np.argsort(~leading[ranked], kind="stable")][:MOST_KEPT]
    kept = found.take(best)
    # Shares are of trees, whatever the support counts.
    by_tree = replace(kept, matching=replace(matching, support="transaction", min_occurrences=None))
    test_supports = kept.supports_in(others, control)
    trees, test_trees = kept.supports, test_supports
    if matching.needed_per_tree != 1:
        trees, test_trees = by_tree.supports_in(forest, control), by_tree.supports_in(others, control)
    here, there = proportion(trees, len(forest)), proportion(test_trees, len(others))
    agrees = ~((there.high < here.low) | (there.low > here.high))

    def in_test(value: Any, row: int) -> Measure | None:
        return Measure(value.item(), test_trees[row]) if len(others) else None

    patterns = [
        {
            "nodes": [[node.level, str(node.label), node.distance] for node in nodes],
            "items": sorted({str(node.label) for node in nodes}),
            "size": len(nodes),
            "patients": int(trees[row]),
            "support": support,
            "share": int(trees[row]) / len(forest),
            "test_support": in_test(test_supports[row], row),
            "test_share": in_test(test_trees[row] / max(len(others), 1), row),
            "verdict": in_test(agrees[row], row),
            "is_closed": bool(closed[best[row]]),
            "folded": not leading[best[row]],
            **({"together": surprise.togetherness[best[row]].item()} if surprise else {}),
        }
        for row, (nodes, support) in enumerate(kept)
    ]
    noun = "patients" if of_patients else "trees"
    unit = {0: "occurrences", 1: noun}.get(
        matching.needed_per_tree, f"{noun} with {matching.needed_per_tree} or more"
    )
    return PatternList(patterns, {str(name): str(name) for name in forest.names}), {
        "searched": len(forest),
        "tested": len(others),
        "min_support": min_support,
        "found": len(found),
        "closed": int(closed.sum()),
        "lists_all": bool(settings["max_size"]),
        "matching": vars(matching),
        "noun": noun,
        "unit": unit,
    }


def _mine(study: Study, forest: Forest, matching: Matching, fewest: int) -> tuple[Subtrees, int]:
    """The subtrees, and the support that they were found at."""
    asked, size, control = study.settings["min_support"], study.settings["max_size"], study.control()
    least = max(fewest, 1 if asked else min(2, len(forest)))
    counts = [
        max(Support.parse(support).count(len(forest)), least) for support in ([asked] if asked else SUPPORTS)
    ]
    best = None
    for count in dict.fromkeys(counts):
        try:
            found = mine_subtrees(forest, count, matching, max_size=size, closed=not size, control=control)
        except TooManyPatterns:
            if not best:
                raise
            break
        best = found, count
        if len(found) >= ENOUGH:
            break
        control = replace(control, limit=MOST_WHILE_TRYING, progress=lambda _: study.run.check())
    assert best is not None
    return best


def warm_up() -> None:
    """Load or compile the miner before anybody waits for it."""
    mine_subtrees(Forest.of([[(0, "a"), (1, "b")]]), 1, closed=True)


class Surprise:
    """Ranks patients' subtrees by how much more often they occur than by chance.

    In a patient's tree a node always comes with its parent, and a label at most once. By chance, a node
    would be in its usual share of the patients who have its parent, whatever else they have.
    """

    def __init__(self, found: Subtrees, forest: Forest) -> None:
        self._patterns = patterns = found.as_forest()
        self._owners = np.repeat(np.arange(len(found)), found.sizes)
        shares = np.bincount(forest.labels, minlength=len(forest.names)).clip(1) / len(forest)
        log_shares = np.log(shares)[patterns.labels]
        self._of_nodes = log_shares[patterns.parents()] * (patterns.depths > 0) - log_shares
        self._totals = np.bincount(self._owners, self._of_nodes, len(found))
        # How many times more often each occurs than if its branches were unrelated.
        self.togetherness = found.supports / len(forest) * np.exp(self._totals)

    def distinct(self, ranked: np.ndarray) -> np.ndarray:
        """A mask of the best subtrees that do not mostly repeat a better one."""
        patterns, chosen = self._patterns, np.zeros(len(self._totals), np.bool_)
        while len(ranked) and chosen.sum() < SHORT_LIST:
            best, ranked = ranked[0], ranked[1:]
            chosen[best] = True
            in_best = np.zeros(len(patterns.names), np.bool_)
            in_best[patterns.labels[patterns.offsets[best] : patterns.offsets[best + 1]]] = True
            shared = np.bincount(self._owners, self._of_nodes * in_best[patterns.labels], len(chosen))
            ranked = ranked[(shared < MOST_OVERLAP * self._totals)[ranked]]
        return chosen
