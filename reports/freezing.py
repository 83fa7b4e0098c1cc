"""A release holds exactly the tallies that its pages ask for, so it is made by building those pages."""

from collections.abc import Iterator

from core.errors import UserError
from core.small_counts import FEW
from patients.warehouse.files import Progress
from patients.warehouse.snapshot import Snapshot
from reports.cells import Cells
from reports.figures import Figures
from reports.focus import Focus
from reports.protection import Table, protect, values_of
from reports.tallies.people import TOTALS
from reports.tallies.tally import Tally
from reports.topics import RELEASED_TOPICS, biochemistry, build_section, outcomes


class Freezer(Figures):
    is_release = True
    title = freshness = ""

    def __init__(self, snapshot: Snapshot, earlier: dict[str, Table]) -> None:
        self.catalogue, self.hospitals, self.units = snapshot.catalogue, {}, {}
        self.tables: dict[str, Table] = {}
        self._snapshot, self._earlier = snapshot, earlier

    def cells(self, tally: Tally) -> Cells:
        if tally.name not in self.tables:
            self.tables[tally.name] = protect(self._snapshot, tally, self._earlier.get(tally.name, {}))
        return values_of(self.tables[tally.name])


def _pages(figures: Figures) -> Iterator[tuple[str, Focus]]:
    yield from ((topic, Focus()) for topic in RELEASED_TOPICS)
    yield "age", Focus(band=0)  # Any band asks for all the five-year bands.
    yield from (("biochemistry", Focus(variable=variable.key)) for variable in biochemistry.measured(figures))


def freeze(snapshot: Snapshot, earlier: dict[str, Table], progress: Progress) -> dict[str, Table]:
    freezer = Freezer(snapshot, earlier)
    if not freezer.total(TOTALS)["patients"]:
        raise UserError(
            f"There is nothing that can be published yet. A release needs more than {FEW} patients and, "
            f"once a second hospital has any, more than {FEW} outside the largest."
        )
    outcomes.coronary_death_note(freezer)
    pages = list(_pages(freezer))
    for done, (topic, focus) in enumerate(pages):
        progress(done / len(pages))
        build_section(topic, freezer, focus)
    return freezer.tables
