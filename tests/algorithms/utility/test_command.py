import subprocess
import sys
import time

import psutil
import pytest
from click.testing import CliRunner

from config.commands.mine import mine
from core.errors import UserError
from mining.algorithms import reading

EXAMPLE = "1 2 3:8:5 2 1\n1 3:16:10 6\n2 3 4:15:4 3 8\n1 2 3:11:5 4 2\n"
FOUND = ["1 #UTIL: 20", "1 2 #UTIL: 16", "1 2 3 #UTIL: 19", "1 3 #UTIL: 29", "2 3 #UTIL: 16"]


@pytest.fixture
def mine_text(tmp_path):
    def mine_text(text, options):
        (tmp_path / "in.txt").write_bytes(text.encode())
        arguments = ["utility", str(tmp_path / "in.txt"), *options.split(), "-o", str(tmp_path / "out.txt")]
        result = CliRunner().invoke(mine, arguments, catch_exceptions=False)
        return result.stderr if result.exit_code else sorted((tmp_path / "out.txt").read_text().splitlines())

    return mine_text


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ("--min-utility 16", FOUND),
        ("--min-utility 16 --strategy hui-miner --threads 1", FOUND),
        ("--top 4", FOUND),
        ("--top 1 --max-size 1", ["1 #UTIL: 20"]),
        ("--min-utility 16 --require 3 --exclude 2", ["1 3 #UTIL: 29"]),
        ("--top 1 --require 2 --require 3", ["1 2 3 #UTIL: 19"]),
        ("--min-utility 30", []),
    ],
)
def test_the_worked_example(mine_text, options, lines):
    assert mine_text(EXAMPLE, options) == lines


def test_a_top_too_large_to_hold_is_the_same_top(mine_text, monkeypatch):
    tops = [f"--top {top}" for top in (1, 2, 4, 5, 6, 11, 40_000_000)]
    held = [mine_text(EXAMPLE, top.replace("40000000", "100")) for top in tops]
    monkeypatch.setattr("mining.algorithms.utility.search.MOST_HELD", 0)
    monkeypatch.setattr("mining.algorithms.utility.search.Best", None)
    assert [mine_text(EXAMPLE, top) for top in tops] == held
    with pytest.raises(UserError, match="limit of 4 patterns"):
        mine_text(EXAMPLE, "--top 4 --max-patterns 4")


def test_shards_add_up_to_the_whole(mine_text):
    parts = [mine_text(EXAMPLE, f"--min-utility 16 --shard {part}/3") for part in (1, 2, 3)]
    assert FOUND not in parts
    assert sorted(line for part in parts for line in part) == FOUND


def test_items_are_written_in_numeric_order_however_the_file_was_saved(mine_text):
    text = "\ufeff@ITEM=9=x\r\n\r\n2147483647\t10 9 : 6 : 1 2 3 \r\n:0:"
    assert mine_text(text, "--top 1") == ["x 10 2147483647 #UTIL: 6"]


def test_an_empty_file_has_no_patterns(mine_text):
    assert mine_text("", "--top 3") == []


@pytest.mark.parametrize("block_bytes", [8, 1 << 18])
@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("1 2 3", "expected"),
        ("1 2:3", "expected"),
        ("1 2::1 2", "expected"),
        ("1 2:3:1 2:4", "expected"),
        ("1::3:1 2", "expected"),
        ("1 2:3:3", "differ in number"),
        ("1 2:4:1 2", "not the sum of the item utilities, which is 3"),
        ("1 2:1:2 -1", "-1 is negative"),
        ("2 1 2:3:1 1 1", "item 2 is repeated"),
        ("2147483648:1:1", "2147483648 is not an item"),
        ("-1:1:1", "-1 is not an item"),
        ("1:1.5:1.5", "not a whole number"),
        (f"1:{2**63 - 50}:{2**63 - 50}", "64 bits"),
        (f"1:{2**63}:{2**63}", "64 bits"),
    ],
)
def test_a_malformed_line_is_named_and_nothing_is_written(
    mine_text, tmp_path, monkeypatch, line, problem, block_bytes
):
    monkeypatch.setattr(reading, "BLOCK_BYTES", block_bytes)
    with pytest.raises(UserError, match=rf"in\.txt, line 6: .*{problem}"):
        mine_text(f"{EXAMPLE}\n{line}\n{EXAMPLE}", "--min-utility 1")
    assert [path.name for path in tmp_path.iterdir()] == ["in.txt"]


@pytest.mark.parametrize(
    "options",
    ["--min-utility 0", "--top 0", "--top 1 --min-utility 1", "--top 1 --max-size 0", "--top 1 --shard 1/2"],
)
def test_a_bad_option_is_named(mine_text, options):
    assert options.split()[-2] in mine_text(EXAMPLE, options).splitlines()[-1]


@pytest.mark.parametrize(("stop", "status"), [("terminate", 1), ("kill", -9)])
def test_a_stopped_search_leaves_no_file(tmp_path, stop, status):
    (file := tmp_path / "in.txt").write_text(f"{' '.join(map(str, range(40)))}:40:{'1 ' * 40}\n")
    options = ["--min-utility", "1", "--threads", "1", "-o", tmp_path / "out"]
    with subprocess.Popen([sys.executable, "-m", "config", "mine", "utility", file, *options]) as search:
        while search.poll() is None and psutil.Process(search.pid).io_counters().write_chars < 20 << 20:
            time.sleep(0.01)
        getattr(search, stop)()
    assert search.returncode == status
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.slow
def test_a_second_process_runs_from_the_cache_and_without_django(tmp_path):
    (tmp_path / "in.txt").write_text(EXAMPLE)
    script = """
import sys
from config.commands.mine import mine
for options in (["--top", "4"], ["--min-utility", "16", "--strategy", "hui-miner"]):
    mine(["utility", sys.argv[1], *options, "-o", "/dev/stdout"], standalone_mode=False)
assert "django" not in sys.modules
"""
    for _ in range(2):
        run = subprocess.run(
            [sys.executable, "-c", script, tmp_path / "in.txt"], capture_output=True, text=True, check=True
        )
        assert sorted(run.stdout.splitlines()) == sorted(FOUND * 2)


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("findings", "--min-utility 12000", 46_298),
        ("chess", "--min-utility 500000", 24_979),
        ("chess", "--min-utility 350000", 1_520_768),
        ("mushroom", "--min-utility 100000", 1_045_780),
        ("mushroom", "--min-utility 40000", 13_327_479),
        ("foodmart", "--min-utility 1000", 219_012),
        ("foodmart", "--min-utility 1000 --strategy hui-miner", 219_012),
        ("findings", "--min-utility 12000 --strategy hui-miner", 46_298),
    ],
)
def test_public_files_give_the_known_counts(public_data, name, options, count):
    file = public_data / "mining" / f"{name}.utility.txt"
    result = CliRunner().invoke(mine, ["utility", str(file), *options.split(), "-o", "/dev/null"])
    assert result.stderr.startswith(f"Wrote {count:,} patterns")
