"""Reads events from a CSV file, and writes episode rules and confidence curves to one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from pathlib import Path

import numpy as np

from core.csv_files import csv_text, guard
from mining.algorithms.control import Control
from mining.algorithms.episodes.curves import Curves
from mining.algorithms.episodes.histories import Histories
from mining.algorithms.episodes.miner import Criteria, search_episodes
from mining.algorithms.episodes.search import CONFIDENCE, SUPPORT, WINDOW
from mining.algorithms.patterns import Patterns
from mining.algorithms.tables import Column, read_table
from mining.algorithms.writing import MILLION, Field, TextFormat, text_file

COLUMNS = ["patient", "time", "event"]
THEN = " > "
HEADER = "episode,window,support,confidence"
TIME = re.compile(r"[-+]?[0-9]{1,18}(\.0*)?")
FIELDS = [Field(","), Field(","), Field(",", ratio=True)]


def read_histories(path: Path) -> Histories:
    table = read_table(path, COLUMNS, lambda heading: heading.strip().lower())
    _, times, events = columns = [_trimmed(table.columns[name]) for name in COLUMNS]
    blank = reduce(np.intersect1d, (column.empty_rows() for column in columns))
    advice = "Fill it in, or remove the row."
    checks = [
        (np.setdiff1d(column.empty_rows(), blank), column, f"the {name} is empty. {advice}")
        for name, column in zip(COLUMNS, columns, strict=True)
    ]
    bad_times = times.where([not TIME.fullmatch(time or "0") for time in times.values])
    bad_events = events.where([THEN in name or not name.isprintable() for name in events.values])
    checks += [
        (bad_times, times, "the time {!r} is not a whole number below 10¹⁸. Give days, say, not dates."),
        (bad_events, events, "the event {!r} holds ' > ' or a control character. Rename it."),
    ]
    for rows, column, problem in checks:
        if len(rows):
            raise table.bad_row(int(rows[0]), problem.format(column.values[column.codes[rows[0]]][:60]))
    numbers = np.array(
        [int(time.partition(".")[0]) if TIME.fullmatch(time) else 0 for time in times.values], np.int64
    )
    patient_codes, time_codes, event_codes = (np.delete(column.codes, blank) for column in columns)
    used = np.flatnonzero(np.bincount(event_codes))
    names = [events.values[code] for code in used]
    return Histories.from_columns(
        patient_codes, numbers[time_codes], np.searchsorted(used, event_codes), names
    )


def _trimmed(column: Column) -> Column:
    numbers: dict[str, int] = {}
    merged = np.array([numbers.setdefault(value.strip(), len(numbers)) for value in column.values], np.int32)
    return Column(merged[column.codes], list(numbers))


def write_episode_rules(histories: Histories, criteria: Criteria, output: Path, control: Control) -> int:
    """Returns how many rules were written."""
    names, kinds = [name.replace('"', '""') for name in histories.names], len(histories.names)
    needs_quotes = np.array([bool(re.search('[",]', name)) for name in names], np.bool_)
    # Each name as it is written in the middle, first, first in quotes, and last in quotes.
    guarded = [guard(name + THEN).removesuffix(THEN) for name in names]
    words = [*names, *guarded, *(f'"{name}' for name in guarded), *(f'{name}"' for name in names)]

    with text_file(output, TextFormat(FIELDS, words, separator=THEN, header=HEADER)) as sink:

        def write(rules: Patterns) -> None:
            firsts, lasts = rules.offsets[:-1], rules.offsets[1:] - 1
            quoted = np.logical_or.reduceat(needs_quotes[rules.tokens], firsts)
            rules.tokens[firsts] += kinds * (1 + quoted)
            rules.tokens[lasts] += kinds * 3 * quoted
            measures = np.ascontiguousarray(rules.measures[:, [WINDOW, SUPPORT, CONFIDENCE]])
            sink(replace(rules, measures=measures))

        return search_episodes(histories, criteria, write, control)


def write_curve(histories: Histories, episode: Sequence[str], max_gap: int, output: Path) -> int:
    """A line for each window at which the episode's support or confidence can change. Returns how many."""
    windows, supports, antecedents = Curves(histories, max_gap).of(episode).points()
    confidences = [
        round(Fraction(MILLION * hit, of))
        for hit, of in zip(supports.tolist(), antecedents.tolist(), strict=True)
    ]
    cell = csv_text([[THEN.join(episode)]]).removesuffix("\r\n")
    with text_file(output, TextFormat(FIELDS, [cell], header=HEADER)) as sink:
        measures = np.column_stack([windows, supports, np.array(confidences, np.int64)])
        sink(Patterns(np.zeros(len(windows), np.int32), np.arange(len(windows) + 1), measures))
    return len(windows)
