"""What all miners share: reading, thresholds, the runner and writing."""

import threading
import time
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Cancelled, UserError
from mining.algorithms import reading
from mining.algorithms.compiled import kernel, product_at_least
from mining.algorithms.control import Control, Shard, TooManyPatterns
from mining.algorithms.patterns import Collector, Patterns
from mining.algorithms.reading import read_blocks
from mining.algorithms.runner import NO_TASK, claim, emit, must_pause, run
from mining.algorithms.thresholds import Support, exact
from mining.algorithms.writing import Field, TextFormat, millionths, text_file


@kernel
def count_down(steps, emitting, state, tasks, buffer):
    """Each task gives the patterns (task, steps - 1) ... (task, 0)."""
    while not must_pause(tasks, buffer):
        if state[1] == 0:
            state[0], state[1] = claim(tasks), steps
            if state[0] == NO_TASK:
                return True
        state[1] -= 1
        if emitting:
            emit(buffer, state, 2, state[1])
    return False


@kernel
def arithmetic(a, b, c, d):
    return millionths(a % 10**12, b % 10**12 + 1), product_at_least(a, b, c, d)


def search(task_count, steps, sink, control, emitting=True):
    def new_search():
        return partial(count_down, steps, emitting, np.zeros(2, np.int64))

    return run(new_search, task_count, sink, control, longest=2)


def rows_of(tmp_path, content):
    (path := tmp_path / "in.txt").write_bytes(content)
    blocks = read_blocks(path, lambda block: block, Control())
    rows = [row.tolist() for block in blocks for row in np.split(block.values, block.offsets[1:])[:-1]]
    return rows, [line for block in blocks for line in block.line_numbers.tolist()]


def test_shards_and_threads_give_each_pattern_once():
    parts = [Collector() for _ in range(3)]
    for number, part in enumerate(parts):
        search(7, 9000, part, Control(threads=3, shard=Shard(number, 3)))
    found = sorted(tokens for tokens, _ in Patterns.join([part.patterns() for part in parts]))
    assert found == [(task, step) for task in range(7) for step in range(9000)]


def test_a_large_search_is_counted_before_its_sink_takes_more(monkeypatch):
    monkeypatch.setattr("mining.algorithms.runner.TOKENS_BEFORE_COUNTING", 1000)
    taken = []

    def slow_sink(batch):
        taken.append(len(batch))
        time.sleep(0.05)

    with pytest.raises(TooManyPatterns):
        search(1, 10**9, slow_sink, Control(threads=1, limit=5_000_000))
    assert sum(taken) < 1_000_000
    taken.clear()
    assert search(2, 60_000, slow_sink, Control(threads=1)) == sum(taken) == 120_000


def test_the_limit_is_inclusive():
    assert search(2, 5, Collector(), Control(limit=10)) == 10
    with pytest.raises(TooManyPatterns, match="limit of 9 patterns"):
        search(2, 5, Collector(), Control(limit=9))


def test_patterns_in_memory_are_limited_by_their_bytes_too(monkeypatch):
    monkeypatch.setattr("mining.algorithms.runner.MEGABYTES_IN_MEMORY", 1)
    assert search(1, 40_000, Collector(), Control()) == 40_000
    with pytest.raises(TooManyPatterns, match="limit of 1 MB of patterns"):
        search(1, 50_000, Collector(), Control())


def test_cancelling_reaches_a_kernel_that_finds_nothing():
    search(1, 1, Collector(), Control())
    callers, deadline = set(), time.monotonic() + 0.15

    def stop():
        callers.add(threading.current_thread())
        return time.monotonic() > deadline

    with pytest.raises(Cancelled):
        search(2, 2**62, Collector(), Control(stop=stop), emitting=False)
    assert callers == {threading.current_thread()}


