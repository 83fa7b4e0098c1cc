"""How well and how fast the reader of notes works, on public texts that it was not tuned on.

medspaCy needs other versions of some libraries, so it runs from an environment of its own:
CARDIOMINE_MEDSPACY_PYTHON names that environment's interpreter.
"""

import csv
import hashlib
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.suite import Bench, Table
from patients.notes.findings import ABSENT, HISTORY, Finding
from patients.notes.quantities import folded
from patients.notes.reader import read_findings
from patients.notes.vocabulary import built_in_vocabulary

SPLIT_SEED = 22
HOSTILE = {
    "names without values": "creatinine and sodium, ",
    "one endless sentence": "no chest pain or history of diabetes with BP 120/80 at 10:30 ",
    "open brackets": "glucose ((((( ",
    "digits": "1",
    "cues": "not no if father stopped ",
    "line ends": "PMH:\n",
}
Row = dict[str, Any]


def is_set_aside(text: str) -> bool:
    """A third of the texts, which nobody reads or tunes on. Rows that share a text stay together."""
    return hashlib.sha256(f"{SPLIT_SEED} {text}".encode()).digest()[0] % 3 == 0


def run(bench: Bench) -> Iterator[Table]:
    paths = bench.public_file("notes/case-notes.jsonl"), bench.public_file("notes/context-sentences.csv")
    if paths[0] and paths[1]:
        notes, sentences = read_notes(paths[0]), read_sentences(paths[1])
        peer = _peer(bench, notes, sentences)
        yield _accuracy(notes, sentences, peer)
        yield _speed(notes, peer)
    yield _growth(bench)


def read_notes(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def read_sentences(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def missed_labels(note: Row) -> list[Row]:
    findings = read_findings(note["text"])
    return [label for label in note["values"] if not any(_is_labelled(each, label) for each in findings)]


def _is_labelled(finding: Finding, label: Row) -> bool:
    """The same number in the same unit. Where the text gives no unit, the reader's first choice counts."""
    if finding.variable != label["variable"] or not math.isclose(finding.value or 0, label["value"]):
        return False
    if folded(finding.unit) == folded(label["unit"]):
        return True
    scale = built_in_vocabulary().scales[finding.variable]
    unit = scale.spelling.get(folded(label["unit"]))
    return bool(unit and finding.units) and scale.canonical(1, unit) == scale.canonical(1, finding.units[0])


def status_of(row: Row) -> str:
    """Of the labelled condition. Where a sentence names it twice, a negation counts."""
    findings = read_findings(row["sentence"], terms=[row["condition"]])
    statuses = [each.status for each in findings if each.variable == row["condition"]]
    return next((status for status in (ABSENT, HISTORY) if status in statuses), "")


def f1_scores(rows: Sequence[Row], statuses: Sequence[str]) -> tuple[float, float]:
    """For negation, and for history among the conditions that are not negated."""
    pairs = list(zip(rows, statuses, strict=True))
    affirmed = [(row, status) for row, status in pairs if row["negation"] != "negated"]
    return (
        _f1([(row["negation"] == "negated", status == ABSENT) for row, status in pairs]),
        _f1([(row["time"] == "historical", status == HISTORY) for row, status in affirmed]),
    )


def _f1(pairs: Sequence[tuple[bool, bool]]) -> float:
    return 2 * sum(truth and found for truth, found in pairs) / sum(truth + found for truth, found in pairs)


def _peer(bench: Bench, notes: list[Row], sentences: list[Row]) -> Row | None:
    python = os.environ.get("CARDIOMINE_MEDSPACY_PYTHON")
    if not python:
        print("Skipping medspaCy: CARDIOMINE_MEDSPACY_PYTHON is not set.", file=sys.stderr)
        return None
    names = sorted({label["variable"] for note in notes for label in note["values"]})
    work = {"texts": _timed_texts(notes), "names": names, "sentences": sentences}
    (given := bench.scratch / "work.json").write_text(json.dumps(work))
    result = bench.scratch / "peer.json"
    script = Path(__file__).with_name("notes_peer.py")
    subprocess.run([python, "-P", script, given, result], check=True, capture_output=True)
    return json.loads(result.read_text())


def _accuracy(notes: list[Row], sentences: list[Row], peer: Row | None) -> Table:
    table = Table(
        "Reading notes",
        [
            "texts",
            "measurements found",
            "negation, F1",
            "history, F1",
            "medspaCy: negation",
            "medspaCy: history",
        ],
        "A measurement counts if its variable, value and unit are the labelled ones.",
    )
    for title, is_aside in (("set aside", True), ("open to tuning", False)):
        own = [note for note in notes if is_set_aside(note["text"]) == is_aside]
        labels = sum(len(note["values"]) for note in own)
        found = labels - sum(len(missed_labels(note)) for note in own)
        places = [at for at, row in enumerate(sentences) if is_set_aside(row["sentence"]) == is_aside]
        rows = [sentences[at] for at in places]
        scores = [*f1_scores(rows, list(map(status_of, rows)))]
        scores += f1_scores(rows, [peer["statuses"][at] for at in places]) if peer else []
        table.add(
            f"{title}: {len(own)} notes, {len(rows)} sentences",
            f"{found} of {labels} ({found / labels:.1%})",
            *[f"{score:.3f}" for score in scores],
            *["not run"] * (4 - len(scores)),
        )
    return table


def _timed_texts(notes: list[Row]) -> list[str]:
    return [note["text"] for note in notes if is_set_aside(note["text"])]


def _speed(notes: list[Row], peer: Row | None) -> Table:
    table = Table(
        "Notes a second",
        ["reader", "medspaCy", "ratio"],
        "The notes that are set aside, by the CPU time of one core, with both programs already loaded.",
    )
    texts = _timed_texts(notes)
    own = len(texts) / _cpu_seconds(lambda: [read_findings(text) for text in texts])
    theirs = len(texts) / peer["seconds"] if peer else None
    table.add(round(own), *([f"{theirs:.1f}", f"{own / theirs:.0f}x"] if theirs else ["not run", ""]))
    return table


def _growth(bench: Bench) -> Table:
    sizes = (10_000, 100_000) if bench.quick else (10_000, 100_000, 1_000_000)
    table = Table(
        "Texts made to be slow",
        ["text", *(f"{size:,} characters" for size in sizes)],
        "CPU time per character. Linear growth keeps it level.",
    )
    for name, piece in HOSTILE.items():
        texts = [(piece * size)[:size] for size in sizes]
        table.add(
            name, *(f"{_cpu_seconds(lambda t=t: read_findings(t)) / len(t) * 1e6:.1f} µs" for t in texts)
        )
    return table


def _cpu_seconds(work: Callable[[], object]) -> float:
    read_findings("Loads the vocabulary: BP 120/80 mmHg.")
    started = time.process_time()
    work()
    return time.process_time() - started
