"""Where a report's numbers come from: the records as they are now, or a release."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from datetime import date
from functools import cached_property, partial

from django.utils import dateformat, timezone

from hospitals.gate import Scope
from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.models import Variable
from patients.warehouse.cohorts import EVERYBODY, Cohort
from patients.warehouse.files import Progress
from patients.warehouse.running_totals import RunningTotals, running_totals
from reports.models import Release
from reports.narrowing import EVERYTHING, MOST_GRADES, UNGRADED, Narrowing
from reports.tallies import cube, live
from reports.tallies.followed import narrow
from reports.tallies.tally import PERSON_YEARS, Cell, Cells, ProtectedCells, Tally
from reports.tallies.totals import TOTALS


class Figures(ABC):
    is_release = False
    rounds_at_random = True  # Of a release. Those of format 1 do not, and show their zeros.
    catalogue: Catalogue
    title: str
    cohort: Cohort = EVERYBODY
    cohort_text = "All patients"
    narrowing = EVERYTHING
    hospitals: dict[int, str]  # Those that the reader may see named.
    units: dict[str, str]  # The reader's usual unit for each variable.
    comparison: "ReleasedFigures | None" = None  # The latest release, beside a hospital's own figures.

    @abstractmethod
    def cells(self, tally: Tally) -> Cells: ...

    @property
    @abstractmethod
    def freshness(self) -> str: ...

    @property
    def as_of(self) -> date:
        """The last day of which the figures can know."""
        return timezone.localdate()

    def total(self, tally: Tally) -> Cell:
        return self.cells(tally)[()]

    def holds(self, tally: Tally) -> bool:
        return True

    def can_narrow_to(self, narrowing: Narrowing) -> bool:
        return len(narrowing.grades) <= MOST_GRADES

    @property
    def is_slice(self) -> bool:
        """A narrowed release, which has only the counts by year, age, sex and grade."""
        return self.is_release and bool(self.narrowing)

    @property
    def whole(self) -> "Figures":
        """Of a slice, the release that it is taken from."""
        return self

    @property
    def selection_text(self) -> str:
        """The cohort and the narrowing."""
        narrowed = self.narrowing.describe(self.catalogue)
        if narrowed and self.cohort == EVERYBODY:
            return narrowed
        return "; ".join(filter(None, [self.cohort_text, narrowed]))

    @property
    def source(self) -> str:
        """Whose figures these are, for an image or a file that leaves the page."""
        return f"{self.title}. {self.selection_text}."


class LiveFigures(Figures):
    """Exact, and as fresh as the last save."""

    def __init__(
        self, totals: RunningTotals, scope: Scope, cohort: Cohort, narrowing: Narrowing = EVERYTHING
    ) -> None:
        self.totals, self.scope, self.cohort, self.narrowing = totals, scope, cohort, narrowing
        totals.prepare(partial(narrow, narrowing=narrowing), about=str(narrowing))
        self.catalogue = totals.catalogue
        self._cells: dict[str, Cells] = {}
        self.title = str(scope)
        self.cohort_text = cohort.describe(self.catalogue)
        self.hospitals = {hospital.pk: hospital.name for hospital in scope.hospitals}
        self.units = scope.hospital.usual_units if scope.hospital else {}

    def cells(self, tally: Tally) -> Cells:
        if tally.name not in self._cells:
            self._cells[tally.name] = live.count(self.totals, tally)
            if PERSON_YEARS in tally.measures and self.cohort.hindsight(self.catalogue):
                for cell in self._cells[tally.name].values():
                    cell["person_years"] = 0  # These patients were chosen by surviving, so they have no rate.
        return self._cells[tally.name]

    @property
    def freshness(self) -> str:
        saved_at = self.totals.holdings.last_saved_at
        if not saved_at:
            return "No records yet"
        moment = dateformat.format(timezone.localtime(saved_at), "j M Y, H:i T")
        return f"Current to the last save, {moment}"


class ReleasedFigures(Figures):
    """Only the protected cells that the release holds."""

    is_release = True

    def __init__(self, release: Release, named: Iterable[Hospital]) -> None:
        self.release, self.rounds_at_random = release, release.format > 1
        self.title = release.title
        self.hospitals = {hospital.pk: hospital.name for hospital in named}
        self.units = {}
        # The reader's own hospitals, whose exact figures a page may set beside the published ones.
        self.own_scopes: list[Scope] = []

    @cached_property
    def catalogue(self) -> Catalogue:  # type: ignore[override]
        """As it was, so that later cut points cannot change what the release says."""
        stored = [dict(fields) for fields in self.release.variables]
        return Catalogue(Variable(parent_id=fields.pop("parent"), **fields) for fields in stored)

    def narrowed(self, narrowing: Narrowing) -> "ReleasedFigures":
        figures = copy(self)
        figures.narrowing = narrowing
        return figures

    @property
    def whole(self) -> "ReleasedFigures":
        return self.narrowed(EVERYTHING)

    def holds(self, tally: Tally) -> bool:
        finer = cube.finer(tally, self.narrowing)
        return finer is not None and cube.stored_name(finer, self.narrowing.grades) in self.release.tables

    def can_narrow_to(self, narrowing: Narrowing) -> bool:
        return not narrowing or self.narrowed(narrowing).holds(TOTALS)

    def cells(self, tally: Tally) -> Cells:
        """None at all of a tally that the release does not hold."""
        if self.narrowing and tally.grades_of:
            return self._by_grade(tally.grades_of)
        if not (self.holds(tally) and (finer := cube.finer(tally, self.narrowing))):
            return Cells()
        stored = self.release.tables[cube.stored_name(finer, self.narrowing.grades)]
        kind = ProtectedCells if self.rounds_at_random else Cells
        cells = kind((tuple(key), Cell(cell)) for key, cell in stored)
        return cube.slice_of(cells, finer, tally, self.narrowing) if self.narrowing else cells

    def _by_grade(self, variable: str) -> Cells:
        chosen = dict(self.narrowing.grades).get(variable)
        grades = [chosen] if chosen else [*self.catalogue[variable].levels, UNGRADED]
        slices = {grade: self.narrowed(self.narrowing.with_grade(variable, grade)) for grade in grades}
        return Cells(((grade,), each.total(TOTALS)) for grade, each in slices.items() if each.holds(TOTALS))

    @property
    def source(self) -> str:
        return f"{self.title}, all hospitals. {self.freshness}. {self.selection_text}."

    @property
    def as_of(self) -> date:
        return timezone.localdate(self.release.created_at)

    @property
    def freshness(self) -> str:
        return f"Frozen on {dateformat.format(self.as_of, 'j M Y')}"


@contextmanager
def live_figures(
    scope: Scope,
    cohort: Cohort = EVERYBODY,
    progress: Progress = lambda share: None,
    narrowing: Narrowing = EVERYTHING,
) -> Iterator[LiveFigures]:
    with running_totals(scope, cohort, progress) as totals:
        yield LiveFigures(totals, scope, cohort, narrowing)