@pytest.mark.parametrize("block_bytes", [4, 1 << 18])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_files_read_alike_however_they_were_saved(tmp_path, monkeypatch, line_end, block_bytes):
    monkeypatch.setattr(reading, "BLOCK_BYTES", block_bytes)
    lines = [
        b"\xef\xbb\xbf@ITEM=1=caf\xc3\xa9",
        b"1\t2  3 ",
        b"",
        b" % note",
        b"# 4",
        b" -1 9223372036854775807",
    ]
    assert rows_of(tmp_path, line_end.join(lines)) == ([[1, 2, 3], [-1, 2**63 - 1]], [2, 6])


def test_numbers_of_every_length_are_written_and_read_back_at_every_position(tmp_path):
    edges = [10**power + offset for power in range(19) for offset in (-1, 0, 1)] + [2**63 - 1]
    random = np.random.default_rng(0)
    numbers = np.r_[edges, random.integers(2**63, size=5000) >> random.integers(63, size=5000)]
    numbers = np.r_[numbers, -numbers]
    with text_file(tmp_path / "out", TextFormat([Field(" ")])) as sink:
        sink(Patterns(np.full(len(numbers), 7, np.int32), np.arange(len(numbers) + 1), numbers[:, None]))
    written = (tmp_path / "out").read_bytes()
    assert written.decode().splitlines() == [f"7 {number}" for number in numbers]
    assert rows_of(tmp_path, written)[0] == [[7, number] for number in numbers.tolist()]


@pytest.mark.parametrize("word", ["x", "1.5", "1,2", "1:2", "-", "1-2", "#", "9223372036854775808", "\0"])
def test_anything_but_an_integer_is_named_with_its_line(tmp_path, word):
    with pytest.raises(UserError, match=r"in\.txt, line 3: '"):
        rows_of(tmp_path, f"1\n\n2 {word} 3\n".encode())


@pytest.mark.parametrize(
    ("support", "records", "count"),
    [("7%", 100, 7), ("55%", 100, 55), ("0.1%", 5, 1), ("7.5%", 100, 8), (3, 9, 3)],
)
def test_support_is_exact(support, records, count):
    assert Support.parse(support).count(records) == count


@pytest.mark.parametrize("support", ["0", "0%", "101%", "0.5", "-1", "many", "nan", ""])
def test_an_impossible_support_is_refused(support):
    with pytest.raises(UserError, match="not a minimum support"):
        Support.parse(support)


def test_ratios_are_read_as_written():
    assert {exact(number) for number in ("0.8", ".8", "4/5", "80%", "8e-1", 0.8)} == {Fraction(4, 5)}


@given(*[st.integers(0, 2**63 - 1) | st.sampled_from([1, 3, 127])] * 4)
def test_ratio_arithmetic_is_exact(a, b, c, d):
    assert arithmetic(a, b, c, d) == (round(Fraction(a % 10**12 * 10**6, b % 10**12 + 1)), a * b >= c * d)


@pytest.mark.parametrize(
    ("words", "first", "second"),
    [(None, "0 & 2 & 1", "1"), (["größer als sechzehn Bytes", "b"], "größer als sechzehn Bytes:7 & b", "b")],
)
def test_lines_are_written_in_the_format(tmp_path, words, first, second):
    text_format = TextFormat([Field(" #SUP: "), Field(",", ratio=True)], words, [":7"], " & ", "head")
    measures = np.array([[2**63 - 1, 1_000_000], [0, 66_670]])
    with text_file(tmp_path / "out", text_format) as sink:
        sink(Patterns(np.array([0, 2, 1, 1], np.int32), np.array([0, 3, 4]), measures))
    expected = f"head\n{first} #SUP: {2**63 - 1},1.0\n{second} #SUP: 0,0.06667\n"
    assert (tmp_path / "out").read_text(encoding="utf-8") == expected


def test_a_failed_search_leaves_the_old_output(tmp_path):
    (output := tmp_path / "out").write_text("earlier")
    with pytest.raises(TooManyPatterns), text_file(output, TextFormat([Field(" ")])) as sink:
        search(1, 10**9, sink, Control(limit=40_000))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "earlier")]
