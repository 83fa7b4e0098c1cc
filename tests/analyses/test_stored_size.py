"""A stored result is limited by its bytes as well as by its number of patterns."""

from mining.analyses.blocks import MOST_PATTERNS_KEPT, room_for


def test_long_patterns_leave_room_for_fewer():
    assert room_for([{"items": ["a"]}] * 30_000) == MOST_PATTERNS_KEPT
    assert room_for([{"items": ["a" * 4_000_000]}] * 14) == 12
