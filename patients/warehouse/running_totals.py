"""Keeps the results of grouped sums, and brings each up to date from the patients who changed.

A result is stored with the versions of the records that it counts. To update it, the same query runs on the
changed patients alone: on their rows as they are now, which are added, and on their rows as they were, which
are taken away. Both come from the database, so a save waits for no snapshot file.

This holds for any query in which a patient's rows depend on no other patient. For a median, group by the
value, as `distributions` does. For a model or a CUSUM, group by `abs(patient)` and work on those rows.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hospitals.gate import Scope
from patients.warehouse import stored_totals
from patients.warehouse.cohorts import EVERYBODY, Cohort
from patients.warehouse.files import Progress, cache_folder
from patients.warehouse.snapshot import Holdings, Snapshot

MOST_CHANGED = 1000  # Reading more records twice takes about as long as counting a million in the files.
ROWS = "row_count"  # The column that says how many rows a group has.
# Amounts are summed as whole numbers of this part of a unit, so that taking one away leaves no remainder.
_PARTS_PER_UNIT = 2**32


class Distribution(NamedTuple):
    values: np.ndarray  # Ascending.
    counts: np.ndarray  # How often each occurs.
    blanks: int = 0

    @classmethod
    def of(cls, rows: pa.Table) -> "Distribution":
        """From a result whose last key is `value`."""
        values, counts = rows["value"].drop_null().to_numpy(), rows[ROWS].to_numpy()
        return cls(values, counts[: len(values)], int(counts[len(values) :].sum()))

    def quantiles(self, shares: Sequence[float]) -> list[float]:
        """Interpolated as by `numpy.quantile`. There are none without values.

        >>> Distribution(np.array([1, 2, 10]), np.array([2, 1, 1])).quantiles([0.5, 0.75])
        [1.5, 4.0]
        """
        if not len(ends := np.cumsum(self.counts)):
            return []
        places = (ends[-1] - 1) * np.asarray(shares)
        low, high = (self.values[np.searchsorted(ends, end(places), "right")] for end in (np.floor, np.ceil))
        return (low + (high - low) * (places % 1)).tolist()


class RunningTotals:
    """Every result is of the versions at which this was opened, whatever is saved meanwhile."""

    def __init__(self, stack: ExitStack, holdings: Holdings, cohort: Cohort, progress: Progress) -> None:
        self.holdings, self.catalogue = holdings, holdings.catalogue
        self._stack, self._cohort, self._progress = stack, cohort, progress
        self._folder = cache_folder(holdings.scope.hospital_id) / "totals"
        self._about = f"{holdings.identity} {cohort}"
        self._steps: list[Callable[[Snapshot], object]] = []
        self._steps_taken: dict[Snapshot, int] = {}
        self._whole: Snapshot | None = None
        self._changes: dict[str, Snapshot | None] = {}  # By the versions that they start from.
        self._results: dict[str, pa.Table] = {}
        self._written: list[str] = []

    def prepare(self, step: Callable[[Snapshot], object], about: str = "") -> None:
        """Run a step on each snapshot before it is next queried, such as one that defines a view.

        `about` tells apart steps that would give the same query different results.
        """
        self._steps.append(step)
        self._about += about

    @property
    def snapshot(self) -> Snapshot:
        """All the cohort's rows, for lists and for what has to be counted anew."""
        if self._whole is None:
            opening = self.holdings.open(self._cohort, self._progress, self.holdings.versions)
            self._whole = self._stack.enter_context(opening)
        return self._prepared(self._whole)

    def table(
        self,
        rows: str,
        keys: Mapping[str, str] = {},
        counts: Mapping[str, str] = {},
        amounts: Mapping[str, str] = {},
        parameters: Mapping[str, Any] = {},
    ) -> pa.Table:
        """A row for each group of `rows`, which is SQL that can follow FROM and has a column `patient`.

        The result is in order of its keys, and has ROWS and a column for each name. `keys` and `amounts` are
        expressions of one row, and `counts` are aggregates that add up over patients. So must ROWS,
        which `counts` may replace.
        """
        totals = {ROWS: "count(*)", **counts}
        totals |= {
            name: f"sum((({sql})::DOUBLE * {_PARTS_PER_UNIT})::BIGINT)" for name, sql in amounts.items()
        }
        columns = [f"{sql} AS {name}" for name, sql in keys.items()]
        columns += [f"coalesce({sql}, 0)::BIGINT AS {name}" for name, sql in totals.items()]
        query = f"{', '.join(columns)} FROM {rows} GROUP BY ALL"

        def count(snapshot: Snapshot) -> pa.Table:
            return snapshot.table(f"SELECT {snapshot.is_old} AS is_old, {query}", **parameters)

        table = self.counted(f"{query} {parameters}", list(keys), count)
        for name in amounts:
            table = _replaced(table, name, table[name].to_numpy() / _PARTS_PER_UNIT)
        return table

    def distributions(self, rows: str, group: str, value: str) -> dict[Any, Distribution]:
        """Of an SQL expression, for each value of another."""
        table = self.table(rows, {"label": group, "value": value})
        return {label: Distribution.of(own) for label, own in split_by("label", table).items()}

    def counted(self, name: str, keys: Sequence[str], count: Callable[[Snapshot], pa.Table]) -> pa.Table:
        """The same for counting that is not one query. The same `name` must always mean the same result.

        `count` gives whole numbers, ROWS among them, grouped by the keys and by `is_old`: `snapshot.is_old`.
        """
        name = stored_totals.file_name(f"{self._about} {name}")
        if name not in self._results:
            self._results[name] = self._current(name, keys, count)
        return self._results[name]

    def _current(self, name: str, keys: Sequence[str], count: Callable[[Snapshot], pa.Table]) -> pa.Table:
        stamps, table = self.holdings.stamps, None
        if stored := stored_totals.read(self._folder / name):
            if stored.stamps == stamps:
                return stored.table
            if changes := self._changes_since(stored.stamps):
                table = _updated(stored.table, count(changes), keys)
        if table is None:
            table = _in_order(count(self.snapshot).drop_columns("is_old"), keys)
        stored_totals.write(self._folder / name, stored_totals.Stored(stamps, table))
        self._written.append(name)
        return table

    def _changes_since(self, stamps: stored_totals.Stamps) -> Snapshot | None:
        if (start := str(stamps)) not in self._changes:
            opening = self.holdings.changes_since(stamps, self._cohort, MOST_CHANGED)
            self._changes[start] = self._stack.enter_context(opening)
        changes = self._changes[start]
        return changes and self._prepared(changes)

    def _prepared(self, snapshot: Snapshot) -> Snapshot:
        for step in self._steps[self._steps_taken.get(snapshot, 0) :]:
            step(snapshot)
        self._steps_taken[snapshot] = len(self._steps)
        return snapshot

    def tidy(self) -> None:
        # An erasure empties the folder, but may have done so before these were written.
        if self._written and self.holdings.has_since_erased():
            for name in self._written:
                (self._folder / name).unlink(missing_ok=True)
        elif self._written and self._whole:
            stored_totals.prune(self._folder)


