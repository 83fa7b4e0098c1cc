"""The audit's figures in a release: the tallies that the release protects, and how they are read back."""

from collections.abc import Iterable
from functools import cached_property

from django.utils import timezone

from patients.records.dates import day_of
from patients.warehouse.snapshot import Snapshot
from reports.audit import deaths
from reports.audit.deaths import Deaths
from reports.audit.engine import ALL, Counts, Items, judged_sql
from reports.audit.indicators import INDICATORS, MET, MISSED, STATES, WENT_HOME
from reports.figures import Figures
from reports.tallies.tally import PATIENTS, Cell, Kind, Measure, Tally

FIRST_YEAR = 2015  # Years are listed whether or not they have admissions, so that a row gives nobody away.
EARLIER = 0  # Stands for the years before that, and for admissions with no date.


def _judged_rows() -> str:
    """A row for each admission or item that was met or missed, and one for each admission that has items."""
    states = []
    for indicator in ALL:
        if not indicator.counts_items:
            states.append((indicator.key, indicator.column))
            continue
        states += [(indicator.key, f"if({WENT_HOME.sql}, {p.column}, NULL)") for p in indicator.parts]
        has_items = f"least({', '.join(part.column for part in indicator.parts)}) <= {STATES.index(MISSED)}"
        states.append((indicator.key, f"if({WENT_HOME.sql} AND {has_items}, -1, NULL)"))
    keys, columns = zip(*states, strict=True)
    return f"""SELECT *, state >= 0 AS patients, state = {STATES.index(MET)} AS met, state < 0 AS with_items
        FROM (
            SELECT patient, hospital, hospital AS site,
                if(year(date) >= {FIRST_YEAR}, year(date), {EARLIER}) AS year,
                unnest({list(keys)}) AS indicator, unnest([{", ".join(columns)}]) AS state
            FROM {judged_sql()}
        ) WHERE state <= {STATES.index(MISSED)}"""


def _indicators_by(*keys: str) -> Tally:
    return Tally(
        " by ".join(["indicators of care", *keys]),
        ("indicator", *keys),
        _judged_rows(),
        [PATIENTS, Measure("met", PATIENTS), Measure("with_items")],
        fixed={
            "indicator": list(INDICATORS),
            "year": [EARLIER, *range(FIRST_YEAR, timezone.localdate().year + 1)],
        },
    )


def _score_at_30_days(snapshot: Snapshot) -> None:
    model = deaths.model_for_30_days(None)
    nobody = f"(FROM {deaths.IN_HOSPITAL} WHERE false)"
    rows = deaths.at_30_days(snapshot, model, day_of(timezone.localdate())) if model else nobody
    snapshot.rows(f"CREATE OR REPLACE TEMP VIEW scored_at_30_days AS FROM {rows}")


def _deaths_by(*keys: str, at_30_days: bool) -> Tally:
    return Tally(
        " by ".join(["deaths at 30 days" if at_30_days else "deaths in hospital", *keys]),
        keys,
        f"""SELECT patient, hospital, hospital AS site, true AS patients, died AS deaths, risk AS expected
        FROM {"scored_at_30_days" if at_30_days else deaths.IN_HOSPITAL} WHERE {deaths.IS_SCORED}""",
        [PATIENTS, Measure("deaths", PATIENTS), Measure("expected", PATIENTS, Kind.AMOUNT, grain=1000)],
        prepare=_score_at_30_days if at_30_days else None,
    )


def _counts(key: str, cells: Iterable[Cell]) -> Counts | None:
    """Of these cells together. None if any is hidden."""
    numbers = [(cell["met"], cell["patients"], cell["with_items"]) for cell in cells]
    used = 3 if INDICATORS[key].counts_items else 2
    if any(None in each[:used] for each in numbers):
        return None
    met, judged, with_items = (sum(n or 0 for n in column) for column in zip(*numbers, strict=True))
    if used == 2:
        return Counts(met, judged - met)
    return Counts(items=Items(met, judged - met, 0, with_items)) if with_items or not judged else None


def _deaths(cell: Cell) -> Deaths | None:
    numbers = [cell[measure] for measure in ("patients", "deaths", "expected")]
    return None if None in numbers else Deaths(*numbers)


class ReleasedAudit:
    """A release's rounded counts. None is a hidden one. A release from before the audit has none."""

    def __init__(self, figures: Figures) -> None:
        self.figures = figures
        self._pooled = figures.cells(_indicators_by())
        self._by_year = figures.cells(_indicators_by("year"))
        self._by_site = figures.cells(_indicators_by("site"))

    @property
    def has_indicators(self) -> bool:
        return any(cell["patients"] for cell in self._pooled.values())

    @cached_property
    def years(self) -> list[int]:
        return sorted({year for _, year in self._by_year if year != EARLIER})

    def years_shown(self, key: str) -> list[int]:
        return [year for year in self.years if (counts := self.in_years(key, [year])) and counts.judged]

    def pooled(self, key: str) -> Counts | None:
        return _counts(key, [self._pooled[key,]])

    def in_years(self, key: str, years: Iterable[int]) -> Counts | None:
        return _counts(key, [self._by_year[key, year] for year in years])

    def by_hospital(self, key: str) -> dict[int, Counts | None]:
        return {site: _counts(key, [cell]) for (each, site), cell in self._by_site.items() if each == key}

    def deaths(self, *, at_30_days: bool) -> tuple[Deaths | None, dict[int, Deaths | None]]:
        """Of all hospitals together, and of each."""
        cells = self.figures.cells(_deaths_by("site", at_30_days=at_30_days))
        by_hospital = {site: _deaths(cell) for (site,), cell in cells.items()}
        return _deaths(self.figures.total(_deaths_by(at_30_days=at_30_days))), by_hospital
