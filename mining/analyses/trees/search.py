"""Runs the subtree analysis, on patients or on uploaded documents."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from jobs.errors import UserError
from mining.algorithms.confirmation import is_held_out
from mining.algorithms.control import TooManyPatterns
from mining.algorithms.documents.formats import format_of
from mining.algorithms.statistics import proportion
from mining.algorithms.subtrees.files import forest_of_uploads
from mining.algorithms.subtrees.forest import Forest
from mining.algorithms.subtrees.matching import Matching
from mining.algorithms.subtrees.miner import Node, Subtrees, mine_subtrees
from mining.algorithms.thresholds import Support
from mining.analyses.kind import Found, Pattern
from mining.analyses.study import Study
from mining.analyses.trees.patient_trees import patient_trees
from mining.analyses.trees.ranking import Surprise
from mining.models import Ontology, Upload

# Where no support is given, these are tried in turn until there are enough subtrees.
SUPPORTS = ("100%", "70%", "50%", "40%", "30%", "20%", "15%", "10%", "5%", "2%")
ENOUGH, MOST_WHILE_TRYING, MOST_KEPT = 3000, 100_000, 1000
FEWEST_TO_SPLIT, FEWEST_RECORDS = 40, 8


def search_patients(study: Study) -> Found:
    ontology = Ontology.objects.first() if study.settings["hierarchy"] == "ontology" else None
    study.run.progress(0.2, "Drawing each patient's tree")
    forest = patient_trees(study.snapshot, study.settings["variables"], use_ontology=bool(ontology))
    if not len(forest):
        raise UserError("No patient matches this cohort.")
    rows = study.snapshot.frame("SELECT patient, hospital FROM patients ORDER BY patient")
    hospital = study.settings.get("confirm_at")
    held_out = study.held_out(rows) & bool(hospital or len(forest) >= FEWEST_TO_SPLIT)
    tested_on = next(
        (each.name for each in study.scope.hospitals if each.pk == hospital), "Held-out patients"
    )
    found = _search(
        study, forest.take(~held_out), forest.take(held_out), rows.hospital.nunique(), of_patients=True
    )
    summary = {"patients": len(forest), "tested_on": tested_on, "ontology": str(ontology or "")}
    return Found(found.patterns, found.summary | summary)


def search_documents(study: Study) -> Found:
    study.run.progress(0.2, "Reading the files")
    files, test_files = (
        list(map(Upload.objects.named_content, study.settings[field]))
        for field in ("documents", "test_documents")
    )
    formats = {format_of(PurePath(name)) for name, _ in files}
    # One hierarchy repeats nothing, but the markup of its records does.
    is_lone = len(files + test_files) == 1 and formats <= {"xml", "owl"}
    if is_lone and formats == {"owl"}:
        study.notes.append("One OWL file is mined as XML. Add another to compare their terms.")
    forest, others = (forest_of_uploads(each, "xml" if is_lone else None) for each in (files, test_files))
    level = study.settings["split_level"]
    if level is None and "zaki" not in formats:
        # Whole lists of records share more combinations than any search could list.
        level = forest.level_of_records(FEWEST_RECORDS) or int(is_lone)
        study.notes += [f"Each part that starts {level} level{'s' * (level > 1)} down is a tree."] * (
            level > 0
        )
    if level:
        forest, others = forest.split(level), others.split(level)
    if not len(forest):
        raise UserError(f"The files hold no tree that starts {level or 0} levels down.")
    if len(forest) == 1 and not test_files:
        raise UserError("There is only one tree, and nothing to compare it with. Add a second file.")
    if not test_files and len(forest) >= FEWEST_TO_SPLIT:
        held_out = is_held_out(np.arange(len(forest)))
        forest, others = forest.take(~held_out), forest.take(held_out)
    found = _search(study, forest, others, len(files), of_patients=False)
    summary = {
        "title": f"What the trees of {_listed(files)} have in common"[:300],
        "patients": None,
        "tested_on": _listed(test_files) if test_files else "Held-out trees",
    }
    return Found(found.patterns, found.summary | summary)


def _listed(files: list[tuple[str, bytes]]) -> str:
    names = [name for name, _ in files]
    return " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more files"


def _search(study: Study, forest: Forest, others: Forest, sources: int, of_patients: bool) -> Found:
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
