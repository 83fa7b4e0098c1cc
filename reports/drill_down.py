"""Lists the patients behind one cell of a chart, or behind a whole page."""

from collections.abc import Sequence

from core.errors import NotFound
from reports.figures import LiveFigures
from reports.focus import Focus
from reports.tallies.follow_up import band_label, follow_up, period_label
from reports.tallies.grades import grade_tally
from reports.tallies.pivot import crossed
from reports.tallies.tally import Cell, Key, Tally
from reports.tallies.totals import BY_CAUSE, BY_SEX, TOTALS
from reports.topics import TOPICS, age, pivot

WHO = {"patients": "All patients", "heart_attacks": "Had a heart attack", "deaths": "Died"}


def _tally(figures: LiveFigures, focus: Focus, topic: str) -> Tally:
    match topic:
        case "year":
            return follow_up(by_period=True, within=focus.narrowing.period)
        case "age":
            return age.tally_of(figures)
        case "gender":
            return BY_SEX
        case "deaths":
            return BY_CAUSE
        case "biochemistry" if focus.variable:
            return grade_tally(figures.catalogue[focus.variable])
        case "pivot":
            return crossed(figures.catalogue, pivot.moment_of(figures, focus), focus.rows, focus.columns)
    raise NotFound


def _describe(figures: LiveFigures, focus: Focus, topic: str, key: Key) -> str:
    known = pivot.sides(figures, focus)
    if not key:
        return focus.narrowing.describe(figures.catalogue) or "All patients"
    match topic:
        case "year":
            return period_label(key[0], focus.narrowing.period)
        case "age":
            band = band_label(key[0], 5 if focus.narrowing.band else 10)
            return band if key[0] is None else f"Aged {band}"
        case "biochemistry":
            return f"{figures.catalogue[focus.variable].label}: {key[0].replace('_', ' ')}"
    sides = {"gender": ["sex"], "deaths": ["death_cause"], "pivot": [focus.rows, focus.columns]}[topic]
    return "; ".join(f"{known[s].label}: {known[s].label_of(v)}" for s, v in zip(sides, key, strict=True))


class CellPatients(Sequence[int]):
    """The ids of one cell's patients, for a paginator. Only those who may name patients get one."""

    def __init__(self, figures: LiveFigures, focus: Focus, topic: str, cell: list[str], who: str) -> None:
        self._figures, self._who = figures, who
        self._tally = _tally(figures, focus, topic) if cell or topic not in TOPICS else TOTALS
        cells = figures.cells(self._tally)
        self._key = next((key for key in cells if Focus.spell(key) == cell), None)
        if not figures.scope.may_name_patients or who not in WHO:
            raise NotFound
        self.title = "No patients" if self._key is None else _describe(figures, focus, topic, self._key)
        measures = {measure.name for measure in self._tally.measures}
        found = Cell() if self._key is None else cells[self._key]
        self.counts = {name: found[name] for name in WHO if name in measures}

    def __len__(self) -> int:
        return self.counts.get(self._who, 0)

    def __getitem__(self, page: slice) -> list[int]:  # type: ignore[override]
        if not self or self._key is None:
            return []
        tally, cell = self._tally, {f"cell_{n}": value for n, value in enumerate(self._key)}
        tests = [f"{key} IS NOT DISTINCT FROM ${name}" for key, name in zip(tally.keys, cell, strict=True)]
        snapshot = self._figures.totals.snapshot
        if tally.prepare:
            tally.prepare(snapshot)
        rows = snapshot.rows(
            f"""SELECT DISTINCT patient FROM ({tally.members}) WHERE {" AND ".join([self._who, *tests])}
            ORDER BY patient DESC LIMIT {page.stop - page.start} OFFSET {page.start}""",
            **tally.parameters | cell,
        )
        return [patient for (patient,) in rows]
