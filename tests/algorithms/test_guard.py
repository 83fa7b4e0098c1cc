"""`mine` stops before it fills a disk or the machine, and leaves an earlier result as it was."""

import shutil
from itertools import count

import pytest
from click.testing import CliRunner

from config.commands.mine import mine
from core import memory
from core.errors import UserError


@pytest.fixture
def refusal(tmp_path):
    """Of a search that would write 2**40 itemsets."""

    def refusal(*options):
        (file := tmp_path / "in.txt").write_text(" ".join(map(str, range(40))))
        (output := tmp_path / "out.txt").write_text("earlier")
        arguments = ["itemsets", file, "--min-support", 1, "--max-patterns", 2**50, "-o", output, *options]
        with pytest.raises(UserError) as refused:
            CliRunner().invoke(mine, list(map(str, arguments)), catch_exceptions=False)
        assert (output.read_text(), len(list(tmp_path.iterdir()))) == ("earlier", 2)
        return str(refused.value)

    return refusal


def test_a_search_leaves_half_of_a_nearly_full_disk(refusal, monkeypatch):
    usage, free = shutil.disk_usage("."), count(400 << 20, -110 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=next(free)))
    assert "had only 180 MB left. Raise the threshold" in refusal()


def test_a_search_stops_at_its_memory_limit(refusal):
    assert "limit of 5 MB of memory. Raise the threshold" in refusal("--max-memory", 5)


def test_a_search_stops_before_its_container_runs_out(refusal, monkeypatch, tmp_path_factory):
    monkeypatch.setattr(memory, "_CONTAINER", container := tmp_path_factory.mktemp("cgroup"))
    monkeypatch.setattr(memory, "MOST_KEPT_FREE", memory.MB)
    (container / "memory.max").write_text("max\n")
    (container / "memory.stat").write_text(f"anon {2**30 - 100}\nfile 5\nshmem 0\n")
    assert not memory.is_running_out()
    (container / "memory.max").write_text(f"{2**30}\n")
    assert "the machine had little memory left" in refusal()
