"""Sums up the numbers of one column or test for the review: their range, and those that are unlikely."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from patients.catalogue.spelling import fold_unit, unit_label
from patients.exchange.cells import bare_number
from patients.exchange.mapping import fold_answer
from patients.models import Variable
from patients.records.errors import InvalidValue
from patients.records.values import read_number

MOST_UNLIKELY_SHOWN = 5
_MOST_KEPT = 20_000
_LIKE_A_CODE = re.compile(r"-?(?:9{2,}(?:[.,]9+)?|9{2,}[78]|8{3,}|7{3,})|-[19]")


class ColumnSummary:
    """`variable` is None for an age."""

    def __init__(self, variable: Variable | None, meaning: Callable[[str], str], decimal_mark: str) -> None:
        self.variable, self._meaning, self._mark = variable, meaning, decimal_mark
        self._cells: dict[str, Counter[str]] = defaultdict(Counter)  # By unit, where rows state theirs.
        self._range: dict[str, tuple[float, float]] = {}  # By unit.
        self.unlikely: Counter[str] = Counter()
        self.codes: Counter[str] = Counter()  # Cells such as 999, which may stand for "not measured".
        self.impossible_codes: set[str] = set()
        self.unlikely_codes: set[str] = set()

    def see(self, cells: Iterable[str], unit: str = "") -> None:
        counts = self._cells[unit]
        counts.update(cells)
        if len(counts) > _MOST_KEPT:  # The unit may not be known yet, so the extremes wait for it.
            ordered = sorted(counts, key=lambda cell: (self._number(cell) or ("", 0, ""))[1])
            for cell in ordered[_MOST_KEPT // 4 : -_MOST_KEPT // 4]:
                del counts[cell]

    def settle(self, usual_unit: str) -> None:
        for row_unit, counts in self._cells.items():
            for cell, count in counts.items():
                if found := self._number(cell):
                    self._judge(cell.strip(), count, found[0], found[1], found[2] or row_unit or usual_unit)
        self._cells.clear()

    def _number(self, cell: str) -> tuple[str, float, str] | None:
        typed = self._meaning(cell)
        if self._mark != "," and len(typed) < 20 and typed.replace(".", "", 1).isdecimal():
            return "", float(typed), ""
        with suppress(InvalidValue):
            key = self.variable.key if self.variable else ""
            comparator, number, unit = read_number(bare_number(key, typed), self._mark)
            return comparator, float(number), unit
        return None

    def _judge(self, cell: str, count: int, comparator: str, number: float, unit: str) -> None:
        variable = self.variable
        if variable and not unit and len(set(variable.conversions.values())) == 1:
            unit = variable.unit
        conversion = variable and variable.conversions.get(fold_unit(unit))
        unit = unit if conversion or not variable else ""
        lowest, highest = self._range.get(unit, (number, number))
        self._range[unit] = min(lowest, number), max(highest, number)
        code = fold_answer(cell) if _LIKE_A_CODE.fullmatch(fold_answer(cell)) else ""
        if code:
            self.codes[code] += count
        if variable and conversion:
            value = number * float(conversion[0]) + float(conversion[1])
            if not variable.is_likely(value, comparator):
                is_possible = (variable.possible_min or 0) <= value <= (variable.possible_max or value)
                self.unlikely[cell[:40]] += count * is_possible
                (self.unlikely_codes if is_possible else self.impossible_codes).update([code] if code else [])

    def describe(self) -> dict[str, Any]:
        ranges = [
            f"{lowest:g}{f' to {highest:g}' * (highest > lowest)} {unit_label(unit)}".strip()
            for unit, (lowest, highest) in list(self._range.items())[:3]
        ]
        return {
            "range": "; ".join(ranges),
            "unlikely": [cell for cell, _ in (+self.unlikely).most_common(MOST_UNLIKELY_SHOWN)],
            "unlikely_count": self.unlikely.total(),
        }
