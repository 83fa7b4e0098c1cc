"""Settles the columns whose meaning depends on their neighbours.

These are the unit, date or time of another column, a measurement that is repeated across the row, and the
bookkeeping of a REDCap export.
"""

import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import fold_name
from patients.exchange import columns
from patients.exchange.mapping import Rule
from patients.models import Variable
from patients.records.entries import RECORD_NUMBER

_DELAY = re.compile(r"(\d{1,3}) ?(h|hrs?|hours?|min|d|days?)|(?:day) ?(\d{1,3})", re.IGNORECASE)
_REPEAT = re.compile(rf"(.+?)[\s_.,@+-]*(?:at |after )?({_DELAY.pattern}|#?\d{{1,3}})", re.IGNORECASE)
_COMPANION = re.compile(r"(.+?)[\s_.]*(unit|date|time)s?|(unit|date|time)[\s_.]+(?:of )?(.+)", re.IGNORECASE)
_FIELD_OF = {"unit": "unit_from", "date": "on", "time": "time_from"}
_REDCAP_ONLY = re.compile(r"redcap_\w+|repeat (instrument|instance)|complete\?( #\d+)?", re.IGNORECASE)
_REDCAP_ALSO = re.compile(r"\w+_(complete|timestamp)|event name|data access group|survey \w+", re.IGNORECASE)
_DATES = (columns.VISIT_DATE, columns.DATE)


class Repeat(NamedTuple):
    name: str
    mark: str  # As "3h", "2" or "#2". Blank for a heading that has none.
    unit: str


def split_repeat(heading: str) -> Repeat:
    name, unit = columns.split_unit(heading)
    if _DELAY.fullmatch(unit):
        return Repeat(name, unit, "")
    found = _REPEAT.fullmatch(name[:200])
    return Repeat(found[1], found[2], unit) if found else Repeat(name, "", unit)


def minutes_of(delay: str) -> int | None:
    """Of "3h", "90 min" or "day 2". None for anything else."""
    if not (found := _DELAY.fullmatch(delay)):
        return None
    return int(found[1] or found[3]) * {"m": 1, "h": 60, "d": 24 * 60}[(found[2] or "d")[0].lower()]


def is_redcap(headings: list[str]) -> bool:
    is_classic = headings[0] == "record_id" and headings[-1].endswith("_complete")
    return is_classic or any(map(_REDCAP_ONLY.fullmatch, headings))


