"""The baseline table: its figures, its units, and what it keeps back outside a hospital."""

import numpy as np
import pytest

from core.errors import UserError
from mining.analyses.baseline.columns import YES_NO, Column
from mining.analyses.baseline.table import describe
from mining.analyses.export import as_json
from tests.analyses.results import analyse
from tests.analyses.rules.studies import register

ARMS = {"a": "A", "b": "B"}


def rows_of(column, sizes, fewest=1, **options):
    groups = Column("arm", "Arm", np.repeat([0.0, 1.0], sizes), ARMS)
    return describe([column], groups, fewest, **options).table("").rows


def answers(levels, *counts):
    """For each group, the patients at each level and then the blanks."""
    values = np.concatenate([np.repeat([*range(len(levels)), np.nan], each) for each in counts])
    return Column("x", "X", values, levels), [sum(each) for each in counts]


def test_a_percentage_is_of_those_in_whom_it_was_recorded():
    assert rows_of(*answers(YES_NO, [80, 20, 50], [50, 50, 0])) == [
        ["X, n (%)", "70 (35.0%)", "20 (20.0%)", "50 (50.0%)", "50 (20.0%)", "0.66"]
    ]


def test_a_skewed_number_gets_its_median_unless_the_mean_is_asked_for():
    column = Column("x", "X", np.array([1, 2, 3, 4, 100, 2, 4, 6, np.nan]), unit="ng/L")
    assert rows_of(column, [5, 4])[0][:4] == [
        *("X (ng/L), median (quartiles)", "3.5 (2.0 to 4.5)", "3.0 (2.0 to 4.0)", "4.0 (3.0 to 5.0)")
    ]
    assert rows_of(column, [5, 4], numbers="mean")[0][3:] == ["4.0 (2.0)", "1 (11.1%)", "0.58"]


def test_outside_a_hospital_no_small_count_can_be_had_from_a_complement_a_total_or_a_percentage():
    def shown(*counts, levels=YES_NO):
        return [row[1:] for row in rows_of(*answers(levels, *counts), fewest=11)]

    assert shown([119, 23, 0], [50, 50, 0])[0][:3] == ["75 (31.2%)", "25 (17.9%)", "50 (50.0%)"]
    for few in ([97, 3, 0], [3, 97, 0]):
        assert shown(few, [50, 50, 0]) == [["hidden", "hidden", "50 (50.0%)", "0", "hidden"]]
    assert shown([57, 40, 3], [50, 50, 0])[0][:4] == ["90", "40", "50 (50.0%)", "hidden"]
    three = shown([60, 30, 4, 0], [40, 40, 20, 0], levels={"p": "P", "q": "Q", "r": "R"})
    assert [row[:2] for row in three] == [["100 (51.3%)", "60 (63.2%)"], ["hidden"] * 2, ["hidden"] * 2]


def test_outside_a_hospital_a_number_needs_eleven_patients_and_its_quartiles_eleven_each():
    values = np.exp(np.arange(80) / 10)
    assert rows_of(Column("x", "X", values), [40, 40], 11, numbers="median")[0][0] == "X, mean (SD)"
    values[10:40] = np.nan
    everybody, few, *_, difference = rows_of(Column("x", "X", values), [40, 40], 11)[0][1:]
    assert [everybody, few, difference] == ["hidden"] * 3


def test_the_table_reads_the_index_visit_in_the_hospitals_units(cast):
    cast.hospital.usual_units = {"total_cholesterol": "mmol/L"}
    cast.hospital.save()
    first = {"age": 60, "total_cholesterol": "5 mmol/L", "diabetes": "no", "hs_troponin_t": "<6 ng/L"}
    later = {"total_cholesterol": "9 mmol/L", "diabetes": "yes"}
    register(
        cast.hospital,
        (2, {0: first, 400: later}),
        (1, {0: first | {"total_cholesterol": "8 mmol/L", "diabetes": "yes"}}),
        (1, {0: {"age": 50}}),
    )
    document = as_json(analyse(cast.doctor, cast.hospital, "baseline", by="Diabetes", numbers="mean"))
    table = document["blocks"][1]
    assert table["columns"][1:4] == ["All (n = 3)", "Diabetes: no (n = 2)", "Diabetes: yes (n = 1)"]
    assert [row[:4] for row in table["rows"][1:2]] == [
        ["Total cholesterol (mmol/L), mean (SD)", "6.00 (1.73)", "5.00 (0.00)", "8.00"]
    ]
    assert document["rows"][2]["groups"][0] == {"mean": 3, "sd": 0}
    assert '"<5" counts as 2.5' in table["note"]
    assert document["summary"]["left_out"] == {"had no record of diabetes": 1}
    for settings, reason in [({"by": "ldl"}, "two groups"), ({"by": "shoe size"}, "no variable")]:
        with pytest.raises(UserError, match=reason):
            analyse(cast.doctor, cast.hospital, "baseline", **settings)
