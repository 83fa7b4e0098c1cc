import pytest

from benchmarks.utility import lines_cut_short


@pytest.mark.parametrize(
    ("theirs", "cut"),
    [
        ("2 1 #UTIL: 16\n2 1 #UTIL: 19", 1),
        ("2 1 #UTIL: 16\n1 #UTIL: 19", 0),
        ("2 1 #UTIL: 16\n2 1 #UTIL: 18", 0),
        ("2 1 #UTIL: 19", 0),
    ],
)
def test_a_peer_is_forgiven_one_lost_item_of_a_line_and_nothing_else(tmp_path, theirs, cut):
    (tmp_path / "ours").write_text("1 2 #UTIL: 16\n1 2 3 #UTIL: 19\n")
    (tmp_path / "theirs").write_text(theirs)
    assert lines_cut_short(tmp_path / "ours", tmp_path / "theirs") == cut
