"""Times as a clinician types them."""

import pytest

from patients.forms.admission.times import AFTER, BEFORE, NEAR, Neighbour, read_typed_time
from patients.records.errors import InvalidValue
from patients.records.times import read_instant
from tests.records.ward import ARRIVED


@pytest.mark.parametrize(
    ("typed", "side", "meant"),
    [
        ("0135", AFTER, "21 Nov 2025, 01:35"),
        ("135", AFTER, "21 Nov 2025, 01:35"),
        ("23.10", AFTER, "20 Nov 2025, 23:10"),
        ("2330", BEFORE, "19 Nov 2025, 23:30"),
        ("0002", NEAR, "21 Nov 2025, 00:02"),
        ("2250", NEAR, "20 Nov 2025, 22:50"),
        ("about 9:00", BEFORE, "about 20 Nov 2025, 09:00"),
        ("2 Jan 1400", AFTER, "2 Jan 2026, 14:00"),
        ("24 November 2025, 14:00", AFTER, "24 Nov 2025, 14:00"),
        ("24/11/2025 1400", AFTER, "24 Nov 2025, 14:00"),
        ("24.11.2025", AFTER, "24 Nov 2025"),
        ("+4 1400", AFTER, "24 Nov 2025, 14:00"),
        ("24 Nov", AFTER, "24 Nov 2025"),
        ("2025-11-21T01:35+01:00", AFTER, "21 Nov 2025, 00:35"),
        ("?", AFTER, "None"),
    ],
)
def test_a_typed_time_takes_its_day_from_the_arrival(typed, side, meant):
    arrived = read_instant(ARRIVED, "UTC")
    assert str(read_typed_time(typed, "UTC", Neighbour(arrived, side), arrived.day)) == meant


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("25:99", "no such time"),
        ("after supper", "is not a time"),
        ("31 Nov 1400", "no such day"),
        ("03/04/2025 1400", "could be 3 Apr 2025 or 4 Mar 2025"),
        ("20 Nov 2015", "could be a year or a time"),
        ("1400", "Give the day too"),
    ],
)
def test_a_time_that_cannot_be_read_one_way_is_refused(typed, reason):
    with pytest.raises(InvalidValue, match=reason):
        read_typed_time(typed, "UTC", None)
