"""Patterns in a fact table and its dimensions (Silva and Antunes 2010, 2014), without their join.

A fact is kept as one number for each dimension, and the search reaches the items through these.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from core.errors import UserError
from mining.algorithms.control import Control, TooManyPatterns
from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.frequent.itemset_index import ABSENT, in_shard, index, positions_in
from mining.algorithms.frequent.itemsets import SUPPORT, SUPPORT_FIELD, Rows, collect, search
from mining.algorithms.patterns import Patterns, Sink, join_arrays, join_offsets, offsets_of
from mining.algorithms.tables import Column, Table
from mining.algorithms.thresholds import Support
from mining.algorithms.writing import TextFormat, text_file

AND = " & "
NO_ITEM = -1
MOST_GROUPS = 1000


@dataclass(frozen=True, eq=False)
class Star:
    """Token `t` is the item `words[t]`, written `column=value`. `groups` holds each fact's group."""

    rows: Rows
    words: list[str]
    groups: Column | None = None

    @classmethod
    def of(
        cls,
        facts: Table,
        dimensions: Mapping[str, Table],
        *,
        count_by: str | None = None,
        group: str | None = None,
    ) -> "Star":
        """`dimensions` maps each key, a column of both tables, to its dimension."""
        _check_headers(facts, dimensions)
        # A side of the star is some columns, and each fact's row in them. A fact's own cell is a side.
        sides = [
            ({name: Column(np.arange(len(column.values)), column.values)}, len(column.values), column.codes)
            for name, column in facts.columns.items()
            if name not in dimensions
        ]
        for key, table in dimensions.items():
            columns = {name: column for name, column in table.columns.items() if name != key}
            sides.append((columns, table.row_count, _links(facts, key, table)))
        words = sorted(
            f"{name}={value}"
            for columns, _, _ in sides
            for name, column in columns.items()
            for value in column.values
            if value and name != group
        )
        token_of = {word: token for token, word in enumerate(words)}
        linked = [(_baskets(columns, row_count, token_of), links) for columns, row_count, links in sides]
        star = cls(
            link(linked, facts.row_count, len(words)), words, None if group is None else _groups(sides, group)
        )
        return star if count_by is None else star._counting(_owners(facts, dimensions, count_by))

    def __len__(self) -> int:
        """What a percentage refers to: the facts, or their distinct owners."""
        owners = self.rows.owners
        return self.rows.count if owners is None else int(np.count_nonzero(np.diff(owners, prepend=-1)))

    def _counting(self, owners: np.ndarray) -> "Star":
        star = replace(self, rows=replace(self.rows, owners=owners))
        return star.take(np.argsort(owners, kind="stable"))

    def take(self, facts: np.ndarray) -> "Star":
        groups = self.groups and self.groups._replace(codes=self.groups.codes[facts])
        return Star(self.rows.take(facts), self.words, groups)

    def split(self) -> dict[str, "Star"]:
        """The facts of each group. Those in none are dropped."""
        codes, names = self.groups or Column(np.empty(0, np.int64), [])
        used = [code for code in np.flatnonzero(np.bincount(codes)).tolist() if names[code]]
        if len(used) > MOST_GROUPS:
            raise UserError(
                f"--group gives {len(used):,} groups. Name a column with at most {MOST_GROUPS:,}."
            )
        return {names[code]: self.take(np.flatnonzero(codes == code)) for code in used}


def link(sides: Sequence[tuple[Baskets, np.ndarray]], fact_count: int, item_count: int) -> Rows:
    """Each side has the tokens of a dimension's rows, and each fact's row in that dimension."""
    starts = offsets_of(np.array([len(baskets) for baskets, _ in sides], np.int64))
    parts = np.empty((fact_count, len(sides)), np.int32)
    for number, (_, links) in enumerate(sides):
        parts[:, number] = starts[number] + links
    everything = Baskets(
        join_arrays((baskets.tokens for baskets, _ in sides), np.int32),
        join_offsets([baskets.offsets for baskets, _ in sides]),
        np.arange(item_count),
    )
    return Rows(everything, parts)


def mine_star(
    star: Star,
    min_support: str | int | Support,
    sink: Sink,
    control: Control | None = None,
    *,
    max_size: int | None = None,
) -> int:
    """Send each frequent pattern to the sink, with its support and its number of facts.

    star: the facts with their dimensions. The rest, and the count returned, are as for `mine_itemsets`.

    >>> import pandas as pd
    >>> from mining.algorithms.patterns import Collector
    >>> facts = Table.of("results", pd.DataFrame({"patient": [1, 1, 2], "ldl": ["high", "high", "low"]}))
    >>> patients = Table.of("patients", pd.DataFrame({"patient": [1, 2], "sex": ["F", "M"]}))
    >>> star, found = Star.of(facts, {"patient": patients}), Collector()
    >>> mine_star(star, 2, found)
    3
    >>> sorted(AND.join(star.words[token] for token in tokens) for tokens, _ in found.patterns())
    ['ldl=high', 'ldl=high & sex=F', 'sex=F']
    """
    least = Support.parse(min_support).count(len(star))
    return search(star.rows, least, sink, control or Control(), "all", max_size)


