import subprocess
import sys
from itertools import product

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from config.cli import cardiomine
from core.errors import Cancelled, UserError
from mining.algorithms.control import Control, Shard
from mining.algorithms.subtrees import workspace
from mining.algorithms.subtrees.files import read_zaki
from mining.algorithms.subtrees.forest import Forest
from mining.algorithms.subtrees.matching import Matching
from mining.algorithms.subtrees.miner import mine_subtrees
from tests.algorithms import subtree_twin as twin

EXAMPLE = "1 1 5 1 2 -1 3 -1\n2 2 7 1 4 3 -1 2 -1 -1\n3 3 7 1 2 -1 2 -1 3 -1\n"
EMBEDDED = {"1": 3, "1 2": 3, "1 2 -1 3": 2, "1 3": 3, "2": 3, "3": 3}


@st.composite
def forests(draw):
    labels = st.sampled_from(draw(st.sampled_from([[7], [10, 2], [0, 9, 10, 2**31 - 1]])))
    trees, unique = [], draw(st.integers(0, 3)) == 1
    for _ in range(draw(st.integers(1, 4))):
        tree = [(0, draw(labels))]
        for _ in range(draw(st.sampled_from([6, 7, 5, 3, 0]))):
            tree.append((draw(st.integers(1, tree[-1][0] + 1)), draw(labels)))
        order = draw(st.permutations(range(4))) + list(range(4, 8))
        trees.append([(depth, order[node]) for node, (depth, _) in enumerate(tree)] if unique else tree)
    return trees


def text_of(nodes):
    words, level = [], -1
    for node in nodes:
        words += ["-1"] * (level + 1 - node.level)
        words.append(str(node.label) if node.distance is None else f"{node.label}:{node.distance}")
        level = node.level
    return " ".join(words)


def lines_of(subtrees):
    return sorted((text_of(nodes), support) for nodes, support in subtrees)


def mine_file(tmp_path, content, *options):
    (source := tmp_path / "trees.txt").write_text(content)
    arguments = ["mine", "trees", str(source), "-o", str(tmp_path / "out"), *options]
    result = CliRunner().invoke(cardiomine, arguments, catch_exceptions=False, standalone_mode=False)
    assert result.exit_code == 0
    return dict(line.split(" #SUP: ") for line in (tmp_path / "out").read_text().splitlines())


@pytest.mark.parametrize(
    ("unordered", "max_embedding", "distance", "support"),
    list(product([False, True], [None, 1, 2], [False, True], ["transaction", "occurrence", "hybrid"])),
)
@settings(max_examples=12)
@given(
    forests(),
    forests(),
    st.integers(1, 4),
    st.sampled_from([None, 5, 3, 1]),
    st.sampled_from([2, 1, 3]),
    st.integers(1, 3),
)
def test_subtrees_equal_the_twin(
    unordered, max_embedding, distance, support, trees, others, min_support, max_size, per_tree, threads
):
    options = {
        "unordered": unordered,
        "max_embedding": max_embedding,
        "distance": distance,
        "support": support,
    }
    options |= {"min_occurrences": per_tree} if support == "hybrid" else {}
    control = Control(threads)
    found = mine_subtrees(
        Forest.of(trees), min_support, Matching(**options), max_size=max_size, control=control
    )
    for closed, ours in ((False, found), (True, found.take(found.closed_mask()))):
        assert lines_of(ours) == sorted(
            twin.frequent_subtrees(trees, min_support, closed, max_size=max_size, **options).items()
        )

    others = others[:1] + trees[1:]
    elsewhere, some = twin.frequent_subtrees(others, 1, **options), found.take(found.sizes % 2 == 1)
    assert some.supports_in(Forest.of(others), control).tolist() == [
        elsewhere.get(text_of(nodes), 0) for nodes, _ in some
    ]


@pytest.mark.parametrize("unordered", [False, True])
@given(forests(), st.integers(1, 3), st.integers(1, 2))
def test_closed_subtrees_found_directly_equal_the_twin(unordered, trees, min_support, threads):
    found = mine_subtrees(
        Forest.of(trees), min_support, Matching(unordered, 1), closed=True, control=Control(threads)
    )
    expected = twin.frequent_subtrees(trees, min_support, True, unordered=unordered, max_embedding=1)
    assert lines_of(found) == sorted(expected.items())


@pytest.mark.parametrize("unordered", [False, True])
def test_what_documents_share_is_found_whole_without_listing_its_parts(unordered):
    schema = [(0, 0)] + [(1 + label % 3, label + 1) for label in range(150)]
    forest = Forest.of([schema, [*schema, (1, 999)]])
    ((nodes, support),) = mine_subtrees(
        forest, 2, Matching(unordered, 1), closed=True, control=Control(limit=500)
    )
    assert ([node[:2] for node in nodes], support) == (schema, 2)


