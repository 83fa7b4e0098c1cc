import numpy as np
import pandas as pd
import pytest

from mining.algorithms.published_scores import published_scores
from patients.records.derived import egfr

EXAMPLE = {"sex": "male", "race": "white", "age": 55, "total_cholesterol": 213, "hdl": 50, "sbp": 120}
EXAMPLE |= {"bp_treated": 0, "smoker": 0, "diabetes": 0}


def test_every_reference_case_is_reproduced(public_data):
    cases = pd.read_csv(public_data.parent / "reference" / "risk_score_cases.csv")
    equations = {key: score.calculate for key, score in published_scores().items()}
    equations["ckd_epi_2021"] = lambda rows: list(map(egfr, rows["creatinine"], rows["sex"], rows["age"]))
    assert set(cases["score"]) == set(equations)
    for key, rows in cases.groupby("score"):
        assert (abs(rows["expected"] - equations[key](rows)) <= rows["tolerance"]).all()


def test_the_guidelines_example_and_other_ethnicities_use_the_white_equation():
    rows = pd.DataFrame([EXAMPLE, EXAMPLE | {"race": "other"}])
    assert published_scores()["pce_2013"].calculate(rows).round(1).tolist() == [5.4, 5.4]


@pytest.mark.parametrize(
    ("change", "obstacles"),
    [
        ({"age": 40}, []),
        ({"age": 79}, []),
        ({"age": 80}, [("out_of_range", "age")]),
        ({"sbp": 89.9}, [("out_of_range", "sbp")]),
        ({"sex": "other"}, [("out_of_range", "sex")]),
        ({"smoker": None}, [("missing", "smoker")]),
        ({"heart_attack": 1}, [("excluded", "heart_attack")]),
    ],
)
def test_outside_its_bounds_a_score_gives_the_reason_and_no_number(change, obstacles):
    score, rows = published_scores()["pce_2013"], pd.DataFrame([EXAMPLE | change])
    assert [obstacle for obstacle, applies in score.obstacles(rows).items() if applies[0]] == obstacles
    assert np.isnan(score.calculate(rows)[0]) == bool(obstacles)