@contextmanager
def running_totals(
    scope: Scope, cohort: Cohort = EVERYBODY, progress: Progress = lambda share: None
) -> Iterator[RunningTotals]:
    with ExitStack() as stack:
        totals = RunningTotals(stack, Holdings(scope, cohort.hospitals), cohort, progress)
        stack.callback(totals.tidy)
        yield totals


def summed(table: pa.Table, keys: Sequence[str]) -> pa.Table:
    """Adds up the other columns of the rows that have the same keys. Groups keep their order."""
    totals = [name for name in table.column_names if name not in keys]
    sums = table.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in totals])
    return sums.rename_columns({f"{name}_sum": name for name in totals}).select(table.column_names)


def due_by(day: int, table: pa.Table) -> pa.Table:
    """The rows whose key `due` is not after a day, without that key. So a new day needs no new count."""
    return table.filter(pc.less_equal(table["due"].fill_null(day), day)).drop_columns("due")


def split_by(key: str, table: pa.Table) -> dict[Any, pa.Table]:
    """The rows of each value of a result's first key."""
    found = pc.value_counts(table[key])
    values, sizes = (found.field(name).to_pylist() for name in ("values", "counts"))
    return {v: table.slice(end - n, n) for v, n, end in zip(values, sizes, np.cumsum(sizes), strict=True)}


def _replaced(table: pa.Table, name: str, values: np.ndarray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, pa.array(values))


def _in_order(table: pa.Table, keys: Sequence[str]) -> pa.Table:
    table = table.filter(pc.greater(table[ROWS], 0)).combine_chunks()
    return table.sort_by([(key, "ascending") for key in keys]) if keys else table


def _updated(table: pa.Table, changes: pa.Table, keys: Sequence[str]) -> pa.Table | None:
    """None if more would be taken from a group than it has."""
    signs, changes = 1 - 2 * changes["is_old"].to_numpy().astype(int), changes.drop_columns("is_old")
    totals = [name for name in changes.column_names if name not in keys]
    for name in totals:
        changes = _replaced(changes, name, signs * changes[name].to_numpy())
    if len(changes):
        changes = summed(changes, keys)
        changes = changes.filter(np.any([changes[name].to_numpy() for name in totals], axis=0))
    if not len(changes):
        return table
    # Grouping a long table again is slow, and few of its rows can share every key with a change.
    is_near = np.ones(len(table), bool)
    for key in keys:
        is_near &= pc.is_in(table[key], changes[key].combine_chunks()).to_numpy()
    near = summed(pa.concat_tables([table.filter(is_near), changes]), keys)
    if pc.min(near[ROWS]).as_py() < 0:
        return None
    return _in_order(pa.concat_tables([table.filter(~is_near), near]), keys)
