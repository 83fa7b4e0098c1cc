"""Events from a CSV file, and rules and curves to one."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from jobs.errors import UserError
from mining.algorithms.control import Control
from mining.algorithms.episodes.curves import Curves
from mining.algorithms.episodes.histories import Histories
from mining.algorithms.episodes.miner import Criteria, search_episodes
from mining.algorithms.episodes.search import CONFIDENCE, SUPPORT, WINDOW
from mining.algorithms.patterns import Patterns
from mining.algorithms.reading import BadLine
from mining.algorithms.writing import MILLION, Field, TextFormat, text_file

COLUMNS = ["patient", "time", "event"]
THEN = " > "
HEADER = "episode,window,support,confidence"
HEADER_LINES = 20
FIELDS = [Field(","), Field(","), Field(",", ratio=True)]


def read_histories(path: Path) -> Histories:
    content = path.read_bytes()
    delimiter, header_line, headings = _find_header(path, content)

    def refuse_first_bad_line() -> UserError:
        for line, cells in _rows(content, delimiter):
            if line > header_line and (problem := _problem(cells, headings)):
                return BadLine(path, line, problem)
        return UserError(f"{path} cannot be read as CSV. Check that every quotation mark is closed.")

    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=headings, skip_rows=header_line - 1),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(f" \t{delimiter}") else "skip",
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(COLUMNS, pa.string()), include_columns=COLUMNS
            ),
        ).slice(1)
    except pa.ArrowInvalid:
        raise refuse_first_bad_line() from None
    coded = [
        compute.utf8_trim_whitespace(table[name]).combine_chunks().dictionary_encode() for name in COLUMNS
    ]
    patients, times, events = (column.indices.to_numpy() for column in coded)
    empty = sum(column.indices.to_numpy() == column.dictionary.index("").as_py() for column in coded)
    moments, names = (column.dictionary.to_pylist() for column in coded[1:])
    if not (
        np.isin(empty, (0, len(COLUMNS))).all()
        and all(map(_is_time, filter(None, moments)))
        and all(map(_is_event, names))
    ):
        raise refuse_first_bad_line()
    kept, numbers = empty == 0, np.array([int(moment.partition(".")[0] or 0) for moment in moments], np.int64)
    return Histories.from_columns(patients[kept], numbers[times[kept]], events[kept], names)


def _rows(content: bytes, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with its line number. This is the slow way, for messages."""
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace", newline=""), delimiter=delimiter
    )
    try:
        yield from (
            (reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()
        )
    except csv.Error:
        return


def _find_header(path: Path, content: bytes) -> tuple[str, int, list[str]]:
    for delimiter in ",;\t|":
        for line, cells in islice(_rows(content, delimiter), HEADER_LINES):
            headings = [cell.lower() for cell in cells]
            if all(headings.count(name) == 1 for name in COLUMNS):
                return delimiter, line, headings
    raise BadLine(path, 1, "expected UTF-8 text with a header that names patient, time and event once each.")


def _is_time(text: str) -> bool:
    return re.fullmatch(r"[-+]?[0-9]{1,18}(\.0*)?", text) is not None


def _is_event(name: str) -> bool:
    return THEN not in name and name.isprintable()


def _problem(cells: list[str], headings: list[str]) -> str:
    if len(cells) != len(headings):
        return f"it has {len(cells)} cells, but the header has {len(headings)}."
    row = dict(zip(headings, cells, strict=True))
    for name in COLUMNS:
        if not row[name]:
            return f"the {name} is empty. Fill it in, or remove the row."
        if "\N{REPLACEMENT CHARACTER}" in row[name]:
            return "this is not UTF-8 text. Save the file as UTF-8."
    if not _is_time(row["time"]):
        return f"the time {row['time'][:40]!r} is not a whole number below 10¹⁸. Give days, not dates."
    if not _is_event(row["event"]):
        return f"the event {row['event'][:60]!r} holds {THEN!r} or a control character. Rename it."
    return ""


def write_episode_rules(histories: Histories, criteria: Criteria, output: Path, control: Control) -> int:
    """Returns how many rules were written."""
    names, kinds = [name.replace('"', '""') for name in histories.names], len(histories.names)
    needs_quotes = np.array([bool(re.search('[",]', name)) for name in names], np.bool_)
    # Each name as it is written in the middle, first, first in quotes, and last in quotes.
    words = [
        *names,
        *map(_as_text, names),
        *(f'"{_as_text(name)}' for name in names),
        *(f'{name}"' for name in names),
    ]

    with text_file(output, TextFormat(FIELDS, words, separator=THEN, header=HEADER)) as sink:

        def write(rules: Patterns) -> None:
            firsts, lasts = rules.offsets[:-1], rules.offsets[1:] - 1
            quoted = np.logical_or.reduceat(needs_quotes[rules.tokens], firsts)
            rules.tokens[firsts] += kinds * (1 + quoted)
            rules.tokens[lasts] += kinds * 3 * quoted
            sink(
                replace(
                    rules, measures=np.ascontiguousarray(rules.measures[:, [WINDOW, SUPPORT, CONFIDENCE]])
                )
            )

        return search_episodes(histories, criteria, write, control)


def write_curve(histories: Histories, episode: Sequence[str], max_gap: int, output: Path) -> int:
    """A line for each window at which the episode's support or confidence can change. Returns how many."""
    windows, supports, antecedents = Curves(histories, max_gap).of(episode).points()
    confidences = [
        round(Fraction(MILLION * hit, of))
        for hit, of in zip(supports.tolist(), antecedents.tolist(), strict=True)
    ]
    cell = io.StringIO()
    csv.writer(cell, lineterminator="").writerow([_as_text(THEN.join(episode))])
    with text_file(output, TextFormat(FIELDS, [cell.getvalue()], header=HEADER)) as sink:
        measures = np.column_stack([windows, supports, np.array(confidences, np.int64)])
        sink(Patterns(np.zeros(len(windows), np.int32), np.arange(len(windows) + 1), measures))
    return len(windows)


def _as_text(start: str) -> str:
    """Keeps a spreadsheet from running a cell that starts so."""
    return f"'{start}" if start.startswith(("=", "+", "-", "@")) else start
