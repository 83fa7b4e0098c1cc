"""The subtree analysis of patients: which findings go together, allowing for age, sex and follow-up."""

import hashlib
from collections.abc import Sequence

import numpy as np

from core.errors import UserError
from mining.algorithms.confirmation import Claim, Comparison
from mining.algorithms.subtrees.miner import Node
from mining.analyses import phrases
from mining.analyses.blocks import Measure, Pattern, PatternList, Result
from mining.analyses.evidence import judge
from mining.analyses.kind import Members
from mining.analyses.study import Study
from mining.analyses.trees.records import PatientTrees, linked_lineages
from mining.analyses.trees.search import FEWEST_TO_SPLIT, MOST_KEPT, outline, search_forest
from mining.analyses.trees.subjects import subject_of
from mining.models import Ontology
from patients.warehouse.findings import says_a_thing_twice

MOST_EXAMINED = 5000
LEAST_TOGETHER = 1.2  # For the short list: times as often as if the leaves were unrelated.
MOST_COMPARED = 60_000_000  # Patients times comparisons, of which each takes 14 bytes.


def _trees(study: Study) -> tuple[PatientTrees, Ontology | None]:
    ontology = Ontology.objects.first() if study.settings["hierarchy"] == "ontology" else None
    lineages = linked_lineages(study.catalogue) if ontology else {}
    if lineages:  # They shape the trees as much as the records do.
        study.data_version = hashlib.sha256(f"{study.data_version} {lineages}".encode()).hexdigest()[:12]
    return PatientTrees(study, lineages), ontology


def search_patients(study: Study) -> Result:
    study.run.progress(0.2, "Drawing each patient's tree")
    trees, ontology = _trees(study)
    rows, hospital = trees.patients, study.settings.get("confirm_at")
    if rows.empty:
        raise UserError("No patient matches this cohort.")
    held_out = study.held_out(rows) & bool(hospital or len(rows) >= FEWEST_TO_SPLIT)
    searched, fewest = trees.forest.take(~held_out), study.scope.fewest_patients
    found = search_forest(study, searched, rows.hospital.nunique(), "patients", fewest)
    best = found.best(found.subtrees.supports, MOST_EXAMINED)
    patterns: list[Pattern] = []
    for (nodes, _), is_closed in zip(found.subtrees.take(best), found.closed[best].tolist(), strict=True):
        study.run.check()
        if (pattern := _measure(study, trees, nodes, held_out))["leaves"] or len(rows) < FEWEST_TO_SPLIT:
            patterns.append(pattern | {"is_closed": is_closed, "verdict": None, "folded": True})

    claims = _claims(study, trees, patterns, held_out)
    places = list(claims)
    lists = [0 if patterns[place]["together"].value >= LEAST_TOGETHER else None for place in places]
    judged = {
        places[number]: {name: figures[name] for name in ("verdict", "q", "folded")}
        for number, figures in judge(study, list(claims.values()), lists)
    }
    order = [*judged, *(place for place in range(len(patterns)) if place not in judged)]
    kept = [patterns[place] | judged.get(place, {}) for place in order[:MOST_KEPT]]
    names = (each.name for each in study.scope.hospitals if each.pk == hospital)
    summary = found.summary | {
        "tested": int(held_out.sum()),
        "tested_on": next(names, phrases.HELD_OUT_PATIENTS()),
        "ontology": str(ontology or ""),
    }
    labels = {item: item for pattern in kept for item in pattern["items"]}
    return Result(len(rows), [PatternList(kept, labels)], phrases.SHARED_PICTURES(), summary)


def _measure(study: Study, trees: PatientTrees, nodes: Sequence[Node], held_out: np.ndarray) -> Pattern:
    """Its "leaves" are those that the others do not imply, so they mark the same patients as the whole."""
    labels = [node.label for node in nodes]
    members, leaves = trees.rows_with(labels), list(labels)
    for label in sorted(labels, key=lambda label: len(trees.path_to(label))):
        if len(trees.rows_with(others := [leaf for leaf in leaves if leaf != label])) == len(members):
            leaves = others
    is_asked = np.logical_and.reduce([np.ones_like(held_out), *map(trees.looked_for, leaves)])
    asked, tested = int(is_asked.sum()), int(held_out[members].sum())
    expected = float(np.prod([is_asked[trees.rows_with([leaf])].sum() / asked for leaf in leaves]))
    support = len(members) - tested
    # With the searched patients known, any figure of everybody would give away a few held-out ones.
    of_everybody = {
        "all_patients": len(members),
        "recorded_share": len(members) / asked,
        "together": len(members) / asked / expected,
    }
    if held_out.any():
        of_everybody |= {"test_support": tested, "test_share": tested / int(held_out.sum())}
    is_whole = study.settings["group_leaves"]
    return outline([list(node) for node in nodes] if is_whole else trees.drawn(labels)) | {
        "leaves": leaves,
        "variables": [trees.variable_of[leaf] for leaf in leaves if leaf in trees.variable_of],
        "patients": support,
        "support": support,
        "share": support / int((~held_out).sum()),
        "expected": expected if len(leaves) > 1 else None,
        "test_support": None,
        "test_share": None,
        **{name: Measure(value, tested) for name, value in of_everybody.items()},
    }


def _claims(
    study: Study, trees: PatientTrees, patterns: list[Pattern], held_out: np.ndarray
) -> dict[int, Claim]:
    """By place: that a subtree's other leaves raise the chance of one, among those in whom it was looked for.

    Leaves about one subject, such as the two blood pressures, go together as a matter of course.
    """
    comparisons, claims, match = dict[str, Comparison](), {}, trees.rows_with
    for place, pattern in enumerate(patterns):
        leaves = pattern["leaves"]
        subjects = {
            leaf: subject_of(study.catalogue, trees.variable_of[leaf]) if leaf in trees.variable_of else leaf
            for leaf in leaves
        }
        restates = says_a_thing_twice(pattern["variables"])
        if len(leaves) < 2 or len(set(subjects.values())) < len(leaves) or restates:
            continue
        event, *parts = sorted(leaves, key=lambda leaf: (trees.looked_for(leaf).sum(), len(match([leaf]))))
        if event not in comparisons and len(comparisons) * len(held_out) < MOST_COMPARED:
            had_it = np.isin(np.arange(len(held_out)), match([event]))
            asked = trees.looked_for(event)
            comparisons[event] = Comparison(trees.patients, had_it, held_out, asked, subjects[event])
        if event in comparisons:
            claims[place] = Claim(
                comparisons[event], tuple(parts), tuple(map(subjects.__getitem__, parts)), match
            )
    return claims


def members(study: Study, pattern: Pattern) -> Members:
    trees, _ = _trees(study)
    ids = trees.patients.patient.to_numpy()[trees.rows_with(pattern["leaves"])]
    return Members(ids.tolist(), looks_ahead=True)
