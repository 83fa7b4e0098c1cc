from datetime import date

import pytest

from core.typed_dates import read_date


@pytest.mark.parametrize(
    "typed",
    [
        *("2022-04-23", "2022/4/23", "20220423", "2022 Apr 23", "23.04.2022", "23/4/2022", "4/23/2022"),
        *("23 Apr 2022", "23apr2022", "23-APR-2022", "23rd of April 2022", "April 23, 2022", " 23 4 2022 "),
    ],
)
def test_a_date_is_read_as_people_type_it(typed):
    assert read_date(typed) == date(2022, 4, 23)


def test_a_day_that_equals_its_month_needs_no_guess():
    assert read_date("4/4/2022") == date(2022, 4, 4)


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("03/04/2022", "could be 3 Apr 2022 or 4 Mar 2022"),
        ("3.4.2022", "could be 3 Apr 2022 or 4 Mar 2022"),
        ("30 February 2022", "no such day as 30 February 2022"),
        ("31/11/2022", "no such day"),
        ("2022-13-01", "no such day"),
        ("0000-01-01", "no such day"),
        ("23 Apr 22", "four digits"),
        *((typed, "Write the date") for typed in ("Apr 2022", "3 Ju 2022", "soon", "-3 4 2022", "1" * 5000)),
    ],
)
def test_what_is_no_single_day_is_refused_with_its_reason(typed, reason):
    with pytest.raises(ValueError, match=reason):
        read_date(typed)
