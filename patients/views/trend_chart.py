"""One measurement of one patient over time, on its normal band."""

from typing import Any

from core.charts.chart import BLUE, NORMAL_BAND, VERMILION, Chart, plain
from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.catalogue.grades import ADULT_AGE, GRADE_OF
from patients.catalogue.spelling import unit_label
from patients.models import Variable
from patients.records.dates import When
from patients.records.display import amount_in, grade_of, moment_of, rounded, usual_unit, value_of
from patients.records.entries import Entry
from patients.records.record import Record, in_time_order

_LIMIT_MARKS = {"<": "triangle-down-open", ">": "triangle-up-open", "": "circle"}


def trend_chart(hospital: Hospital, record: Record, catalogue: Catalogue, variable: Variable) -> Chart:
    series = sorted((e for e in record.observations if e.variable == variable.key), key=in_time_order)
    unit = usual_unit(variable, hospital.usual_units)
    drawn = [entry for entry in series if entry.day is not None] or series
    amounts = [variable.in_unit(entry.value or 0, unit) for entry in drawn]
    is_adult = all((age := record.age_on(entry.day)) is None or age >= ADULT_AGE for entry in drawn)
    low, high = _normal_range(variable, record.sex, unit) if is_adult else (None, None)
    ends = [*amounts, *(end for end in (low, high) if end is not None)] or [0]
    margin = 0.15 * (max(ends) - min(ends) or abs(ends[0]) or 1)
    bottom, top = min(ends) - margin, max(ends) + margin
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "fillcolor": NORMAL_BAND, "line": {"width": 0}}
    band |= {"y0": bottom if low is None else low, "y1": top if high is None else high, "layer": "below"}
    attacks = _attack_lines(record, drawn)
    trace = {
        "x": [_position(entry.when, entry.time) for entry in drawn],
        "y": amounts,
        "mode": "lines+markers",
        "line": {"color": BLUE, "width": 2},
        "marker": {"size": 8, "symbol": [_LIMIT_MARKS[entry.comparator[:1]] for entry in drawn]},
        "text": [plain(f"{moment_of(entry)}: {value_of(entry, catalogue)}") for entry in drawn],
        "hoverinfo": "text",
    }
    notes = [
        _normal_in_words(low, high, unit_label(unit)),
        "Dotted lines are heart attacks." * bool(attacks),
        "A triangle is a result beyond the measuring limit, drawn at that limit."
        * any(entry.comparator for entry in drawn),
    ]
    return Chart(
        variable.name,
        [trace],
        ["Date", f"Value {unit_label(unit)}".strip(), "As entered", "Grade"],
        [
            [
                moment_of(entry),
                amount_in(entry, variable, unit),
                value_of(entry, catalogue),
                grade_of(entry, record, catalogue).label,
            ]
            for entry in reversed(series)
        ],
        {
            "shapes": [band] * (low is not None or high is not None) + attacks,
            "xaxis": {"type": "date"}
            if record.is_calendar
            else {"title": {"text": "Days since entry" * bool(record.last_day is not None)}},
            "yaxis": {"title": {"text": plain(unit_label(unit))}, "range": [bottom, top]},
        },
        " ".join(filter(None, notes)),
        height=240,
    )


def _normal_range(variable: Variable, sex: str, unit: str) -> tuple[float | None, float | None]:
    cuts = [(GRADE_OF[name], variable.in_unit(cut, unit)) for name, cut in variable.cuts_for(sex).items()]
    return (
        max((cut for grade, cut in cuts if grade < 0), default=None),
        min((cut for grade, cut in cuts if grade > 0), default=None),
    )


def _normal_in_words(low: float | None, high: float | None, unit: str) -> str:
    ends = [f"{word} {rounded(end)}" for word, end in (("from", low), ("under", high)) if end is not None]
    return f"The band is the normal range: {' to '.join(ends)} {unit}".strip() + "." if ends else ""


def _position(when: When, time: str = "") -> str | int:
    if when.date:
        return f"{when.date} {time}".strip()
    return str(when) if when.day is None else when.day


def _attack_lines(record: Record, drawn: list[Entry]) -> list[dict[str, Any]]:
    if not drawn or drawn[0].day is None:
        return []
    places = [_position(attack.when) for attack in record.attacks if attack.when.day is not None]
    line = {"color": VERMILION, "width": 1.5, "dash": "dot"}
    return [
        {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "x0": x, "x1": x, "line": line} for x in places
    ]
