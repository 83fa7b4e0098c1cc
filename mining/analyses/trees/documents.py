"""The subtree analysis of uploaded files."""

from dataclasses import replace
from pathlib import PurePath

import numpy as np

from core.errors import UserError
from core.statistics.proportions import proportion
from mining.algorithms.confirmation import is_held_out
from mining.algorithms.documents.formats import format_of
from mining.algorithms.subtrees.files import forest_of_uploads
from mining.algorithms.subtrees.forest import Forest
from mining.analyses import phrases
from mining.analyses.blocks import Pattern, PatternList, Result
from mining.analyses.study import Study
from mining.analyses.trees.search import FEWEST_TO_SPLIT, MOST_KEPT, Found, outline, search_forest
from mining.models import Upload

FEWEST_RECORDS = 8


def search_documents(study: Study) -> Result:
    study.run.progress(0.2, "Reading the files")
    files, test_files = (
        list(map(Upload.objects.named_content, study.settings[field]))
        for field in ("documents", "test_documents")
    )
    formats = {format_of(PurePath(name)) for name, _ in files}
    # One hierarchy repeats nothing, but the markup of its records does.
    is_lone = len(files + test_files) == 1 and formats <= {"xml", "owl"}
    if is_lone and formats == {"owl"}:
        study.notes.append(phrases.LONE_OWL())
    forest, others = (forest_of_uploads(each, "xml" if is_lone else None) for each in (files, test_files))
    level = study.settings["split_level"]
    if level is None and "zaki" not in formats:
        # Whole lists of records share more combinations than any search could list.
        level = forest.level_of_records(FEWEST_RECORDS) or int(is_lone)
        if level:
            study.notes.append(phrases.SPLIT_AT(level=level))
    if level:
        forest, others = forest.split(level), others.split(level)
    if not len(forest):
        raise UserError(f"The files hold no tree that starts {level or 0} levels down.")
    if len(forest) == 1 and not test_files:
        raise UserError("There is only one tree, and nothing to compare it with. Add a second file.")
    if not test_files and len(forest) >= FEWEST_TO_SPLIT:
        held_out = is_held_out(np.arange(len(forest)))
        forest, others = forest.take(~held_out), forest.take(held_out)
    found = search_forest(study, forest, len(files), "trees")
    patterns = PatternList(_counted(study, found, forest, others), {str(n): str(n) for n in forest.names})
    tested_on = _listed(test_files) if test_files else phrases.HELD_OUT_TREES()
    summary = found.summary | {"tested": len(others), "tested_on": tested_on}
    return Result(None, [patterns], phrases.TREES_OF(files=_listed(files)), summary)


def _counted(study: Study, found: Found, forest: Forest, others: Forest) -> list[Pattern]:
    """Those that cover the most nodes, each with its support in the other trees."""
    best = found.best(found.subtrees.supports * (found.subtrees.sizes - 1), MOST_KEPT)
    kept, control = found.subtrees.take(best), study.control(0.8, 0.95)
    trees, test_supports = kept.supports, kept.supports_in(others, control)
    test_trees = test_supports
    if kept.matching.needed_per_tree != 1:  # Shares are of trees, whatever the support counts.
        by_tree = replace(kept, matching=replace(kept.matching, support="transaction", min_occurrences=None))
        trees, test_trees = by_tree.supports_in(forest, control), by_tree.supports_in(others, control)
    here, there = proportion(trees, len(forest)), proportion(test_trees, len(others))
    agrees, is_tested = ~((there.high < here.low) | (there.low > here.high)), len(others) > 0
    return [
        outline([[node.level, str(node.label), node.distance] for node in nodes])
        | {
            "patients": int(trees[row]),
            "support": support,
            "share": int(trees[row]) / len(forest),
            "test_support": int(test_supports[row]) if is_tested else None,
            "test_share": int(test_trees[row]) / len(others) if is_tested else None,
            "verdict": bool(agrees[row]) if is_tested else None,
            "is_closed": bool(found.closed[best[row]]),
            "folded": not found.closed[best[row]],
        }
        for row, (nodes, support) in enumerate(kept)
    ]


def _listed(files: list[tuple[str, bytes]]) -> str:
    names = [name for name, _ in files]
    return " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more files"
