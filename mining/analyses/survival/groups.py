"""Compares the groups before any adjustment: by their curves, or by their shares where there are no times."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from core.charts import Axis, Plot, Series
from core.small_counts import counts_to_hide
from core.statistics.estimate import HIDDEN, WITHHELD, Estimate
from core.statistics.proportions import proportion
from core.statistics.survival import CENSORED, LogRank, log_rank, survival_by_day
from mining.analyses.baseline.columns import Column
from mining.analyses.baseline.table import published
from mining.analyses.blocks import Graph, Measure, Table
from mining.analyses.survival.course import Course
from mining.analyses.survival.curves import Clock, Curve, graph_of, span_of
from mining.analyses.survival.effects import SIGNIFICANT, p_phrase
from mining.analyses.wording import had

FEWEST_AT_THE_END = 10
FEWEST_TO_READ = 10  # Patients still at risk in each group, at the time that the reading speaks of.


class Comparison(NamedTuple):
    reading: str
    blocks: list[Any]
    log_rank: LogRank | None = None


def compare(course: Course, groups: Column, fewest: int, has_early_marks: bool) -> Comparison:
    """`groups` may have one level, for everybody."""
    patients, events = groups.counts, groups.among(course.had_event).counts
    hidden = (
        counts_to_hide(events.tolist()) | counts_to_hide((patients - events).tolist())
        if fewest > 1
        else set()
    )
    names = dict(enumerate(map(groups.level_name, groups.levels)))
    rows: list[list[Any]] = [
        [name, published(patients[n], fewest), HIDDEN if n in hidden else published(events[n], fewest)]
        for n, name in names.items()
    ]
    if course.days is None:
        return _by_shares(course, groups, rows)
    # The last few patients would set the whole axis. Outside a hospital, its end would be one patient's own.
    last = max(fewest, 1 if course.horizon_days else min(FEWEST_AT_THE_END, len(course.days) // 20))
    clock = Clock.until(int(np.sort(course.days)[-last]))
    marks = clock.marks(has_early_marks, course.span if clock.end == course.horizon_days else "")
    fixed_days = None if fewest == 1 else [*reversed(marks), *clock.fixed_days]
    curves = {
        n: Curve(
            name,
            course.days[groups.values == n],
            course.ends[groups.values == n],
            course.is_death,
            fixed_days,
        )
        for n, name in names.items()
        if n not in hidden
    }
    test = log_rank(course.days, course.had_event, groups.values) if len(curves) > 1 else None
    by = f", by {groups.name}" if len(names) > 1 else ""
    title = f"Survival{by}" if course.is_death else f"Cumulative incidence of {course.event}{by}"
    axis = "Alive" if course.is_death else "Had the event"
    graph = graph_of(list(curves.values()), clock, title, course.origin, axis, fewest)
    columns = ["Group", "Patients", "Deaths" if course.is_death else "Events"]
    if fewest == 1 and not course.is_death:
        columns.append("Died first")
        rows = [[*row, curves[n].died_first] for n, row in enumerate(rows)]
    if fewest == 1 and course.is_death and any(each.median is not None for each in curves.values()):
        columns.append("Median survival")
        rows = [[*row, _median_text(curves[n].median)] for n, row in enumerate(rows)]
    columns += [f"{axis} {'at' if course.is_death else 'by'} {text}, %" for text in marks.values()]
    for n, row in enumerate(rows):
        row += [Measure(curves[n].on(day) if n in curves else WITHHELD, int(patients[n])) for day in marks]
    note = "With 95% intervals." + (" Each share is rounded to what 5 patients make." if fewest > 1 else "")
    if test:
        note += f" Log-rank chi-square {test.statistic:,.2f} (df {len(names) - 1}), {p_phrase(test.p)}."
    verdict = f" Log-rank {p_phrase(test.p)}." if test else ""
    absent = (
        " Some groups are withheld."
        if any(n not in curves or not curves[n].days_to_draw(clock.end) for n in names)
        else ""
    )
    if fewest == 1 and clock.end < course.days.max():
        absent += f" The curves stop where fewer than {last} patients are still followed."
    graph = replace(graph, note=f"{graph.note}{absent}{verdict}".strip())
    blocks = [*([graph] if graph.plot.series else []), Table(f"{title}, at set times", columns, rows, note)]
    sentences = [_follow_up(course, fewest), _at_a_time(course, groups, list(curves.values()), marks)]
    if test:
        verdict = "is unlikely to be chance" if test.p < SIGNIFICANT else "could be chance"
        sentences.append(f"The difference between the groups {verdict} (log-rank {p_phrase(test.p)}).")
    elif len(names) > 1:
        sentences.append(
            "There is no log-rank test: some group has too few events or too little follow-up. Take more "
            "patients, or compare by something else."
        )
    return Comparison(" ".join(filter(None, sentences)), blocks, test)


def _median_text(day: float | None) -> str:
    return "not reached" if day is None else span_of(day)


def _follow_up(course: Course, fewest: int) -> str:
    """The median by the reverse Kaplan-Meier method, in which the end of follow-up is the event."""
    assert course.days is not None
    if (course.ends == CENSORED).sum() < 2 * fewest:
        return ""
    days, followed = survival_by_day(course.days, (course.ends == CENSORED).astype(int))
    median = next((day for day, each in zip(days, followed, strict=True) if each.value <= 0.5), None)
    return "" if median is None else f"The median follow-up was {span_of(median)}."


def _at_a_time(course: Course, groups: Column, curves: list[Curve], marks: dict[int, str]) -> str:
    for day, text in reversed(marks.items()):
        if curves and all(each.is_shown(day) and each.at_risk(day) >= FEWEST_TO_READ for each in curves):
            state = "were alive" if course.is_death else f"had had {course.event}"
            return _shares_in_words(
                f"At {text}, ", state, groups, {each.name: each.on(day) for each in curves}
            )
    return ""


def _shares_in_words(when: str, state: str, groups: Column, shares: dict[str, Estimate]) -> str:
    (low_name, low), *others = sorted(shares.items(), key=lambda each: each[1].value)
    if len(groups.levels) == 1:
        return f"{when}{low.short}% {state}" + (f" (95% interval {low.range})." if low.range else ".")
    if not others:
        return ""
    high_name, high = others[-1]
    who = {"Female": "of women", "Male": "of men"}
    lowest, highest = (who.get(name, f'in the group "{name}"') for name in (low_name, high_name))
    ends = " These are the highest and the lowest." if len(others) > 1 else ""
    return f"{when}{high.short}% {highest} {state}, against {low.short}% {lowest}.{ends}"


def _by_shares(course: Course, groups: Column, rows: list[list[Any]]) -> Comparison:
    shares = [
        WITHHELD if events == HIDDEN else Estimate.of(proportion(events.value, patients.value), 100)
        for _, patients, events in rows
    ]
    cells = [Measure(share, row[1].patients) for share, row in zip(shares, rows, strict=True)]
    title = f"Share who {had(course.event)}" + (f", by {groups.name}" if len(rows) > 1 else "")
    table = [[*row, cell] for row, cell in zip(rows, cells, strict=True)]
    blocks: list[Any] = [
        Table(title, ["Group", "Patients", "Events", "Share, %"], table, "With 95% intervals.")
    ]
    shown = {row[0]: share for row, share in zip(rows, shares, strict=True) if not share.is_hidden}
    if len(shown) > 1:
        plot = Plot(
            [Series("Share", cells)], [row[0] for row in rows], y=Axis("Had the event", "%"), is_sideways=True
        )
        blocks.insert(0, Graph(title, plot, "With 95% intervals."))
    return Comparison(_shares_in_words("In all, ", had(course.event), groups, shown) if shown else "", blocks)