class ColumnContext:
    """Changes `rules` in place. `stated` has the places of the columns that the mapping names."""

    def __init__(
        self, headings: list[str], rules: list[list[Rule]], stated: set[int], catalogue: Catalogue
    ) -> None:
        self._headings, self._rules, self._stated, self._catalogue = headings, rules, stated, catalogue
        self._repeats = [
            # The 2 of "SpO2" numbers nothing.
            Repeat(heading, "", "") if repeat.mark and catalogue.named(repeat.name + repeat.mark) else repeat
            for heading, repeat in zip(headings, map(split_repeat, headings), strict=True)
        ]
        self._places = {
            fold_name(name): index
            for index, heading in reversed(list(enumerate(headings)))
            for name in (heading, columns.split_unit(heading)[0])
        }

    def settle(self) -> None:
        self._leave_out_bookkeeping()
        self._release_named_columns()
        if not self._holding(columns.VARIABLE):
            self._match_repeats()
            self._settle_result_parts()
        self._join_dates_and_clocks()
        self._attach_companions()
        self._tell_repeats_apart()

    def _target(self, index: int) -> str:
        return self._rules[index][0].to if self._rules[index] else ""

    def _holding(self, *targets: str) -> list[int]:
        return [index for index, rules in enumerate(self._rules) if any(rule.to in targets for rule in rules)]

    def _kind(self, index: int) -> str:
        variable = self._catalogue.get(self._target(index))
        return variable.kind if variable else ""

    def _attach(self, owner: int, field: str, index: int) -> None:
        """Makes one column the unit, date or time of another."""
        self._rules[owner] = [
            rule
            if getattr(rule, field) or (rule.after and field != "unit_from")
            else replace(rule, **{field: self._headings[index]})  # type: ignore[arg-type]
            for rule in self._rules[owner]
        ]
        self._rules[index] = [Rule(columns.IGNORE)]

    def _leave_out_bookkeeping(self) -> None:
        if not is_redcap(self._headings):
            return
        if not self._rules[0] and not self._holding(RECORD_NUMBER):
            self._rules[0] = [Rule(RECORD_NUMBER)]
        for index, heading in enumerate(self._headings):
            if not self._rules[index] and (
                _REDCAP_ONLY.fullmatch(heading) or _REDCAP_ALSO.fullmatch(heading)
            ):
                self._rules[index] = [Rule(columns.IGNORE)]

    def _release_named_columns(self) -> None:
        """A column that a rule takes its unit, date or time from needs no rule of its own."""
        names = {name for rules in self._rules for r in rules for name in (r.on, r.time_from, r.unit_from)}
        for index in {self._places.get(fold_name(name)) for name in names if name}:
            if index is not None and not self._rules[index]:
                self._rules[index] = [Rule(columns.IGNORE)]

    def _match_repeats(self) -> None:
        """Matches "sbp 3h" beside "sbp 0h", and "sbp_2" beside "date_2"."""
        targets = [
            self._target(index) or columns.target_named(repeat.name, self._catalogue)
            for index, repeat in enumerate(self._repeats)
        ]
        dates = {
            repeat.mark: index
            for index, repeat in enumerate(self._repeats)
            if repeat.mark and targets[index] in _DATES
        }
        for index, (_, mark, unit) in enumerate(self._repeats):
            is_serial = minutes_of(mark) is not None and targets.count(targets[index]) > 1
            if not self._rules[index] and targets[index] in self._catalogue and (is_serial or mark in dates):
                self._rules[index] = [Rule(targets[index], unit)]
        if dates and not set(self._holding(*_DATES)) - set(dates.values()):
            self._rules[dates.pop(next(iter(dates)))] = [Rule(columns.VISIT_DATE)]
        for index, repeat in enumerate(self._repeats):
            if repeat.mark in dates and self._kind(index):
                self._attach(index, "on", dates[repeat.mark])

    def _settle_result_parts(self) -> None:
        """Without a column of tests, a unit is that of the number before it, and a date is the visit's."""
        for index in range(len(self._rules)):
            target, is_stated = self._target(index), index in self._stated
            if target == columns.UNIT:
                numbers = [other for other in range(index) if self._kind(other) == Variable.Kind.NUMBER]
                if numbers and (is_stated or numbers[-1] == index - 1):
                    self._attach(numbers[-1], "unit_from", index)
                else:
                    self._rules[index] = []
            elif target in columns.RESULT_PARTS and not is_stated:
                self._rules[index] = []
            elif target == columns.DATE and not is_stated and not self._holding(columns.VISIT_DATE):
                self._rules[index] = [Rule(columns.VISIT_DATE)]

    def _companions(self) -> list[tuple[int, str, str]]:
        """The place, owner's name and word of each heading such as "LDL date" or "time of arrival"."""
        found = ((index, _COMPANION.fullmatch(heading[:200])) for index, heading in enumerate(self._headings))
        return [(index, m[1] or m[4], (m[2] or m[3]).lower()) for index, m in found if m]

    def _join_dates_and_clocks(self) -> None:
        """Makes one instant of "Arrival date" and "Arrival time"."""
        companions = self._companions()
        clocks = {fold_name(name): index for index, name, word in companions if word == "time"}
        for index, name, word in companions:
            clock = clocks.get(fold_name(name))
            variable = self._catalogue.named(name) or self._catalogue.named(f"{name}_at")
            if variable and variable.kind == Variable.Kind.TIME and not self._rules[index]:
                self._rules[index] = [Rule(variable.key)]
            if word == "date" and clock is not None and self._kind(index) == Variable.Kind.TIME:
                is_free = clock not in self._stated or self._target(clock) == self._target(index)
                if is_free:
                    self._attach(index, "time_from", clock)

    def _attach_companions(self) -> None:
        for index, name, word in self._companions():
            owner = self._places.get(fold_name(name))
            if owner is None or self._rules[index] or not self._rules[owner]:
                continue
            if word == "unit" or self._kind(owner):
                self._attach(owner, _FIELD_OF[word], index)

    def _tell_repeats_apart(self) -> None:
        """Columns of one measurement keep all their results, where their headings say which is which."""
        groups: dict[str, list[int]] = defaultdict(list)
        for index, rules in enumerate(self._rules):
            if self._kind(index) == Variable.Kind.NUMBER and not (rules[0].only_if or rules[0].unless):
                groups[self._target(index)].append(index)
        for group in (group for group in groups.values() if len(group) > 1):
            for index in group:
                mark, rule = self._repeats[index].mark, self._rules[index][0]
                is_later = minutes_of(mark) or (mark.isdecimal() and index != group[0])
                if is_later and not (rule.after or rule.on or rule.time_from):
                    self._rules[index] = [replace(each, after=mark) for each in self._rules[index]]
