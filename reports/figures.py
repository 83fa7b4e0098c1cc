"""Where a report's numbers come from: the records as they are now, or a release."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from django.core.cache import caches
from django.utils import dateformat, timezone

from hospitals.gate import Scope
from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.models import Variable
from patients.warehouse.cohorts import EVERYBODY, Cohort
from patients.warehouse.files import Progress
from patients.warehouse.snapshot import Snapshot, open_snapshot
from reports.models import Release
from reports.tallies.tally import Cell, Cells, ProtectedCells, Tally

CACHE_SECONDS = 3600


class Figures(ABC):
    is_release = False
    rounds_at_random = True  # Of a release. Those of format 1 do not, and show their zeros.
    catalogue: Catalogue
    title: str
    cohort_text = "All patients"
    hospitals: dict[int, str]  # Those that the reader may see named.
    units: dict[str, str]  # The reader's usual unit for each variable.
    comparison: "Figures | None" = None  # The latest release, beside a hospital's own figures.

    @abstractmethod
    def cells(self, tally: Tally) -> Cells: ...

    @property
    @abstractmethod
    def freshness(self) -> str: ...

    def total(self, tally: Tally) -> Cell:
        return self.cells(tally)[()]


class LiveFigures(Figures):
    """Exact, and as fresh as the last save."""

    def __init__(self, snapshot: Snapshot, scope: Scope, cohort: Cohort) -> None:
        self.snapshot, self.scope, self.cohort = snapshot, scope, cohort
        self.catalogue = snapshot.catalogue
        self.title = str(scope)
        self.cohort_text = cohort.describe(self.catalogue)
        self.hospitals = {hospital.pk: hospital.name for hospital in scope.hospitals}
        self.units = scope.hospital.usual_units if scope.hospital else {}

    def cells(self, tally: Tally) -> Cells:
        key = hashlib.sha256(f"{self._version} {tally.name}".encode()).hexdigest()
        cells = caches["process"].get(key)
        if cells is None:
            cells = self.count(tally)
            caches["process"].set(key, cells, CACHE_SECONDS)
        return cells

    def count(self, tally: Tally) -> Cells:
        totals = {measure.name: measure.sql for measure in tally.measures} | tally.live_only
        if tally.prepare:
            tally.prepare(self.snapshot)
        columns, width = ", ".join([*tally.keys, *totals.values()]), len(tally.keys)
        rows = self.snapshot.rows(f"SELECT {columns} FROM ({tally.members}) GROUP BY ALL", **tally.parameters)
        return Cells((row[:width], Cell(zip(totals, row[width:], strict=True))) for row in rows)

    @cached_property
    def _version(self) -> str:
        snapshot = self.snapshot
        data = (snapshot.data_version, snapshot.last_saved_at, self.scope.verified_only)
        return f"{data} {self.cohort} {timezone.localdate()}"

    @property
    def freshness(self) -> str:
        saved_at = self.snapshot.last_saved_at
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

    @cached_property
    def catalogue(self) -> Catalogue:  # type: ignore[override]
        """As it was, so that later cut points cannot change what the release says."""
        stored = [dict(fields) for fields in self.release.variables]
        return Catalogue(Variable(parent_id=fields.pop("parent"), **fields) for fields in stored)

    def cells(self, tally: Tally) -> Cells:
        kind = ProtectedCells if self.rounds_at_random else Cells
        return kind((tuple(key), Cell(cell)) for key, cell in self.release.tables.get(tally.name, []))

    @property
    def freshness(self) -> str:
        return f"Frozen on {dateformat.format(timezone.localtime(self.release.created_at), 'j M Y')}"


@contextmanager
def live_figures(
    scope: Scope, cohort: Cohort = EVERYBODY, progress: Progress = lambda share: None
) -> Iterator[LiveFigures]:
    with open_snapshot(scope, cohort, progress) as snapshot:
        yield LiveFigures(snapshot, scope, cohort)