def discriminate(
    groups: Mapping[str, Star],
    baseline: str,
    min_support: str | int | Support,
    control: Control | None = None,
    *,
    max_size: int | None = None,
) -> dict[str, Patterns]:
    """For the baseline, what is frequent only there; for each other group, what the baseline lacks.

    `groups` come from `Star.split`, and a percentage in `min_support` is of each group.
    """
    control, support = control or Control(), Support.parse(min_support)
    if baseline not in groups:
        known = ", ".join(map(repr, sorted(groups)[:20])) or "none"
        raise UserError(f"--baseline: no fact is in the group {baseline!r}. The groups are: {known}.")
    found: dict[str, Patterns] = {}
    for number, name in enumerate(sorted(groups, key=lambda name: name != baseline)):
        star, part = groups[name], control.stage(number / len(groups), (number + 1) / len(groups))
        frequent = collect(star.rows, support.count(len(star)), part, max_size)
        lookup = index(frequent, len(star.words))
        if name == baseline:
            usual, usual_lookup, only_usual = frequent, lookup, in_shard(lookup, control.shard)
            continue
        positions = positions_in(usual_lookup, lookup)
        only_usual[positions[positions != ABSENT]] = False
        found[name] = frequent.take((positions == ABSENT) & in_shard(lookup, control.shard))
        _check_limit(found, control)
    found[baseline] = usual.take(only_usual)
    _check_limit(found, control)
    return found


def star_format(star: Star) -> TextFormat:
    return TextFormat([SUPPORT_FIELD], star.words, separator=AND)


def write_groups(star: Star, found: Mapping[str, Patterns], path: Path) -> int:
    """The group comes after the support, so both are written as one suffix."""
    suffixes: list[str] = []
    batches = []
    for name, patterns in found.items():
        supports, numbers = np.unique(patterns.measures[:, SUPPORT], return_inverse=True)
        tokens = np.insert(patterns.tokens, patterns.offsets[1:], len(star.words) + len(suffixes) + numbers)
        batches.append(Patterns(tokens, offsets_of(patterns.sizes + 1), patterns.measures))
        suffixes += [f"{SUPPORT_FIELD.label}{support} #GROUP: {name}" for support in supports.tolist()]
    with text_file(path, TextFormat([], star.words, suffixes, AND)) as sink:
        for batch in batches:
            sink(batch)
    return sum(map(len, batches))


def _check_limit(found: Mapping[str, Patterns], control: Control) -> None:
    if sum(map(len, found.values())) > control.limit:
        raise TooManyPatterns(control.limit)


def _check_headers(facts: Table, dimensions: Mapping[str, Table]) -> None:
    homes = dict.fromkeys(dimensions, facts)
    for table, keys in [(facts, list(dimensions)), *((table, [key]) for key, table in dimensions.items())]:
        for name in [*keys, *table.columns]:
            if name not in table.columns:
                raise table.bad_header(f"there is no key column {name!r}.")
            if "=" in name:
                raise table.bad_header(f"the column name {name!r} holds '='. Rename it.")
            if name in keys:
                continue
            if name in homes:
                raise table.bad_header(f"{homes[name].name} has a column {name!r} too. Rename one of them.")
            homes[name] = table
            _check_items(table, name)


def _check_items(table: Table, name: str) -> None:
    column = table.columns[name]
    items = [f"{name}={value}" if value else "" for value in column.values]
    for row in column.where([any(mark in item for mark in ("\n", "\r", AND, " #")) for item in items])[:1]:
        item = items[column.codes[row]][:80]
        raise table.bad_row(row, f"the item {item!r} holds a line break, {AND!r} or ' #'. Reword it.")


def _links(facts: Table, key: str, dimension: Table) -> np.ndarray:
    """Each fact's row in the dimension. An empty key gets the row after the last, which has no items."""
    keys, references = dimension.columns[key], facts.columns[key]
    for row in keys.empty_rows()[:1]:
        raise dimension.bad_row(row, f"the key {key!r} is empty. Fill it in, or remove the row.")
    row_of = {"": dimension.row_count}
    for row, code in enumerate(keys.codes.tolist()):
        if row_of.setdefault(keys.values[code], row) != row:
            raise dimension.bad_row(row, f"the key {keys.values[code]!r} is repeated. Keep one row for each.")
    links = np.array([row_of.get(value, ABSENT) for value in references.values], np.int32)[references.codes]
    for row in np.flatnonzero(links == ABSENT)[:1]:
        value = references.values[references.codes[row]]
        raise facts.bad_row(
            row, f"the {key} {value!r} is not in {dimension.name}. Add it there, or empty it."
        )
    return links


def _baskets(columns: Mapping[str, Column], row_count: int, token_of: Mapping[str, int]) -> Baskets:
    """The items of each row, and then one empty basket."""
    cells = np.full((row_count + 1, len(columns)), NO_ITEM, np.int32)
    for number, (name, column) in enumerate(columns.items()):
        tokens = np.array([token_of.get(f"{name}={value}", NO_ITEM) for value in column.values], np.int32)
        cells[:-1, number] = tokens[column.codes]
    is_item = cells != NO_ITEM
    return Baskets(cells[is_item], offsets_of(is_item.sum(axis=1)), np.empty(0))


def _groups(sides: list[tuple[dict[str, Column], int, np.ndarray]], name: str) -> Column:
    for columns, _, links in sides:
        if column := columns.get(name):
            return Column(np.r_[column.codes, len(column.values)][links], [*column.values, ""])
    raise UserError(f"--group: no table has a column {name!r}, other than a key.")


def _owners(facts: Table, dimensions: Mapping[str, Table], key: str) -> np.ndarray:
    if key not in dimensions:
        raise UserError(f"--count-by: {key!r} is not a key. Name the KEY of one of the dimensions.")
    for row in facts.columns[key].empty_rows()[:1]:
        raise facts.bad_row(
            row, f"the {key} is empty, so it cannot be counted. Fill it in, or remove the row."
        )
    return facts.columns[key].codes
