"""Each hospital's CUSUM over its successive admissions. The analysis, the audit and Today all read it."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from core.charts import Axis, Plot, ReferenceLine, Series
from core.charts.colours import BLUE, VERMILION
from mining.algorithms.series.cusum import LIMIT, ODDS_RATIO, Cusum, cases_per_signal, cusum
from mining.algorithms.series.periods import Step, first_day, period_of
from patients.warehouse.snapshot import Snapshot

MOST_WEEKS_DRAWN = 320
HOW_TO_READ = (
    "The sum rises with each death, most for a patient at low risk, and falls with each survivor. At "
    f"{LIMIT} it signals that the odds of death may have doubled, and starts again from zero."
)


class Run(NamedTuple):
    """The admissions that took the sum from zero to a signal."""

    first: date
    last: date
    admissions: int
    deaths: int
    expected: float


@dataclass(frozen=True, eq=False)
class Drift:
    """One hospital's scored admissions, in the order of their arrival."""

    days: np.ndarray
    died: np.ndarray
    risks: np.ndarray

    @cached_property
    def cusum(self) -> Cusum:
        return cusum(self.died, self.risks)

    @cached_property
    def runs(self) -> list[Run]:
        spans = [slice(start, case + 1) for start, case in self.cusum.signals]
        return [
            Run(
                self.days[span][0].item(),
                self.days[span][-1].item(),
                span.stop - span.start,
                int(self.died[span].sum()),
                float(self.risks[span].sum()),
            )
            for span in spans
        ]

    @cached_property
    def admissions_per_false_alarm(self) -> int:
        return _two_figures(cases_per_signal(self.risks))

    @property
    def admissions_to_notice(self) -> int:
        """On average, once the odds have doubled."""
        return _two_figures(cases_per_signal(self.risks, ODDS_RATIO))

    @property
    def false_alarms(self) -> str:
        return (
            "In simulated patients with these risks and no excess of deaths, it gives one false alarm in "
            f"about {self.admissions_per_false_alarm:,} admissions."
        )

    def peaks(
        self, first: date | None = None, last: date | None = None
    ) -> tuple[Step, list[str], list[float]]:
        """The sum's highest value in each week, or in each month of a long time."""
        is_shown = (self.days >= np.datetime64(first or date.min)) & (
            self.days <= np.datetime64(last or date.max)
        )
        days, sums = self.days[is_shown], self.cusum.sums[is_shown]
        step: Step = "week" if len(np.unique(period_of(days, "week"))) <= MOST_WEEKS_DRAWN else "month"
        periods, starts = np.unique(period_of(days, step), return_index=True)
        highest = np.maximum.reduceat(sums, starts) if len(starts) else sums
        return step, first_day(periods, step).astype(str).tolist(), highest.round(2).tolist()


def _two_figures(number: float) -> int:
    return int(float(f"{number:.2g}"))


def drifts_of(snapshot: Snapshot, rows: str) -> dict[int, Drift]:
    """By hospital. `rows` is SQL for admissions; one without `date`, `died` or `risk` is left out."""
    found = snapshot.sql.sql(
        f"""SELECT hospital, date, died, risk FROM ({rows})
        WHERE date IS NOT NULL AND died IS NOT NULL AND risk IS NOT NULL
        ORDER BY hospital, date, arrived_at, patient, encounter"""
    ).fetchnumpy()
    hospitals, starts = np.unique(found["hospital"], return_index=True)
    columns = (found["date"].astype("datetime64[D]"), found["died"], found["risk"])
    parts = zip(
        hospitals.tolist(), *(np.split(np.asarray(each), starts[1:]) for each in columns), strict=False
    )
    return {hospital: Drift(*own) for hospital, *own in parts}


def cusum_plot(step: Step, days: list[str], peaks: list[Any]) -> Plot:
    return Plot(
        [Series(f"Highest sum of the {step}", peaks, BLUE, "curve", x=days)],
        x=Axis(f"{step.capitalize()} of arrival", is_dates=True),
        y=Axis("CUSUM", limits=(0, LIMIT + 1)),
        lines=[ReferenceLine(LIMIT, name=f"Signal, at {LIMIT}", colour=VERMILION, is_dashed=True)],
    )
