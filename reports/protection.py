"""Applies the small-count rule to every tally that a release holds.

1. A count is hidden if it covers 10 patients or fewer, none included, or if 1 to 10 patients are missing
   from it or lie outside one hospital.
2. The rest are rounded up or down at random, so that subtracting them from a total gives no exact answer.
   The same patients always get the same draw, so repeating a count in other tables tells nothing more.
3. A cell keeps what was last published until more than 10 of its patients have changed.
4. Which rows are listed depends only on the counts that are shown.

A release is made by building its pages from a `Freezer`, which protects each tally that they ask for.
So it holds no other figures, and a new chart needs no protection of its own.
"""

import json
import zlib
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from django.utils.crypto import salted_hmac

from core.errors import UserError
from core.small_counts import FEW, ROUND_TO, is_small_when_pooled, rounded_at_random
from patients.warehouse.files import Progress
from patients.warehouse.snapshot import Snapshot
from reports.cell_sums import BUCKETS, Sums, added, cell_sums, lacked_bases
from reports.figures import Figures
from reports.focus import Focus
from reports.narrowing import EVERYTHING, NOT_MEASURED, Narrowing
from reports.tallies.cube import CUBE, WITH_SEX, stored_name
from reports.tallies.follow_up import FIVE_YEARS, follow_up
from reports.tallies.followed import narrow
from reports.tallies.grades import grade_tally
from reports.tallies.tally import Cell, Cells, Key, Kind, Measure, ProtectedCells, Tally
from reports.tallies.totals import TOTALS
from reports.topics import RELEASED_TOPICS, biochemistry, build_section, outcomes

STEPS = (ROUND_TO, 10, 25, 50, 100, 250)
_NOBODY = bytes(BUCKETS).hex()


class Published(NamedTuple):
    """A cell's value, and a trace of the patients behind it when it got that value.

    Patients are dealt into buckets by id, and the trace is a byte of checksum for each. Two traces differ
    in at most as many buckets as patients have changed, so no list of patients has to be kept.
    """

    value: int | None
    patients: int = 0
    trace: str = _NOBODY
    is_as_base: bool = False  # It repeats its base, because only a few patients tell them apart.

    def has_moved_from(self, earlier: "Published") -> bool:
        buckets = sum(
            a != b for a, b in zip(bytes.fromhex(self.trace), bytes.fromhex(earlier.trace), strict=True)
        )
        return max(buckets, abs(self.patients - earlier.patients)) > FEW


Table = dict[Key, dict[str, Published]]


def read_memory(stored: bytes) -> dict[str, Table]:
    tables = json.loads(zlib.decompress(stored)) if stored else {}
    return {
        name: {tuple(key): {measure: Published(*p) for measure, p in cell.items()} for key, cell in rows}
        for name, rows in tables.items()
    }


def write_memory(tables: dict[str, Table]) -> bytes:
    return zlib.compress(json.dumps({name: list(table.items()) for name, table in tables.items()}).encode())


def _rounded(measure: Measure, amount: float, patients: int, trace: str) -> int:
    """An amount's step is about five patients' worth, or person-years would give away what counts hide."""
    is_amount = measure.kind is Kind.AMOUNT
    step = max(step for step in STEPS if step == ROUND_TO or (is_amount and step <= 7 * amount / patients))
    secret = salted_hmac(
        "release rounding", f"{measure.name if is_amount else ''} {trace}", algorithm="sha256"
    )
    return rounded_at_random(amount, int.from_bytes(secret.digest()[:4]) / 2**32, step)


def _protect_cell(tally: Tally, sums: Sums) -> dict[str, Published]:
    by_hospital = iter(sums.by_hospital)
    cell: dict[str, Published] = {}
    too_few: set[str] = set()
    for measure, checksums in zip(tally.measures, sums.checksums, strict=True):
        amounts, members, *lacking = islice(by_hospital, 2 + len(lacked_bases(measure)))
        trace = checksums.astype(np.uint8).tobytes().hex()
        amount, patients, is_as_base = amounts.sum(), int(members.sum()), False
        if not patients or is_small_when_pooled(members) or any(b.name in too_few for b in measure.bases):
            too_few.add(measure.name)
        is_nearly_all = any(is_small_when_pooled(others) for others in lacking)
        if measure.kind is Kind.KNOWN and is_small_when_pooled(lacking[0]):
            # The few who lack an answer, in all or outside one hospital, stay in the denominator.
            is_as_base, is_nearly_all = bool(lacking[0].sum() <= FEW), False
            amount += lacking[0].sum() - lacking[0].max()
        if measure.name in too_few or is_nearly_all:
            cell[measure.name] = Published(None, patients, trace)
        else:
            cell[measure.name] = Published(
                _rounded(measure, amount, patients, trace), patients, trace, is_as_base
            )
    return cell


def _beside_its_base(measure: Measure, part: Published, whole: int | None) -> Published:
    if part.is_as_base:
        return part._replace(value=whole)
    # This happens when one of the two was kept, and the other not.
    is_impossible = measure.kind is not Kind.AMOUNT and whole is not None and (part.value or 0) > whole
    return part._replace(value=None) if is_impossible else part


