"""The CUSUM of deaths in the audit and on Today: its signals and its chart.

The sum always runs over all years, so a signal does not depend on the period that is being looked at.
"""

from datetime import date, timedelta
from typing import Any, NamedTuple

from core.charts import Chart
from mining.analyses.series.drift import HOW_TO_READ, Drift, Run, cusum_plot
from patients.records.dates import day_of
from patients.warehouse.running_totals import due_by, split_by
from reports.audit.charts import cases_link, link
from reports.audit.deaths import IN_HOSPITAL, IS_SCORED
from reports.audit.engine import Audit

RECENT_DAYS = 90


class Signal(NamedTuple):
    hospital_id: int
    hospital: str
    run: Run
    url: str  # The deaths behind it or, for a reader who may see no patient, the Deaths page of that time.


def _drifts(audit: Audit, rows: str) -> dict[int, Drift]:
    """By hospital. A change moves every later sum, so what is kept up to date is the admissions in order."""
    order = {"hospital": "hospital", "date": "date", "arrived_at": "arrived_at", "who": "abs(patient)"}
    table = audit.totals.table(
        f"{rows} WHERE {audit.during(None, None).selection.sql} AND date IS NOT NULL AND {IS_SCORED}",
        order | {"encounter": "encounter", "due": "due", "died": "died"},
        amounts={"risk": "risk"},
    )
    table = due_by(day_of(audit.today), table.select(["hospital", "date", "died", "risk", "due"]))
    return {
        hospital: Drift(*(own[name].to_numpy() for name in ("date", "died", "risk")))
        for hospital, own in split_by("hospital", table).items()
    }


class Watch:
    """`kind` is a key of `cases.DEATHS`, and `rows` its SQL."""

    def __init__(self, audit: Audit, kind: str = "in_hospital", rows: str = IN_HOSPITAL) -> None:
        self._audit, self._kind = audit, kind
        self._drifts = _drifts(audit, rows)

    @property
    def _own(self) -> Drift | None:
        return self._drifts.get(self._audit.scope.hospital_id or 0)

    @property
    def signals(self) -> list[Signal]:
        """Those of the audit's period, newest first."""
        audit, found = self._audit, []
        first, last = audit.selection.first or date.min, audit.selection.last or date.max
        for hospital in audit.scope.hospitals:
            for run in self._drifts[hospital.pk].runs if hospital.pk in self._drifts else ():
                if first <= run.last <= last:
                    then = audit.during(run.first, run.last)
                    url = cases_link(then, deaths=self._kind) or link(
                        then, "care-deaths", hospital=hospital.pk
                    )
                    found.append(Signal(hospital.pk, hospital.name, run, url))
        return sorted(found, key=lambda signal: signal.run.last, reverse=True)

    def chart(self, title: str) -> Chart | None:
        """Of one hospital. Pooled, one hospital's run of deaths would be lost among the others."""
        if not (drift := self._own):
            return None
        step, days, peaks = drift.peaks(self._audit.selection.first, self._audit.selection.last)
        table: dict[str, list[Any]] = {f"{step.capitalize()} from": days, "Highest sum": peaks}
        note = f"{HOW_TO_READ} {drift.false_alarms}"
        return Chart.of(f"{title}: CUSUM", note, table, cusum_plot(step, days, peaks), is_wide=True)


def recent_signals(audit: Audit) -> list[Signal]:
    return Watch(audit.during(audit.today - timedelta(RECENT_DAYS), None)).signals
