"""Counts what remains of a cohort after each of its conditions, for the builder, the API and the command."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from core.small_counts import FEW, is_small_when_pooled, rounded
from hospitals.gate import Scope
from patients.catalogue.current import Catalogue
from patients.warehouse.cohorts import EVENT_NAMES, VISIT, Cohort
from patients.warehouse.conditions import Condition

if TYPE_CHECKING:
    import pyarrow as pa

    from patients.warehouse.snapshot import Snapshot


class Step(NamedTuple):
    """The counts are None where they are hidden, or not yet made."""

    text: str
    condition: Condition | None = None
    events: int | None = None
    patients: int | None = None

    def remaining(self, cohort: Cohort) -> str:
        if self.events is None or self.patients is None:
            return f"hidden, as it could give away {FEW} patients or fewer"
        patients = _counted(self.patients, "patient")
        if not cohort.takes_every_event:
            return patients
        return f"{_counted(self.events, EVENT_NAMES[cohort.unit])} of {patients}"


def steps_of(cohort: Cohort, catalogue: Catalogue) -> list[Step]:
    """The index events, each condition, and the landmark if there is one."""
    start = Cohort.from_json(
        {name: value for name, value in cohort.to_json().items() if name not in _LATER_STEPS}
    )
    steps = [Step(start.describe(catalogue))]
    steps += [Step(each.describe(catalogue, cohort.unit == VISIT), each) for each in cohort.conditions]
    if cohort.landmark_days:
        steps.append(Step(f"Alive and followed {cohort.landmark_days} days later"))
    return steps


def count_steps(scope: Scope, cohort: Cohort) -> list[Step]:
    from patients.warehouse.running_totals import running_totals  # Its libraries are slow to load.

    with running_totals(scope, Cohort(hospitals=cohort.hospitals)) as totals:
        remaining = totals.counted(f"steps of {cohort}", ["step", "hospital"], partial(_remaining, cohort))
    return _counted_steps(scope, cohort, totals.catalogue, remaining.to_pylist())


def count_steps_in(snapshot: "Snapshot", scope: Scope, cohort: Cohort) -> list[Step]:
    return _counted_steps(scope, cohort, snapshot.catalogue, _remaining(cohort, snapshot).to_pylist())


def _remaining(cohort: Cohort, snapshot: "Snapshot") -> "pa.Table":
    return snapshot.selection(cohort).remaining(snapshot.is_old)


def _counted_steps(
    scope: Scope, cohort: Cohort, catalogue: Catalogue, rows: list[dict[str, int]]
) -> list[Step]:
    """Exact within a hospital. Seen from outside, counts are rounded and small ones hidden."""
    steps = []
    for number, step in enumerate(steps_of(cohort, catalogue)):
        hospitals = [row for row in rows if row["step"] == number]
        patients = [each["patients"] for each in hospitals]
        totals = (sum(each["row_count"] for each in hospitals), sum(patients))
        if not scope.verified_only:
            step = Step(step.text, step.condition, *totals)
        elif not is_small_when_pooled(patients):
            step = Step(step.text, step.condition, *map(rounded, totals))
        steps.append(step)
    return steps


_LATER_STEPS = ("findings", "where", "landmark_days")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
