"""Finds, ranks and tests the subtrees of a forest, be it of patients or of documents."""

from dataclasses import replace
from typing import Any

import numpy as np

from core.statistics.proportions import proportion
from mining.algorithms.control import TooManyPatterns
from mining.algorithms.subtrees.forest import Forest
from mining.algorithms.subtrees.matching import Matching
from mining.algorithms.subtrees.miner import Node, Subtrees, mine_subtrees
from mining.algorithms.thresholds import Support
from mining.analyses.kind import Found, Pattern
from mining.analyses.study import Study
from mining.analyses.trees.ranking import Surprise

# Where no support is given, these are tried in turn until there are enough subtrees.
SUPPORTS = ("100%", "70%", "50%", "40%", "30%", "20%", "15%", "10%", "5%", "2%")
ENOUGH, MOST_WHILE_TRYING, MOST_KEPT = 3000, 100_000, 1000
FEWEST_TO_SPLIT = 40


def search_forest(study: Study, forest: Forest, others: Forest, sources: int, of_patients: bool) -> Found:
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
    columns = {
        "test_support": kept.supports_in(others, control),
        "is_closed": closed[best],
        "folded": ~leading[best],
    }
    columns["trees"] = (
        by_tree.supports_in(forest, control) if matching.needed_per_tree != 1 else kept.supports
    )
    columns["test_trees"] = (
        by_tree.supports_in(others, control) if matching.needed_per_tree != 1 else columns["test_support"]
    )
    if surprise:
        columns["together"] = surprise.togetherness[best]
    patterns = [
        _pattern(
            nodes,
            support,
            {name: column[row].item() for name, column in columns.items()},
            (len(forest), len(others)),
            fewest,
        )
        for row, (nodes, support) in enumerate(kept)
    ]
    summary = {
        "searched": len(forest),
        "tested": len(others),
        "min_support": min_support,
        "found": len(found),
    }
    summary |= {"closed": int(closed.sum()), "lists_all": bool(settings["max_size"])}
    noun = "patients" if of_patients else "trees"
    unit = {0: "occurrences", 1: noun}.get(
        matching.needed_per_tree, f"{noun} with {matching.needed_per_tree} or more"
    )
    return Found(patterns, summary | {"matching": vars(matching), "noun": noun, "unit": unit})


def _mine(study: Study, forest: Forest, matching: Matching, fewest: int) -> tuple[Subtrees, int]:
    """The subtrees, and the support that they were found at."""
    asked, max_size, control = study.settings["min_support"], study.settings["max_size"], study.control()
    least = max(fewest, 1 if asked else min(2, len(forest)))
    counts = [
        max(Support.parse(support).count(len(forest)), least) for support in ([asked] if asked else SUPPORTS)
    ]
    best = None
    for count in dict.fromkeys(counts):
        try:
            limited = (
                replace(control, limit=MOST_WHILE_TRYING, progress=lambda _: study.run.check())
                if best
                else control
            )
            best = (
                mine_subtrees(
                    forest, count, matching, max_size=max_size, closed=not max_size, control=limited
                ),
                count,
            )
        except TooManyPatterns:
            if not best:
                raise
            break
        if len(best[0]) >= ENOUGH:
            break
    assert best is not None
    return best


def _pattern(
    nodes: list[Node], support: int, figures: dict[str, Any], totals: tuple[int, int], fewest: int
) -> Pattern:
    (searched, tested), trees, test_trees = totals, figures.pop("trees"), figures.pop("test_trees")
    here, there = proportion(trees, searched), proportion(test_trees, tested)
    is_shown = tested > 0 and not 0 < test_trees < fewest
    return figures | {
        "text": _text(nodes),
        "nodes": [[node.level, str(node.label), node.distance] for node in nodes],
        "items": sorted({str(node.label) for node in nodes}),
        "size": len(nodes),
        "patients": trees,
        "support": support,
        "share": trees / searched,
        "test_support": figures["test_support"] if is_shown else None,
        "test_share": test_trees / tested if is_shown else None,
        "differs": is_shown and bool(there.high < here.low or there.low > here.high),
    }


def _text(nodes: list[Node]) -> str:
    """Such as "Patient (Causes (Diabetes; Hypertension))"."""
    text: list[str] = []
    level = 0
    for node in nodes:
        text.append(" (" if node.level > level else ")" * (level - node.level) + "; " * bool(text))
        text.append(str(node.label) if node.distance is None else f"{node.label}:{node.distance}")
        level = node.level
    return "".join(text) + ")" * level


def warm_up() -> None:
    """Load or compile the miner before anybody waits for it."""
    mine_subtrees(Forest.of([[(0, "a"), (1, "b")]]), 1, closed=True)