@given(forests())
@settings(max_examples=15)
def test_shards_share_out_the_subtrees(trees):
    forest = Forest.of(trees)
    parts = [
        mine_subtrees(forest, 1, control=Control(1 + number, shard=Shard(number, 3))) for number in range(3)
    ]
    assert sorted(line for part in parts for line in lines_of(part)) == lines_of(mine_subtrees(forest, 1))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--min-support 2", EMBEDDED),
        ("--min-support 66% --induced", EMBEDDED | {"1 2": 2, "1 3": 2}),
        ("--min-support 2 --unordered", EMBEDDED | {"1 2 -1 3": 3}),
        (
            "--min-support 2 --distance",
            {"1:0": 3, "1:0 2:1": 2, "1:0 2:1 -1 3:1": 2, "1:0 3:1": 2, "2:0": 3, "3:0": 3},
        ),
        ("--min-support 4 --support occurrence", {"1 2": 4, "2": 4}),
        ("--min-support 1 --support hybrid --min-occurrences 2", {"1 2": 1, "1 2 -1 3": 1, "2": 1}),
        ("--min-support 2 --unordered --closed", {"1 2 -1 3": 3}),
        ("--min-support 4", {}),
    ],
)
def test_worked_examples(tmp_path, options, expected):
    assert mine_file(tmp_path, EXAMPLE, *options.split()) == {
        key: str(value) for key, value in expected.items()
    }


def test_the_canonical_form_puts_a_step_up_after_every_label(tmp_path):
    assert "1 2 3 -1 -1 2" in mine_file(tmp_path, "1 1 5 1 2 -1 2 3", "--min-support=1", "--unordered")


def test_a_second_file_gives_a_second_support(tmp_path):
    (other := tmp_path / "other.txt").write_text("1 1 3 1 9 3\n")
    found = mine_file(tmp_path, EXAMPLE, "--min-support=3", f"--test-on={other}")
    assert (found["1 3"], found["1 2"]) == ("3 #TEST: 1", "3 #TEST: 0")


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("1 1", "id id length"),
        ("1 1 4 1 2 -1", "given as 4, but 3"),
        ("1 1 3 1 -1 2", "above the root"),
        ("1 1 1 -1", "above the root"),
        ("1 1 2 1 -2", "-2 is not an item"),
        ("1 1 1002" + " 1" * 1002, "1,000 levels"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, line, problem):
    with pytest.raises(UserError, match=rf"trees\.txt, line 5: .*{problem}"):
        mine_file(tmp_path, f"{EXAMPLE}\n{line}\n", "--min-support=1")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("content", ["", "# nothing\n", "1 1 0\n"])
@pytest.mark.parametrize("options", ["--unordered --closed", "--support occurrence"])
def test_no_trees_give_no_subtrees(tmp_path, content, options):
    assert mine_file(tmp_path, content, "--min-support=50%", *options.split()) == {}


def test_occurrences_per_tree_need_hybrid_support():
    with pytest.raises(UserError, match="--min-occurrences"):
        Matching(min_occurrences=1)


@pytest.mark.parametrize("unordered", [False, True])
def test_many_identical_siblings_do_not_multiply_the_work(unordered):
    wide = [(0, 1)] + [(1, 2)] * 300
    assert len(mine_subtrees(Forest.of([wide, wide]), 2, Matching(unordered))) == 302


def test_a_count_beyond_64_bits_is_refused():
    with pytest.raises(UserError, match="64 bits"):
        mine_subtrees(Forest.of([[(0, 1)] + [(1, 2)] * 80]), 1, Matching(support="occurrence"))


def test_too_many_occurrences_end_with_advice(monkeypatch):
    monkeypatch.setattr(workspace, "SPARE_CANDIDATES", 1000)
    with pytest.raises(UserError, match="smaller largest size"):
        mine_subtrees(Forest.of([[(0, 1)] + [(1, 2)] * 30]), 1, Matching(True, support="occurrence"))


def test_a_search_that_would_never_end_can_be_cancelled():
    answers = iter([False, False, True])
    control = Control(limit=2**62, stop=lambda: next(answers))
    forest = Forest.of([[(0, 0)] + [(1, label // 2) for label in range(120)]])
    with pytest.raises(Cancelled):
        mine_subtrees(forest, 2**40, Matching(support="occurrence"), control=control)


def test_web_logs_give_the_published_count_from_the_cache_too(public_data, tmp_path):
    logs = public_data / "mining" / "cslogs.trees.txt"
    assert len(mine_subtrees(read_zaki(logs), 12, Matching(max_embedding=1))) == 139_771
    command = ["-m", "config", "mine", "trees", logs, "--min-support=12", "--induced", "-o", tmp_path / "out"]
    subprocess.run([sys.executable, *command], check=True)
    assert len(set((tmp_path / "out").read_text().splitlines())) == 139_771
