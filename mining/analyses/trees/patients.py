"""The subtree analysis of a cohort."""

import hashlib

from core.errors import UserError
from mining.analyses.kind import Found
from mining.analyses.study import Study
from mining.analyses.trees.patient_trees import linked_lineages, patient_trees
from mining.analyses.trees.search import FEWEST_TO_SPLIT, search_forest
from mining.models import Ontology


def search_patients(study: Study) -> Found:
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
    found = search_forest(
        study, forest.take(~held_out), forest.take(held_out), rows.hospital.nunique(), of_patients=True
    )
    summary = {"patients": len(forest), "tested_on": tested_on, "ontology": str(ontology or "")}
    return Found(found.patterns, found.summary | summary)
