"""Compares the outcomes of classes, once they are found."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from core.charts import Axis, Plot, Series
from core.errors import UserError
from core.small_counts import FEWEST_PATIENTS, counts_to_hide
from core.statistics.estimate import WITHHELD, Estimate
from core.statistics.proportions import proportion
from mining.analyses.baseline.columns import read_columns
from mining.analyses.blocks import Graph, Measure, Table
from mining.analyses.classes.indicators import patients_read
from mining.analyses.study import Study
from patients.warehouse.labels import label_as_far_as_followed
from patients.warehouse.outcomes import ANY_ATTACK, DEATH, Outcome

_OF_THE_ATTACK = {"died_in_hospital": "death in hospital", "died_in_30_days": "death within 30 days"}
_FOLLOWED = [(DEATH, 1), (DEATH, 10), (ANY_ATTACK, 10)]


class Rates(NamedTuple):
    name: str
    by_class: list[Estimate]  # In percent.
    events: list[int]

    @property
    def cells(self) -> list[Any]:
        return list(map(Measure, self.by_class, self.events))


def outcome_rates(study: Study, patients: np.ndarray, members: np.ndarray, classes: int) -> list[Rates]:
    """Each outcome that follow-up supports. `members` gives the class of each of the sorted `patients`."""
    found: list[Rates] = []
    for name, ids, event, weight in _outcomes(study):
        is_member = np.isin(ids, patients)
        of = members[np.searchsorted(patients, ids[is_member])]
        event = event[is_member]
        weight = weight[is_member]
        if event.sum() < FEWEST_PATIENTS or name in [each.name for each in found]:
            continue
        followed, events, total, squares, weighted = (
            np.bincount(of, each, classes) for each in (None, event, weight, weight**2, weight * event)
        )
        with np.errstate(invalid="ignore"):
            effective = total**2 / squares  # Weights make a rate less sure than its patients would.
            rates = proportion(weighted / total * effective, effective)
        by_class = [Estimate.of(each, 100) for each in zip(*rates, strict=True)]
        if study.scope.fewest_patients > 1:
            for position in counts_to_hide(events.tolist()) | counts_to_hide((followed - events).tolist()):
                by_class[position] = WITHHELD
        found.append(Rates(name, by_class, events.astype(int).tolist()))
    return found


def _outcomes(study: Study) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Each one's name, patients, events and weights."""
    if study.snapshot.cohort.hindsight(study.catalogue):
        return
    for column in read_columns(study.snapshot, study.scope, list(_OF_THE_ATTACK)):
        known = column.is_known
        if known.mean() > 0.5:
            ids = patients_read(study)[known]
            yield _OF_THE_ATTACK[column.key], ids, column.values[known] == 1, np.ones(len(ids))
    for event, years in _FOLLOWED:
        with suppress(UserError):
            labels = label_as_far_as_followed(study.snapshot, Outcome(event, horizon_years=years), 1)
            name = f"{labels.outcome.event_name(study.catalogue)} within {labels.outcome.span}"
            rows = labels.rows
            yield name, rows.patient.to_numpy(), rows.event.to_numpy(), rows.weight.to_numpy()


def main_outcome(found: Sequence[Rates]) -> Rates:
    return max(found, key=lambda each: (each.name.startswith("death"), sum(each.events)))


def outcome_blocks(found: Sequence[Rates], labels: Sequence[str]) -> list[Graph | Table]:
    note = "Percentages with 95% intervals. They allow for loss to follow-up, and not for age or treatment."
    main = main_outcome(found)
    plot = Plot([Series(main.name.capitalize(), main.cells, shape="points")], labels, y=Axis("Patients", "%"))
    rows = [[each.name.capitalize(), *each.cells] for each in found]
    table = [Table("Outcomes of each class", ["Outcome", *labels], rows, note)] if len(found) > 1 else []
    return [Graph(f"{main.name.capitalize()}, by class", plot, note), *table]
