"""Draws each patient as a tree of all that is abnormal in their record."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from mining.algorithms.confirmation import Holders
from mining.algorithms.patterns import offsets_of
from mining.algorithms.subtrees.forest import Forest
from mining.analyses.parts import each_part
from mining.analyses.study import Study
from mining.ontology.links import HEART_ATTACK, links
from patients.catalogue.current import Catalogue
from patients.models import Variable
from patients.warehouse.findings import findings_met
from patients.warehouse.outcomes import TELL_OF_DEATH

ROOT = "Patient"
DISEASES = "disease_types"

Path = tuple[str, ...]


def linked_lineages(catalogue: Catalogue) -> dict[str, Path]:
    """For each variable with a term, the way down to it. The top, "disease", says no more than the branch."""
    lineages = {link.variable.key: link.term.lineage() for link in links(catalogue) if link.term}
    return {
        key: tuple(term.name[0].upper() + term.name[1:] for term in lineage[1:] or lineage)
        for key, lineage in lineages.items()
    }


class PatientTrees:
    """`forest` has a tree for each of `patients`. A node is known by its label.

    Unless a branch may end in a group, the groups are left out of it, and `drawn` puts them back.
    """

    def __init__(self, study: Study, lineages: dict[str, Path]) -> None:
        self._snapshot = snapshot = study.snapshot
        self.patients = snapshot.frame(
            """SELECT patient, hospital, sex, index_age AS age, last_day - index_day AS followed
            FROM patients ORDER BY patient"""
        )
        paths = dict(_paths(study, lineages))
        self.variable_of = {path[-1]: key for (key, _), path in paths.items()}
        self._path_to = {path[n]: path[: n + 1] for path in paths.values() for n in range(len(path))}
        if not study.settings["group_leaves"]:
            paths = {
                finding: (ROOT, *(label for label in path if self.variable_of.get(label) == finding[0]))
                for finding, path in paths.items()
            }
        # Every patient's tree is a part of this one, whose sorted paths are in pre-order.
        nodes = sorted({(ROOT,), *(path[: n + 1] for path in paths.values() for n in range(len(path)))})
        numbers = {path: number for number, path in enumerate(nodes)}
        rows = [
            (*finding, numbers[path[: n + 1]]) for finding, path in paths.items() for n in range(len(path))
        ]
        snapshot.sql.register("paths", pa.table(list(zip(*rows, strict=True)), ["variable", "level", "node"]))
        sizes, parts = zip(*(self._nodes_of_part() for _ in each_part(snapshot)), strict=True)
        offsets, found = offsets_of(np.concatenate(sizes)), np.concatenate(parts)
        whole = Forest.of([[(len(path) - 1, path[-1]) for path in nodes]])
        self.forest = Forest(whole.labels[found], whole.depths[found], offsets, whole.names)
        self._holders = Holders(self.forest.labels, offsets, len(whole.names))
        self._numbers = {name: number for number, name in enumerate(whole.names)}
        self.looked_for = cache(self._looked_for)

    def _nodes_of_part(self) -> tuple[np.ndarray, np.ndarray]:
        """How many nodes each patient has, and their numbers."""
        found = self._snapshot.sql.execute(
            """SELECT patient, node FROM paths JOIN (
                SELECT DISTINCT patient, variable, level FROM some_facts WHERE distance > 0
                UNION ALL SELECT patient, $attack, if(ordinal = 1, 'yes', 'again') FROM some_attacks
            ) USING (variable, level)
            UNION SELECT patient, 0 FROM some_patients ORDER BY patient, node""",
            {"attack": HEART_ATTACK.key},
        ).fetchnumpy()
        return np.unique(found["patient"], return_counts=True)[1], np.asarray(found["node"], np.int32)

    def rows_with(self, labels: Sequence[str]) -> np.ndarray:
        if not self._numbers.keys() >= set(labels):
            return np.empty(0, np.int64)
        return self._holders.rows_with([self._numbers[label] for label in (ROOT, *labels)])

    def _looked_for(self, label: str) -> np.ndarray:
        """A mask of the patients who have a result or an answer for its variable. For a group, everybody."""
        key = self.variable_of.get(label)
        if key in (None, HEART_ATTACK.key):
            return np.ones(len(self.patients), np.bool_)
        asked = self._snapshot.frame("SELECT DISTINCT patient FROM facts WHERE variable = $key", key=key)
        return np.isin(self.patients.patient, asked.patient)

    def path_to(self, label: str) -> Path:
        return self._path_to.get(label, (ROOT,))

    def drawn(self, labels: Sequence[str]) -> list[list[object]]:
        """The nodes of the tree that holds these labels under their groups."""
        paths = sorted({path[: n + 1] for path in map(self.path_to, labels) for n in range(len(path))})
        return [[len(path) - 1, path[-1], None] for path in paths]


def _paths(study: Study, lineages: dict[str, Path]) -> Iterator[tuple[tuple[str, str], Path]]:
    """The way down from the root to each (variable, level). No chosen variables means all."""
    catalogue, chosen = study.catalogue, study.settings["variables"]

    def above(variable: Variable) -> Path:
        parent = variable.parent_id
        return (*above(catalogue[parent]), catalogue[parent].label) if parent else (ROOT,)

    def path_to(variable: Variable, level: str) -> Path:
        if level == "yes" and variable.key in lineages:
            return (ROOT, catalogue[DISEASES].label, *lineages[variable.key])
        if variable is HEART_ATTACK:
            return (*above(variable), variable.label)
        # Whoever is beyond one cut is beyond the milder ones too, so the cuts hang from each other.
        steps = findings_met(variable, level)
        steps.sort(key=lambda step: -len(step.levels(catalogue)))
        return (*above(variable), *(step.label(catalogue, study.scope.usual_units) for step in steps))

    left_out = {*TELL_OF_DEATH, *(() if study.settings["treatments"] else catalogue.treatments)}
    for variable in catalogue.recordable:
        if variable.key in chosen if chosen else variable.key not in left_out:
            for level in filter(variable.distance, variable.levels):
                yield (variable.key, level), path_to(variable, level)
    attack = path_to(HEART_ATTACK, "yes")
    yield (HEART_ATTACK.key, "yes"), attack
    yield (HEART_ATTACK.key, "again"), (*attack, "More than one heart attack")
