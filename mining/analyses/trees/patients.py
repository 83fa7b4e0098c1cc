"""Draws each patient as a tree of all that is abnormal in their record, and finds shared subtrees."""

import hashlib
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa

from core.errors import UserError
from mining.algorithms.patterns import offsets_of
from mining.algorithms.subtrees.forest import Forest
from mining.analyses.blocks import Result
from mining.analyses.study import Study
from mining.analyses.trees.search import FEWEST_TO_SPLIT, search_forest
from mining.models import Ontology
from mining.ontology.links import HEART_ATTACK, links
from patients.catalogue.current import Catalogue
from patients.catalogue.grades import GRADE_OF
from patients.models import Variable
from patients.warehouse.snapshot import Snapshot

ROOT = "Patient"
DISEASES = "disease_types"

Path = tuple[str, ...]


def search_patients(study: Study) -> Result:
    ontology = Ontology.objects.first() if study.settings["hierarchy"] == "ontology" else None
    study.run.progress(0.2, "Drawing each patient's tree")
    lineages = linked_lineages(study.catalogue) if ontology else {}
    if lineages:  # They shape the trees as much as the records do.
        study.data_version = hashlib.sha256(f"{study.data_version} {lineages}".encode()).hexdigest()[:12]
    forest = patient_trees(study.snapshot, study.settings["variables"], lineages)
    if not len(forest):
        raise UserError("No patient matches this cohort.")
    rows = study.snapshot.frame("SELECT patient, hospital FROM patients ORDER BY patient")
    hospital = study.settings.get("confirm_at")
    held_out = study.held_out(rows) & bool(hospital or len(forest) >= FEWEST_TO_SPLIT)
    tested_on = next(
        (each.name for each in study.scope.hospitals if each.pk == hospital), "Held-out patients"
    )
    patterns, summary = search_forest(
        study, forest.take(~held_out), forest.take(held_out), rows.hospital.nunique(), of_patients=True
    )
    return Result(
        len(forest), [patterns], summary=summary | {"tested_on": tested_on, "ontology": str(ontology or "")}
    )


def linked_lineages(catalogue: Catalogue) -> dict[str, Path]:
    """For each variable with a term, the way down to it. The top, "disease", says no more than the branch."""
    lineages = {link.variable.key: link.term.lineage() for link in links(catalogue) if link.term}
    return {
        key: tuple(term.name[0].upper() + term.name[1:] for term in lineage[1:] or lineage)
        for key, lineage in lineages.items()
    }


def patient_trees(snapshot: Snapshot, variables: Collection[str], lineages: dict[str, Path]) -> Forest:
    """In order of patient. No `variables` means all."""
    paths = {
        finding: path
        for finding, path in _paths(snapshot.catalogue, lineages)
        if not variables or finding[0] in (*variables, HEART_ATTACK.key)
    }
    # Every patient's tree is a part of this one, whose sorted paths are in pre-order.
    nodes = sorted({path[:length] for path in paths.values() for length in range(1, len(path) + 1)})
    numbers = {path: number for number, path in enumerate(nodes)}
    rows = [
        (*finding, numbers[path[: depth + 1]])
        for finding, path in paths.items()
        for depth in range(len(path))
    ]
    snapshot.sql.register("paths", pa.table(list(zip(*rows, strict=True)), ["variable", "level", "node"]))
    found = snapshot.sql.execute(
        """SELECT patient, node FROM paths JOIN (
            SELECT DISTINCT patient, variable, level FROM facts WHERE distance > 0
            UNION ALL SELECT patient, $attack, if(ordinal = 1, 'yes', 'again') FROM attacks
        ) USING (variable, level)
        UNION SELECT patient, 0 FROM patients ORDER BY patient, node""",
        {"attack": HEART_ATTACK.key},
    ).fetchnumpy()
    _, sizes = np.unique(found["patient"], return_counts=True)
    whole = Forest.of([[(len(path) - 1, path[-1]) for path in nodes]])
    return Forest(whole.labels[found["node"]], whole.depths[found["node"]], offsets_of(sizes), whole.names)


def _paths(catalogue: Catalogue, lineages: dict[str, Path]) -> Iterator[tuple[tuple[str, str], Path]]:
    """The way down from the root to each (variable, level)."""

    def above(variable: Variable) -> Path:
        parent = variable.parent_id
        return (*above(catalogue[parent]), catalogue[parent].label) if parent else (ROOT,)

    def path_to(variable: Variable, level: str) -> Path:
        if level == "yes" and variable.key in lineages:
            return (ROOT, catalogue[DISEASES].label, *lineages[variable.key])
        if variable.kind == Variable.Kind.NUMBER:
            # Whoever is very high is also high, so the grades hang from each other.
            grades = [name for name in variable.levels if 0 < GRADE_OF[name] / GRADE_OF[level] <= 1]
            return (*above(variable), *map(variable.finding, sorted(grades, key=variable.distance)))
        return (*above(variable), variable.finding(level))

    for variable in catalogue.recordable:
        for level in filter(variable.distance, variable.levels):
            yield (variable.key, level), path_to(variable, level)
    attack = path_to(HEART_ATTACK, "yes")
    yield (HEART_ATTACK.key, "yes"), attack
    yield (HEART_ATTACK.key, "again"), (*attack, "More than one heart attack")
