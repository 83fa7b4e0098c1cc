"""Applies a mapping to one sheet's headings, to find what each cell of a row holds."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from core.csv_files import UnreadableFile
from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import fold_name, fold_unit, unit_label
from patients.exchange import columns
from patients.exchange.cells import is_unit, may_be_label, why_no_patient
from patients.exchange.codes import Codes, Concept
from patients.exchange.column_context import ColumnContext, is_redcap, minutes_of, split_repeat
from patients.exchange.made_up_numbers import RowNumbers
from patients.exchange.mapping import NO_DATES, Mapping, Rule, fold_answer
from patients.exchange.readers.sheets import Row, Sheet
from patients.exchange.report import Fault, Report
from patients.models import Variable
from patients.records import entries as fields
from patients.records.encounters import ARRIVED_AT

MISSING = ("?", "na", "n/a", "#n/a", "n.a.", "null", "nan", "-", "--", "–", "—", ".", "\\n")
NOT_MEASURED = ("nd", "n.d.", "n/d", "not done", "not measured", "not recorded", "not available", "missing")
MAP_OR_IGNORE = "Map it (--map) or ignore it (--ignore)."
AGE_UNITS = {"": 1, "a": 1, "y": 1, "yr": 1, "yrs": 1, "years": 1, "months": 12, "d": 365.25, "days": 365.25}
_VERBATIM = (fields.RECORD_NUMBER, fields.FAMILY_NAME, fields.GIVEN_NAME, columns.RESULT_ID, columns.VARIABLE)
_NUMBERED = re.compile(r" #\d+")
Conditions = list[tuple[int, set[str]]]


@dataclass
class Column:
    index: int
    heading: str
    rule: Rule
    missing: frozenset[str]
    only_if: Conditions
    unless: Conditions
    on: int | None
    at_most: int | None
    unit_from: int | None
    time_from: int | None

    @property
    def inputs(self) -> list[int]:
        """The places of all the cells that it reads."""
        others = [self.on, self.at_most, self.unit_from, self.time_from]
        others += [index for index, _ in self.only_if + self.unless]
        return [self.index, *(index for index in others if index is not None)]

    def applies(self, cells: list[str]) -> bool:
        is_wanted = not self.only_if or _all_hold(self.only_if, cells)
        return is_wanted and not (self.unless and _all_hold(self.unless, cells))

    def meaning(self, cell: str) -> str:
        """Blank where nothing was recorded."""
        if self.is_missing(cell) and not any(fold_answer(cell) == fold_answer(a) for a in self.rule.answers):
            return ""
        return self.rule.meaning(cell)

    def is_missing(self, cell: str) -> bool:
        return fold_answer(cell) in self.missing


def _all_hold(conditions: Conditions, cells: list[str]) -> bool:
    return all(fold_answer(cells[index]) in wanted for index, wanted in conditions)


class Layout:
    def __init__(self, sheet: Sheet, mapping: Mapping, catalogue: Catalogue, codes: Codes) -> None:
        self.sheet, self.catalogue, self._codes = sheet, catalogue, codes
        self._tests = mapping  # What the user says of a test holds for every format.
        self.mapping = mapping.for_headings(sheet.headings)
        self.faults: list[Fault] = []
        self.headings = [heading or f"column {index + 1}" for index, heading in enumerate(sheet.headings)]
        self.width = max((index + 1 for index, heading in enumerate(sheet.headings) if heading), default=0)
        self.rules = [self._rules_of(heading) for heading in self.headings]
        stated = {index for index, heading in enumerate(self.headings) if self.stated_rules(heading)[0]}
        ColumnContext(self.headings, self.rules, stated, catalogue).settle()
        self.is_redcap = is_redcap(self.headings)
        mapped = [
            self._bind(index, rule)
            for index, rules in enumerate(self.rules)
            for rule in rules
            if rule.to != columns.IGNORE
        ]
        self.values = [
            column
            for column in mapped
            if not (column.rule.to in columns.ROW_PARTS or self.catalogue.is_time(column.rule.to))
        ]
        times = (column for column in mapped if self.catalogue.is_time(column.rule.to))
        self.times = sorted(times, key=lambda column: column.rule.to != ARRIVED_AT)
        self.only_rows = self._conditions(self.mapping.only_rows)
        self.parts: dict[str, Column] = {}
        for column in mapped:
            if column.rule.to in columns.ROW_PARTS:
                first = self.parts.setdefault(column.rule.to, column)
                if first is not column:
                    self.stop(column.heading, f'It stands for the same as "{first.heading}". Ignore one.')
        self.date = self.parts.get(columns.DATE) or self.parts.get(columns.VISIT_DATE)
        self.arrival = next((column for column in self.times if column.rule.to == ARRIVED_AT), None)
        if self.mapping.dates != NO_DATES:
            self.date = self.date or self.arrival or self.parts.get(columns.ENCOUNTER_START)
        self._check_completeness()

    def __getstate__(self) -> dict[str, object]:
        """For the processes that plan its rows, which are read and numbered by then."""
        state = {
            name: value for name, value in vars(self).items() if name not in ("concept", "record_number")
        }
        return state | {"sheet": replace(self.sheet, rows=iter(()))}

    @cached_property
    def concept(self) -> Callable[[str, str, str], Concept | None]:
        return lru_cache(maxsize=50_000)(self._concept)

    def stop(self, heading: str | None, message: str, row: int | None = None) -> None:
        self.faults.append(Fault(self.sheet.name, row or self.sheet.heading_row, heading, message))

    def is_number(self, key: str) -> bool:
        return key == fields.AGE or (
            key in self.catalogue and self.catalogue[key].kind == Variable.Kind.NUMBER
        )

    def patient_rows(self, rows: list[Row], report: Report) -> list[Row]:
        """Leaves out totals, notes and rows that were not chosen. A malformed row is kept, to be refused."""
        column, kept = self.parts.get(fields.RECORD_NUMBER), []
        index, plain = column.index if column else 0, None
        for row in rows:
            number, cells = row
            first = cells[index].strip() if index < len(cells) else ""
            if first != plain and not may_be_label(first):
                plain = first
            if first != plain and (reason := why_no_patient(cells, first if column else None)):
                report.leave_out(
                    reason, f"{self.sheet.name}, row {number}: {' '.join(' '.join(cells).split())}"
                )
            elif self.only_rows and len(cells) >= self.width and not _all_hold(self.only_rows, cells):
                report.leave_out("Not among the chosen rows", ", ".join(self.mapping.only_rows))
            else:
                kept.append(row)
        return kept

    def heading_of(self, key: str) -> str | None:
        """The column to blame for an entry."""
        column = next((column for column in self.values + self.times if column.rule.to == key), None)
        if key == fields.DEATH:
            column = column or next((each for each in self.values if each.rule.to == columns.DIED), None)
        if key == fields.VISIT:
            column = self.date
        elif key in fields.ONCE_PER_PATIENT:
            column = column or self.parts.get(fields.RECORD_NUMBER)
        else:
            column = column or self.parts.get(columns.VALUE) or self.parts.get(columns.VARIABLE)
        return column.heading if column else None

    @cached_property
    def record_number(self) -> Callable[[Row], str]:
        """Takes each row once, in the sheet's order."""
        if column := self.parts.get(fields.RECORD_NUMBER):
            index = column.index
            return lambda row: row[1][index].strip() if index < len(row[1]) else ""
        places = {column.rule.to: column.index for column in self.values}
        naming = [
            places[key] for key in (fields.FAMILY_NAME, fields.GIVEN_NAME, fields.BIRTH) if key in places
        ]
        return RowNumbers(
            naming if {fields.FAMILY_NAME, fields.BIRTH} <= places.keys() else [], bool(self.date)
        )

    def part(self, target: str, cells: list[str]) -> str:
        column = self.parts.get(target)
        return column.meaning(cells[column.index]) if column and column.applies(cells) else ""

    def inputs_of(self, *targets: str) -> list[int]:
        """The places of the cells on which these parts of a row depend."""
        return [index for target in targets if target in self.parts for index in self.parts[target].inputs]

    def test_rule(self, code: str) -> Rule | None:
        rules = self._tests.rules_for(code)
        return rules[0] if rules and rules[0].to not in columns.ROW_PARTS else None

    def _concept(self, code: str, system: str, description: str) -> Concept | None:
        if not (rule := self.test_rule(code)):
            return self._codes.find(code, system.casefold() or self.mapping.code_system, description)
        key = rule.to if rule.to == columns.IGNORE else self._target(code, rule)
        return Concept(key, rule.unit, rule.otherwise) if key else None

    def stated_rules(self, heading: str) -> tuple[list[Rule], bool]:
        """The mapping's rules for a column, and whether it names the heading together with its unit."""
        if rules := self.mapping.rules_for(heading):
            return rules, True
        name = _NUMBERED.sub("", columns.split_unit(heading)[0])
        return self.mapping.rules_for(columns.split_unit(heading)[0]) or self.mapping.rules_for(
            name
        ) or [], False

    def _rules_of(self, heading: str) -> list[Rule]:
        stated, is_exact = self.stated_rules(heading)
        if stated:
            unit = "" if self.catalogue.named(heading) else split_repeat(heading).unit
            # The file's own unit counts for more than one that a mapping remembers from another file.
            own = unit if is_unit(unit) and not is_exact else ""
            rules = [
                replace(rule, to=self._target(heading, rule), unit=own or rule.unit or unit)
                for rule in stated
            ]
        else:
            target, unit = columns.match_heading(_NUMBERED.sub("", heading), self.catalogue)
            rules = [Rule(target, unit if minutes_of(unit) is None else "")]
        return [each for rule in rules if rule.to for each in _both_pressures(rule)]

    def _target(self, heading: str, rule: Rule) -> str:
        if rule.to == columns.IGNORE:
            return rule.to
        target = columns.target_named(rule.to, self.catalogue)
        target = target or (columns.match_heading(heading, self.catalogue)[0] if rule.to == heading else "")
        if not target:
            self.stop(heading, f'It is mapped to "{rule.to}", which is not in the catalogue.')
        return target

    def _index_of(self, name: str) -> int | None:
        bare = [columns.split_unit(heading)[0] for heading in self.headings]
        spellings = [fold_name(heading) for heading in self.headings + bare]
        return spellings.index(fold_name(name)) % len(bare) if fold_name(name) in spellings else None

    def _place(self, name: str) -> int:
        if (found := self._index_of(name)) is None:
            raise UnreadableFile(f'The mapping needs a column "{name}", and there is none.')
        return found

    def _conditions(self, stated: dict[str, list[str]]) -> Conditions:
        return [(self._place(name), set(map(fold_answer, cells))) for name, cells in stated.items()]

    def _bind(self, index: int, rule: Rule) -> Column:
        variable = self.catalogue.get(rule.to)
        is_verbatim = rule.to in _VERBATIM or (variable and variable.kind == Variable.Kind.TEXT)
        words = NOT_MEASURED if self.is_number(rule.to) or rule.to == columns.VALUE else ()
        missing = frozenset(
            () if is_verbatim else [*MISSING, *words, *map(fold_answer, self.mapping.missing)]
        )
        self._check_unit(self.headings[index], rule)
        others = [
            self._place(name) if name else None
            for name in (rule.on, rule.at_most, rule.unit_from, rule.time_from)
        ]
        tests = self._conditions(rule.only_if), self._conditions(rule.unless)
        return Column(index, self.headings[index], rule, missing, *tests, *others)

    def _check_unit(self, heading: str, rule: Rule) -> None:
        if rule.to == fields.AGE:
            if fold_unit(rule.unit) not in AGE_UNITS:
                self.stop(heading, f'"{rule.unit}" is not a unit of age. Use years, months or days.')
        elif rule.unit and self.is_number(rule.to):
            variable = self.catalogue[rule.to]
            if fold_unit(rule.unit) not in variable.conversions:
                units = ", ".join(units_of(variable).values())
                self.stop(heading, f'"{rule.unit}" is not a unit of {variable.name}. Use one of: {units}.')

    def _check_completeness(self) -> None:
        for heading, rules in zip(self.sheet.headings, self.rules, strict=True):
            if heading and not rules and all(fault.column != heading for fault in self.faults):
                self.stop(heading, f"It matches nothing in the catalogue. {MAP_OR_IGNORE}")
        if fields.RECORD_NUMBER not in self.parts and not self.mapping.number_rows:
            self.stop(
                fields.RECORD_NUMBER,
                "No column holds the record number. Map one, or have the rows numbered (--number-rows).",
            )
        is_dated = (
            columns.VARIABLE in self.parts
            or self.times
            or any(
                column.rule.to not in (*fields.ONCE_PER_PATIENT, columns.DIED) and column.on is None
                for column in self.values
            )
        )
        if is_dated and not self.date and self.mapping.dates != NO_DATES:
            self.stop(
                columns.VISIT_DATE,
                "No column holds the date. Map one, or state that the file has no dates (--dates none).",
            )


def units_of(variable: Variable) -> dict[str, str]:
    """One spelling of each unit that gives different values, with its label."""
    return {unit: unit_label(unit) or "no unit" for unit in variable.distinct_units()}


def _both_pressures(rule: Rule) -> Iterator[Rule]:
    if rule.to == columns.BOTH_PRESSURES:
        yield from (replace(rule, to="sbp", part=1), replace(rule, to="dbp", part=2))
    else:
        yield rule
