"""Infers a sheet's order of day and month, decimal mark and missing units from all its rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from itertools import filterfalse, islice
from operator import itemgetter
from typing import Any, NamedTuple

from patients.exchange import columns
from patients.exchange.cells import bare_number
from patients.exchange.column_summary import ColumnSummary
from patients.exchange.dates import orders_allowed, with_iso_day
from patients.exchange.layout import MAP_OR_IGNORE, Column, Layout, units_of
from patients.exchange.mapping import DAY_FIRST, MONTH_FIRST, Rule, fold_answer
from patients.exchange.readers.sheets import Row
from patients.records import entries as fields
from patients.records.entries import AGE
from patients.records.errors import InvalidValue
from patients.records.values import read_entry, read_number

MOST_VALUES_SHOWN = 12
MOST_TESTS_SHOWN = 300
_VALUES_TO_JUDGE_A_UNIT = 500
_COULD_BE_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}([.,])\d{3}(?![\d.,])")
_YEAR_FIRST = re.compile(r"\d{4}")
_MAY_SHOW_A_MARK = re.compile(r",|\.\d{3}")
_DECIMAL_COMMA = re.compile(r"\d,(\d\d?|\d{4,})(?![\d.,])|(?<![\d.,])0,\d")


class Example(NamedTuple):
    heading: str
    cell: str
    row: int


class InferredFormat:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.date_style = layout.mapping.dates
        self.units: dict[str, str] = {}  # By column or test.
        self.tests: dict[str, str] = {}  # In a sheet with a row per result: each test's target.
        self._first: dict[str, Example] = {}  # By what it shows.
        self._unitless: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._values: list[dict[str, None]] = [{} for _ in layout.headings]
        self._unmatched: dict[str, int] = {}
        self._rows: list[Row] = []
        self._row_count, self._blanks = 0, [0] * len(layout.headings)
        self._summaries: dict[tuple[str, str], ColumnSummary] = {}  # By column or test, and target.
        self._codes: dict[str, list[str]] = {}  # Numbers that may mean "not measured", with their columns.
        # Only the person who knows the names can tell whether a code page was guessed rightly.
        self._may_be_garbled = not layout.sheet.encoding.startswith("utf") and bool(layout.sheet.encoding)
        self._accented: dict[str, None] = {}
        dates = (columns.DATE, columns.VISIT_DATE, columns.END_DATE, columns.ENCOUNTER_START)
        self._date_columns = {
            column.index for column in [*map(layout.parts.get, dates), *layout.times] if column
        }
        for column in layout.values + layout.times:
            own = column.index if column.rule.to in fields.DATE_FIELDS else None
            self._date_columns |= {index for index in (own, column.on, column.at_most) if index is not None}

    def see(self, rows: list[Row]) -> None:
        layout = self.layout
        width = len(layout.headings)
        self._rows = [row for row in rows if len(row[1]) >= width]
        if not self._rows:
            return
        table = list(zip(*(cells for _, cells in self._rows), strict=False))  # By column.
        self._row_count += len(self._rows)

        @cache
        def distinct(index: int) -> dict[str, None]:
            return dict.fromkeys(table[index])

        for index, values in enumerate(self._values):
            self._blanks[index] += table[index].count("")
            if len(values) <= MOST_VALUES_SHOWN:
                filled = filter(None, map(str.strip, distinct(index)))
                values.update(dict.fromkeys(islice(filled, MOST_VALUES_SHOWN + 1)))
            if (
                self._may_be_garbled
                and len(self._accented) < MOST_VALUES_SHOWN
                and not "".join(table[index]).isascii()
            ):
                accented = (cell.strip()[:40] for cell in distinct(index) if not cell.isascii())
                self._accented.update(dict.fromkeys(islice(accented, 4)))
        for index in () if self.date_style else self._date_columns:
            self._see_dates(index, distinct(index))
        for column in layout.values:
            if layout.is_number(column.rule.to):
                lacks_unit = not column.rule.unit and column.unit_from is None
                self._see_numbers(column, distinct(column.index), column.heading, column.rule.to, lacks_unit)
                summary = self._summary(column.heading, column.rule.to, column)
                if column.unit_from is None:
                    summary.see(table[column.index])
                else:
                    for cell, unit in zip(table[column.index], table[column.unit_from], strict=True):
                        summary.see([cell], unit.strip()[:30])
        if columns.VARIABLE in layout.parts:
            self._see_results()

    def _see_results(self) -> None:
        layout = self.layout
        kinds = (columns.VARIABLE, columns.CODE_SYSTEM, columns.DESCRIPTION, columns.UNIT)
        test_of = itemgetter(*(layout.parts[kind].index for kind in kinds if kind in layout.parts))
        by_test: dict[Any, list[Row]] = defaultdict(list)
        for row in self._rows:
            by_test[test_of(row[1])].append(row)
        for rows in by_test.values():
            code, system, description, unit = (layout.part(kind, rows[0][1]) for kind in kinds)
            concept = layout.concept(code, system, description) if code else None
            if code and (len(self.tests) < MOST_TESTS_SHOWN or layout.test_rule(code)):
                self.tests[code] = concept.key if concept else ""
            if code and not concept:
                self._unmatched.setdefault(code, rows[0][0])
            if concept and layout.is_number(concept.key) and (column := layout.parts.get(columns.VALUE)):
                cells = {cells[column.index] for _, cells in rows}
                self._see_numbers(column, cells, code, concept.key, not (unit or concept.unit))
                summary = self._summary(code, concept.key, column)
                summary.see([cells[column.index] for _, cells in rows], unit[:30] or concept.unit)
            elif (
                concept
                and layout.catalogue.is_time(concept.key)
                and (column := layout.parts.get(columns.VALUE))
            ):
                self._see_dates(column.index, {cells[column.index] for _, cells in rows})

    def _summary(self, name: str, key: str, column: Column) -> ColumnSummary:
        if (name, key) not in self._summaries:
            variable, mark = self.layout.catalogue.get(key), self.layout.mapping.decimal_mark
            self._summaries[name, key] = ColumnSummary(variable, column.meaning, mark)
        return self._summaries[name, key]

    def _see_dates(self, index: int, cells: Collection[str]) -> None:
        for cell in () if self.date_style else filterfalse(_YEAR_FIRST.match, cells):
            if orders := orders_allowed(cell):
                self._note(orders.pop() if len(orders) == 1 else "either order", index, cell)

    def _see_numbers(
        self, column: Column, cells: Collection[str], name: str, key: str, lacks_unit: bool
    ) -> None:
        together = "" if self.layout.mapping.decimal_mark else "\n".join(cells)
        if _MAY_SHOW_A_MARK.search(together):
            for cell in cells:
                if doubtful := _COULD_BE_THOUSANDS.search(cell):
                    self._note(doubtful[1], column.index, cell)
                elif "," in cell and _DECIMAL_COMMA.search(cell):
                    self._note("decimal comma", column.index, cell)
        if lacks_unit and key != AGE and len(units_of(self.layout.catalogue[key])) > 1:
            kept = self._unitless[name, key]
            if len(kept) < _VALUES_TO_JUDGE_A_UNIT:
                kept.update(bare_number(key, column.meaning(cell)) for cell in cells)

    def _note(self, what: str, index: int, cell: str) -> None:
        if what not in self._first:
            row = next(number for number, cells in self._rows if cells[index] == cell)
            self._first[what] = Example(self.layout.headings[index], cell.strip()[:60], row)

    def settle(self) -> None:
        """Whatever stays in doubt becomes a fault of the layout, which stops the import."""
        layout = self.layout
        self._rows = []
        self._settle_dates()
        if doubtful := self._first.get(",") or ("decimal comma" in self._first and self._first.get(".")):
            layout.stop(
                doubtful.heading,
                f'In "{doubtful.cell}" the mark could part decimals or thousands. '
                "State the file's decimal mark (--decimal comma or --decimal point).",
                doubtful.row,
            )
        for (name, key), numbers in self._unitless.items():
            self._settle_unit(name, key, numbers)
        stated_units = {column.heading: column.rule.unit for column in layout.values}
        for (name, _), summary in self._summaries.items():
            summary.settle(stated_units.get(name) or self.units.get(name, ""))
        self._settle_codes()
        for code, row in () if layout.mapping.list_other_codes else self._unmatched.items():
            layout.stop(
                layout.parts[columns.VARIABLE].heading,
                f'The test "{code[:100]}" matches nothing in the catalogue. {MAP_OR_IGNORE}',
                row,
            )
        for heading, stated, rules, values in zip(
            layout.headings, layout.sheet.headings, layout.rules, self._values, strict=True
        ):
            if values and not stated and not rules:
                layout.stop(heading, f"It has values but no heading. {MAP_OR_IGNORE}")

    def _settle_codes(self) -> None:
        """A number such as 999 that recurs where it is unlikely is asked about, before it is graded."""
        layout = self.layout
        decided = {(c.heading, fold_answer(cell)) for c in layout.values for cell in c.rule.answers}
        summaries = {name: each for (name, _), each in self._summaries.items() if name in layout.headings}
        for code in sorted({code for each in summaries.values() for code in each.codes}):
            holding = {
                n: each for n, each in summaries.items() if code in each.codes and (n, code) not in decided
            }
            unlikely = [name for name, each in holding.items() if code in each.unlikely_codes]
            odd = [
                name for name, each in holding.items() if code in each.unlikely_codes | each.impossible_codes
            ]
            if odd:  # An age or a pulse of 99 is ordinary, but a 999 is the same code wherever it stands.
                self._codes[code] = list(holding) if len(code) > 2 else odd
            if unlikely and sum(holding[name].codes[code] for name in odd) > 1:
                for name in unlikely:
                    layout.stop(
                        name,
                        f'{code} is unlikely here, and recurs. Say whether it means "not measured" '
                        f'(--missing {code}), or is a real value (--answer "{name}:{code}={code}").',
                    )

    def unambiguous(self, cells: list[str]) -> list[str]:
        """A row respelled so that it means the same without the other rows, which settled its format."""
        cells, mark = cells.copy(), self.layout.mapping.decimal_mark
        for index in self._date_columns & set(range(len(cells))):
            cells[index] = with_iso_day(cells[index], self.date_style)
        for column in self.layout.values if mark else ():
            if self.layout.is_number(column.rule.to) and column.index < len(cells):
                cells[column.index] = _COULD_BE_THOUSANDS.sub(
                    lambda found: f"{found[0]}0" if found[1] == mark else found[0].replace(found[1], ""),
                    cells[column.index],
                )
        return cells

    def headings_with_units(self) -> list[str]:
        return [
            f"{name} ({self.units[name]})" if name in self.units else name
            for name in self.layout.sheet.headings
        ]

    def _settle_dates(self) -> None:
        day_first, month_first = self._first.get(DAY_FIRST), self._first.get(MONTH_FIRST)
        if day_first and month_first:
            self.layout.stop(
                month_first.heading,
                f'The file mixes date orders: "{month_first.cell}" has the month first, and '
                f'"{day_first.cell}" in row {day_first.row} the day. Write all dates one way.',
                month_first.row,
            )
        elif day_first or month_first:
            self.date_style = DAY_FIRST if day_first else MONTH_FIRST
        elif either := self._first.get("either order"):
            self.layout.stop(
                either.heading,
                f'"{either.cell}" could have the day or the month first, and no other date settles it. '
                "State the order (--dates dmy or --dates mdy).",
                either.row,
            )

    def _settle_unit(self, name: str, key: str, values: set[str]) -> None:
        """A unit is ruled out by most of the values, never by one, which could be a slip."""
        catalogue, mark = self.layout.catalogue, self.layout.mapping.decimal_mark
        units = units_of(catalogue[key])
        numbers, fitting, likely = 0, Counter[str](), Counter[str]()
        for value in values:
            with suppress(InvalidValue):
                if not read_number(value, mark)[2]:
                    numbers += 1
                    for unit in units:
                        with suppress(InvalidValue):
                            entry = read_entry(catalogue, key, value, unit=unit, decimal_mark=mark)
                            fitting[unit] += 1
                            likely[unit] += catalogue[key].is_likely(entry.value or 0)
        possible = [unit for unit in units if 2 * fitting[unit] >= max(fitting.values(), default=0)]
        possible.sort(key=lambda unit: -likely[unit])  # The message suggests the first.
        if len(possible) == 1:
            self.units[name] = possible[0]
        elif numbers:
            either = " or ".join(units[unit] for unit in possible)
            self.layout.stop(
                name,
                f"{catalogue[key].name} has no unit, and could be in {either}. "
                f'State it in the heading, or in the mapping (--map "{name}={key}:{units[possible[0]]}").',
            )

    def describe(self) -> dict[str, Any]:
        """How the sheet was read, for the person who checks the match."""
        layout, sheet = self.layout, self.layout.sheet
        return sheet.preview() | {
            "encoding": sheet.encoding,
            "accented": list(self._accented),
            "dates": self.date_style,
            "rows": self._row_count,
            "codes": self._codes,
            "columns": [
                self._describe_column(index)
                for index, heading in enumerate(sheet.headings)
                if heading or self._values[index]
            ],
            "tests": [
                self._matched(code, key, rule.unit if (rule := layout.test_rule(code)) else "")
                for code, key in self.tests.items()
            ],
        }

    def _matched(self, name: str, key: str, unit: str) -> dict[str, Any]:
        summary = self._summaries.get((name, key))
        matched = {"name": name, "to": key, "unit": unit or self.units.get(name, "")}
        return matched | summary.describe() if summary else matched

    def _describe_column(self, index: int) -> dict[str, Any]:
        layout = self.layout
        heading, rules = layout.headings[index], layout.rules[index]
        rule = rules[0] if rules else Rule("")
        serves = (
            f"{role} of {column.heading}"
            for column in layout.values + layout.times
            for role, place in (("Unit", column.unit_from), ("Date", column.on), ("Time", column.time_from))
            if place == index
        )
        return self._matched(heading, _main_target(rules), rule.unit) | {
            "index": index,
            "values": [
                _with_meaning(value[:80], rules)
                for value in islice(self._values[index], MOST_VALUES_SHOWN + 1)
            ],
            "blanks": self._blanks[index],
            "label": layout.sheet.labels[index] if layout.sheet.labels else "",
            "serves": next(serves, ""),
            "rule": {
                name: getattr(rule, name)
                for name in ("on", "time_from", "after", "unit_from")
                if getattr(rule, name)
            },
        }


def _with_meaning(cell: str, rules: list[Rule]) -> tuple[str, str | None]:
    meaning = rules[0].meaning(cell) if rules else cell
    return cell, None if meaning == cell else meaning


def _main_target(rules: list[Rule]) -> str:
    return "" if not rules else columns.BOTH_PRESSURES if rules[0].part else rules[0].to
