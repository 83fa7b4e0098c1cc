"""Tells which latent class a patient resembles, by the newest result whose cohort would hold them."""

from typing import NamedTuple

import numpy as np
from django.db.models import QuerySet

from hospitals.gate import Scope
from mining.algorithms.classes.model import BLANK, Model
from mining.analyses.baseline.columns import read_columns
from mining.analyses.baseline.fields import OF_THE_PATIENT
from mining.analyses.classes.indicators import Indicator, rows_of
from mining.models import Analysis
from patients.catalogue.current import catalogue_for
from patients.records.record import Record
from patients.warehouse.snapshot import snapshot_of

_RESULTS_TRIED = 3
SURE = 0.7


class Resemblance(NamedTuple):
    analysis: Analysis
    classes: list[dict[str, object]]  # The likeliest, and the next if the first is not SURE.
    known: int
    wanted: int


def resemblance(results: QuerySet[Analysis], scope: Scope, record: Record) -> Resemblance | None:
    """None unless half of the result's characteristics are recorded at the patient's index."""
    catalogue = catalogue_for(scope)
    for analysis in results.filter(summary__has_key="model").defer("blocks")[:_RESULTS_TRIED]:
        stored = analysis.summary["model"]
        indicators = [Indicator(**each) for each in stored["indicators"]]
        keys = [each.key for each in indicators]
        if not all(key in catalogue or key in OF_THE_PATIENT for key in keys):
            continue
        with snapshot_of([record], scope.hospital_id or 0, catalogue, analysis.cohort) as snapshot:
            rows = rows_of(indicators, read_columns(snapshot, scope, keys))
        if 2 * (known := int((rows.cells != BLANK).sum())) < len(keys):
            continue
        shares, chances = (np.array(stored[name])[..., None] for name in ("shares", "chances"))
        no_numbers = np.empty((0, *shares.shape))
        (likely,) = Model(shares, chances, no_numbers, no_numbers).memberships(rows)
        classes = [
            {"number": n + 1, "name": analysis.summary["names"][n], "chance": min(likely[n].item(), 0.99)}
            | {"is_stable": stored["is_stable"][n]}
            for n in np.argsort(-likely)[: 1 if likely.max() >= SURE else 2].tolist()
        ]
        return Resemblance(analysis, classes, known, len(keys))
    return None
