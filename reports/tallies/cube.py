"""The tallies by year, age and sex together. A release is narrowed by taking a slice of one of them."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

from patients.records.dates import day_of
from reports.narrowing import Narrowing
from reports.tallies.follow_up import FIVE_YEARS, TEN_YEARS, follow_up
from reports.tallies.tally import Cells, Tally
from reports.tallies.totals import BY_SEX, TOTALS

_KEYS = [keys for size in range(4) for keys in combinations(("sex", "band", "period"), size)]


def _tally_by(keys: Collection[str], edges: Sequence[int] = TEN_YEARS) -> Tally:
    if "band" in keys or "period" in keys:
        return follow_up(
            edges=edges if "band" in keys else (), by_sex="sex" in keys, by_period="period" in keys
        )
    return BY_SEX if keys else TOTALS


CUBE = [_tally_by(keys) for keys in _KEYS]
# By name, the same tally with sex as its first key. Totals have a measure that those by sex lack.
WITH_SEX = {_tally_by(keys).name: _tally_by({"sex", *keys}) for keys in _KEYS if keys}
_EDGES = {_tally_by(keys, edges).name: edges for edges in (FIVE_YEARS, TEN_YEARS) for keys in _KEYS}


def stored_name(tally: Tally, grades: Sequence[tuple[str, str]] = ()) -> str:
    return " | ".join([tally.name, *map(":".join, grades)])


def _chosen(narrowing: Narrowing) -> dict[str, Collection[Any]]:
    period, band = narrowing.period, narrowing.band
    chosen: dict[str, Collection[Any]] = {
        "sex": [narrowing.gender] if narrowing.gender else [],
        "band": range(band.first, band.first + band.width) if band else [],
        "period": [day_of(period.start)] if period else [],
    }
    return {key: values for key, values in chosen.items() if values}


def finer(tally: Tally, narrowing: Narrowing) -> Tally | None:
    """The tally of which this one, narrowed, is a slice. None if there is none."""
    if not narrowing:
        return tally
    if tally.name not in _EDGES or any(part and part.parent for part in (narrowing.period, narrowing.band)):
        return None
    return _tally_by({*tally.keys, *_chosen(narrowing)}, _EDGES[tally.name])


def slice_of(cells: Cells, source: Tally, tally: Tally, narrowing: Narrowing) -> Cells:
    """From the cells of `source`, which is `finer(tally, narrowing)`."""
    chosen, kept = _chosen(narrowing), type(cells)()
    for key, cell in cells.items():
        values = dict(zip(source.keys, key, strict=True))
        if all(values[name] in allowed for name, allowed in chosen.items()):
            kept[tuple(values[name] for name in tally.keys)] = cell
    return kept