def _listed(tally: Tally, table: Table) -> list[Key]:
    """Every combination of the fixed key values and those with patients to show, in ascending order."""
    shown = [key for key, cell in table.items() if cell[tally.measures[0].name].value is not None]
    values = [
        sorted({*tally.fixed.get(name, ()), *(key[n] for key in shown)}, key=lambda v: (v is None, v))
        for n, name in enumerate(tally.keys)
    ]
    return list(product(*values)) if tally.keys else shown


def protect(tally: Tally, sums: dict[Key, Sums], earlier: Table) -> Table:
    """Every cell that has or had patients. Readers get only `published` of it."""
    now, table = {key: _protect_cell(tally, cell) for key, cell in sums.items()}, {}
    for key in {*now, *earlier}:
        table[key] = cell = now.get(key) or {measure.name: Published(None) for measure in tally.measures}
        for name, before in earlier.get(key, {}).items():
            if name in cell and not cell[name].has_moved_from(before):
                cell[name] = before
        for measure in tally.measures:
            if measure.base:
                whole = cell[measure.base.name].value
                cell[measure.name] = _beside_its_base(measure, cell[measure.name], whole)
    return table


def published(tally: Tally, table: Table) -> Cells:
    def values(key: Key) -> Cell:
        is_shown = key in table and table[key][tally.measures[0].name].value is not None
        return Cell((m.name, table[key][m.name].value if is_shown else None) for m in tally.measures)

    return ProtectedCells((key, values(key)) for key in _listed(tally, table))


class Freezer(Figures):
    is_release = True
    title = freshness = ""

    def __init__(self, snapshot: Snapshot, earlier: dict[str, Table]) -> None:
        self.catalogue, self.hospitals, self.units = snapshot.catalogue, {}, {}
        self.tables: dict[str, Table] = {}  # What the next release has to remember.
        self.published: dict[str, Cells] = {}
        self._snapshot, self._earlier = snapshot, earlier
        self._narrow(EVERYTHING)

    def cells(self, tally: Tally) -> Cells:
        return self._freeze(tally, tally.name)

    def _freeze(self, tally: Tally, name: str) -> Cells:
        if name not in self.tables:
            self.tables[name] = protect(tally, self._sums(tally), self._earlier.get(name, {}))
            self.published[name] = published(tally, self.tables[name])
        return self.published[name]

    def _narrow(self, narrowing: Narrowing) -> None:
        narrow(self._snapshot, narrowing)
        self._by_sex: dict[str, dict[Key, Sums]] = {}

    def _sums(self, tally: Tally) -> dict[Key, Sums]:
        """A patient has one sex, so a tally of the cube that has none is summed from its twin."""
        if not (twin := WITH_SEX.get(tally.name)):
            return cell_sums(self._snapshot, tally)
        if twin.name not in self._by_sex:
            self._by_sex[twin.name] = cell_sums(self._snapshot, twin)
        start = len(twin.keys) - len(tally.keys)
        return added((key[start:], sums) for key, sums in self._by_sex[twin.name].items())

    def freeze_cube(self, narrowing: Narrowing = EVERYTHING) -> None:
        """What readers can drill into, of all patients or of those with one grade."""
        if narrowing:
            self._narrow(narrowing)
        for tally in CUBE:
            self._freeze(tally, stored_name(tally, narrowing.grades))
        self._narrow(EVERYTHING)


def _narrowings(figures: Figures) -> Iterator[Narrowing]:
    """Only the front page's measurement combines with year, age and sex. More would be mostly hidden."""
    yield EVERYTHING
    variable = biochemistry.usual_variable(figures)
    for (grade,), cell in figures.cells(grade_tally(variable)).items():
        if cell["patients"] and grade != NOT_MEASURED:
            yield EVERYTHING.with_grade(variable.key, grade)


def _pages(figures: Figures) -> Iterator[tuple[str, Focus]]:
    yield from ((topic, Focus()) for topic in RELEASED_TOPICS)
    yield from (("biochemistry", Focus(variable=variable.key)) for variable in biochemistry.measured(figures))


def freeze(snapshot: Snapshot, earlier: dict[str, Table], progress: Progress) -> Freezer:
    freezer = Freezer(snapshot, earlier)
    if not freezer.total(TOTALS)["patients"]:
        raise UserError(
            f"There is nothing that can be published yet. A release needs more than {FEW} patients and, "
            f"once a second hospital has any, more than {FEW} outside the largest."
        )
    outcomes.coronary_death_note(freezer)
    for by_sex in (False, True):
        freezer.cells(follow_up(edges=FIVE_YEARS, by_sex=by_sex))
    pages, narrowings = list(_pages(freezer)), list(_narrowings(freezer))
    for done, (topic, focus) in enumerate(pages):
        progress(0.7 * done / len(pages))
        build_section(topic, freezer, focus)
    for done, narrowing in enumerate(narrowings):
        progress(0.7 + 0.3 * done / len(narrowings))
        freezer.freeze_cube(narrowing)
    return freezer
