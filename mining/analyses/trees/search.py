"""Finds the subtrees of a forest, be it of patients or of documents, and counts them in a second one."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mining.algorithms.control import TooManyPatterns
from mining.algorithms.subtrees.forest import Forest
from mining.algorithms.subtrees.matching import Matching
from mining.algorithms.subtrees.miner import Subtrees, mine_subtrees
from mining.algorithms.thresholds import Support
from mining.analyses.blocks import Pattern
from mining.analyses.study import Study

# Where no support is given, these are tried in turn until there are enough subtrees.
SUPPORTS = ("100%", "70%", "50%", "40%", "30%", "20%", "15%", "10%", "5%", "2%")
ENOUGH, MOST_WHILE_TRYING, MOST_KEPT = 3000, 100_000, 1000
FEWEST_TO_SPLIT = 40


class Found(NamedTuple):
    subtrees: Subtrees
    closed: np.ndarray
    summary: dict[str, Any]

    def best(self, worth: np.ndarray, most: int) -> np.ndarray:
        """The closed ones first, in an order that does not depend on the threads."""
        subtrees = self.subtrees
        return np.lexsort((subtrees.fingerprints(), -subtrees.sizes, -worth, ~self.closed))[:most]


def search_forest(study: Study, forest: Forest, sources: int, noun: str, fewest: int = 1) -> Found:
    settings = study.settings
    matching = Matching(
        settings["order"] == "unordered" if settings["order"] else sources > 1,
        1 if settings["links"] == "induced" else settings["max_embedding"],
        settings["distance"],
        settings["support"],
        settings["min_occurrences"],
    )
    found, min_support = _mine(study, forest, matching, fewest)
    closed = np.ones(len(found), np.bool_)
    if settings["max_size"]:
        closed = found.closed_mask(study.control(0.7, 0.8))
    needed = matching.needed_per_tree
    summary = {
        "searched": len(forest),
        "min_support": min_support,
        "found": len(found),
        "closed": int(closed.sum()),
        "lists_all": bool(settings["max_size"]),
        "matching": vars(matching),
        "noun": noun,
        "unit": {0: "occurrences", 1: noun}.get(needed, f"{noun} with {needed} or more"),
    }
    return Found(found, closed, summary)


def outline(nodes: list[list[Any]]) -> Pattern:
    """What a pattern says of its nodes, each of which is a level, a label and a distance."""
    return {"nodes": nodes, "items": sorted({label for _, label, _ in nodes}), "size": len(nodes)}


def _mine(study: Study, forest: Forest, matching: Matching, fewest: int) -> tuple[Subtrees, int]:
    """The subtrees, and the support that they were found at."""
    asked, size, control = study.settings["min_support"], study.settings["max_size"], study.control(0.3, 0.7)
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
