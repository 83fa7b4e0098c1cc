"""One measurement of one patient over time, on its normal band."""

from core.charts import Axis, Band, Chart, Plot, ReferenceLine, Series
from core.charts.colours import VERMILION
from core.charts.plot import Marker
from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.catalogue.grades import ADULT_AGE, GRADE_OF
from patients.catalogue.spelling import unit_label
from patients.models import Variable
from patients.records.dates import When
from patients.records.display import amount_in, grade_of, moment_of, rounded, usual_unit, value_of
from patients.records.entries import in_time_order
from patients.records.record import Record

_LIMIT_MARKS: dict[str, Marker] = {"<": "triangle-down", ">": "triangle-up", "": "circle"}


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
    normal = Band(bottom if low is None else low, top if high is None else high)
    # One moment spans no time, and an axis of dates around it would count milliseconds.
    is_dated = len({(entry.day, entry.time) for entry in drawn if entry.day is not None}) > 1
    attacks = [
        _position(attack.when) for attack in record.attacks if is_dated and attack.when.day is not None
    ]
    line = Series(
        variable.name,
        amounts,
        shape="line",
        x=[_position(entry.when, entry.time) if is_dated else 0 for entry in drawn],
        markers=[_LIMIT_MARKS[entry.comparator[:1]] for entry in drawn],
        tooltips=[f"{moment_of(entry)}: {value_of(entry, catalogue)}" for entry in drawn],
    )
    plot = Plot(
        [line],
        [] if is_dated else [str(entry.when) for entry in drawn[:1]],
        Axis(
            "Days since entry" if is_dated and not record.is_calendar else "",
            is_dates=is_dated and record.is_calendar,
        ),
        Axis(unit_label(unit), limits=[bottom, top]),
        lines=[ReferenceLine(day, "x", colour=VERMILION, is_dashed=True) for day in attacks],
        bands=[] if low is None and high is None else [normal],
        fixed_height=240,
    )
    notes = [_normal_in_words(low, high, unit_label(unit))]
    if attacks:
        notes.append("Dotted lines are heart attacks.")
    if any(entry.comparator for entry in drawn):
        notes.append("A triangle is a result beyond the measuring limit, drawn at that limit.")
    return Chart(
        variable.name,
        " ".join(notes).strip(),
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
        plot,
    )


def _normal_range(variable: Variable, sex: str, unit: str) -> tuple[float | None, float | None]:
    cuts = [
        (GRADE_OF[name], variable.in_unit(cut, unit)) for name, cut in variable.cuts_for(sex, unit).items()
    ]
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
    return when.day or 0
