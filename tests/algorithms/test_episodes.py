import csv
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from config.cli import cardiomine
from core.errors import UserError
from mining.algorithms.control import Control
from mining.algorithms.episodes.curves import Curves
from mining.algorithms.episodes.histories import Histories
from mining.algorithms.episodes.miner import Criteria, mine_episodes
from tests.algorithms import episode_twin as twin

EXAMPLE = "patient,time,event\n" + "".join(
    f"p{patient},{event[1]},{event[0]}\n"
    for patient, history in enumerate(["A0 B1 C2", "A0 A2 B3 C5", "A0 B4", "A0 B2 B4 C8"], start=1)
    for event in history.split()
)
HEADER, RULE = "episode,window,support,confidence", "A > B > C,3,2,0.666667"
OPTIONS = ["--min-support=2", "--min-confidence=0.6", "--max-gap=4", "--decrease=0.2"]


@st.composite
def event_rows(draw):
    # Drawn whole, because histories drawn row by row are seldom dense enough to hold a rule.
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, names = draw(st.integers(20, 40)), draw(st.sampled_from(["AB", "ABC"]))
    columns = (
        random.integers(4, size=count),
        random.integers(-4, 14, count),
        random.choice(list(names), count),
    )
    return list(zip(*(column.tolist() for column in columns), strict=True))


def mine_file(tmp_path, content, *options):
    (source := tmp_path / "events.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    arguments = ["mine", "episodes", str(source), "-o", str(tmp_path / "out"), *OPTIONS, *options]
    CliRunner().invoke(cardiomine, arguments, catch_exceptions=False, standalone_mode=False)
    return (tmp_path / "out").read_text().splitlines()


@settings(max_examples=100)
@given(
    event_rows(),
    st.integers(1, 3),
    st.sampled_from([0, Fraction(1, 2), Fraction(2, 3), 1]),
    st.sampled_from([4, 3, 5, 2]),
    st.sampled_from([Fraction(1, 100), Fraction(1, 4), Fraction(1, 3), Fraction(1, 2), 1]),
    st.sampled_from([4, None, 3]),
    st.sampled_from([None, "B"]),
    st.sampled_from([1, 1000, 10**16]),
    st.booleans(),
)
def test_rules_equal_the_twin(
    rows, min_support, min_confidence, max_gap, decrease, max_size, consequent, unit, must_fall
):
    histories = Histories.of((patient, time * unit, event) for patient, time, event in rows)
    criteria = Criteria(
        min_support, min_confidence, max_gap * unit, decrease, max_size, list(consequent or ""), must_fall
    )
    expected = twin.episode_rules(
        rows, min_support, min_confidence, max_gap, decrease, max_size, consequent, must_fall
    )
    found = mine_episodes(histories, criteria, Control(threads=2))
    assert [(rule.episode, (rule.window / unit, rule.support, rule.confidence)) for rule in found] == sorted(
        expected.items()
    )


@given(event_rows(), st.text("AB", min_size=2, max_size=4), st.integers(1, 6))
def test_the_curve_of_any_episode_equals_the_twin(rows, episode, max_gap):
    curve, expected = Curves(Histories.of(rows), max_gap).of(episode), twin.curve(rows, episode, max_gap)
    supports, antecedents = (
        part.count_within(np.arange(len(expected))).tolist() for part in (curve.whole, curve.prefix)
    )
    assert [(hit, Fraction(hit, of or 1)) for hit, of in zip(supports, antecedents, strict=True)] == expected


@pytest.mark.parametrize(
    ("option", "rules"),
    [
        ("--decrease=0.25", [RULE]),
        ("--decrease=0.3", []),
        ("--min-support=50%", [RULE]),
        ("--min-support=51%", []),
        ("--min-confidence=2/3", [RULE]),
        ("--min-confidence=0.666667", []),
        ("--max-size=2", []),
        ("--consequent=C", [RULE]),
        ("--consequent=B", []),
        ("--curve=A > C", ["A > C,2,1,0.2", "A > C,3,2,0.4"]),
    ],
)
def test_worked_example(tmp_path, option, rules):
    lines = mine_file(tmp_path, EXAMPLE, option)
    assert [line for line in lines if not line.endswith(",0,0,0.0")] == [HEADER, *rules]


@pytest.mark.slow
def test_the_command_runs_from_the_cache_in_a_new_process(tmp_path):
    assert mine_file(tmp_path, EXAMPLE) == [HEADER, RULE]
    command = [
        "-m",
        "config",
        "mine",
        "episodes",
        tmp_path / "events.csv",
        *OPTIONS,
        "-o",
        tmp_path / "again",
    ]
    subprocess.run([sys.executable, *command], check=True)
    assert (tmp_path / "again").read_text() == f"{HEADER}\n{RULE}\n"


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + EXAMPLE.replace("\n", "\r\n"),
        EXAMPLE.replace(",", ";").replace("patient", "Patient"),
        "Events of 2024\n\n" + EXAMPLE.replace(",", ", ") + "\n,,\n  \n",
        EXAMPLE + EXAMPLE.partition("\n")[2],
        EXAMPLE.replace("\n", ",note\n"),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, content):
    assert mine_file(tmp_path, content) == [HEADER, RULE]


@pytest.mark.parametrize("content", ["patient,time,event", "patient,time,event\n\n"])
def test_no_events_give_only_the_header(tmp_path, content):
    assert mine_file(tmp_path, content) == [HEADER]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b"p1,,A", "time is empty"),
        (b",1,A", "patient is empty"),
        (b"p1,1.5,A", "not a whole number"),
        (b"p1,2024-01-01,A", "not dates"),
        (b"p1,1,A > B", "Rename"),
        (b"p1,1", "2 cells"),
        (b"p1,1,\xe9", "UTF-8"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, line, problem):
    with pytest.raises(UserError, match=rf"events\.csv, line 16: .*{problem}"):
        mine_file(tmp_path, EXAMPLE.encode() + b"\n" + line)
    assert not (tmp_path / "out").exists()


def test_names_stay_text_in_one_cell(tmp_path):
    content = EXAMPLE.replace("A", "=2+3").replace("B", '"b, ""high"""')
    assert list(csv.reader(mine_file(tmp_path, content)))[1][:2] == ['\'=2+3 > b, "high" > C', "3"]


@pytest.mark.parametrize(
    ("option", "problem"), [("--decrease=0", "--decrease"), ("--consequent=Z", "event 'Z'")]
)
def test_an_impossible_option_is_named(tmp_path, option, problem):
    with pytest.raises(UserError, match=problem):
        mine_file(tmp_path, EXAMPLE, option)


def test_a_planted_episode_is_found_with_its_window():
    """Where B follows A in 10 days, C comes 30 days after A. A slower B leads to nothing."""
    random, rows = np.random.default_rng(7), []
    for patient in range(2000):
        start, gap = int(random.integers(1000)), int(random.choice([10, 45]))
        rows += [(patient, start, "A"), (patient, start + gap, "B")]
        if gap == 10 and random.random() < 0.8:
            rows.append((patient, start + int(random.integers(20, 31)), "C"))
        rows += [(patient, int(random.integers(1100)), str(random.choice(list("CDEFG")))) for _ in range(8)]
    (rule,) = mine_episodes(Histories.of(rows), Criteria("5%", 0.5, 50, 0.2))
    assert rule.episode == ("A", "B", "C")
    assert 30 <= rule.window < 45
    assert rule.confidence == pytest.approx(0.8, abs=0.04)
