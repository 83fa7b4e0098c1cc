import pytest

from mining.analyses import parts
from tests.analyses.results import analyse
from tests.analyses.rules.studies import register

WELL = {"sbp": "120 mmHg", "heart_attack": "no"}
ILL = {"sbp": "170 mmHg", "diabetes": "yes", "chest_pain": "yes"}


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("sequences", {"search_all": True}),
        ("star", {"search_all": True, "group": "none"}),
        ("episodes", {}),
        ("trees", {}),
    ],
)
def test_a_cohort_read_in_parts_gives_the_same_result(cast, monkeypatch, kind, settings):
    register(
        cast.hospital,
        (10, {0: WELL, 100: ILL, 200: {"heart_attack": "stemi"}}),
        (12, {None: {"alcohol": "no"}}),  # A whole part of these has no day and no test.
        (6, {0: ILL, 50: ILL, 90: {"heart_attack": "nstemi"}}),
        (11, {0: WELL, 900: WELL}),
    )
    whole = analyse(cast.doctor, cast.hospital, kind, **settings)
    monkeypatch.setattr(parts, "PATIENTS_AT_ONCE", 11)
    in_parts = analyse(cast.doctor, cast.hospital, kind, **settings)
    assert whole.patterns and in_parts.pk != whole.pk
    assert (in_parts.patterns, in_parts.summary) == (whole.patterns, whole.summary)
