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
    assert cases["score"].nunique() == 4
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


def percent(key, *rows):
    return published_scores()[key].calculate(pd.DataFrame(rows)).tolist()


def test_prevent_reproduces_its_published_patient():
    patient = {"age": 50, "total_cholesterol": 200, "hdl": 45, "sbp": 160, "egfr": 90}
    patient |= {"bp_treated": 1, "diabetes": 1, "smoker": 0, "statin": 0}
    both = [patient | {"sex": sex} for sex in ("female", "male")]
    assert percent("prevent_cvd", *both) == pytest.approx([14.68, 16.32], abs=0.005)
    assert percent("prevent_ascvd", *both) == pytest.approx([9.20, 10.19], abs=0.005)


def test_prevent_bends_at_a_pressure_of_110_and_a_filtration_of_60():
    # Every centred factor is 0 but these: (100 - 110) / 20, (110 - 130) / 20, (60 - 45) / 15, (90 - 60) / 15.
    woman = {"sex": "female", "age": 55, "hdl": 1.3 / 0.02586, "total_cholesterol": 4.8 / 0.02586}
    woman |= {"sbp": 100, "egfr": 45, "bp_treated": 0, "diabetes": 0, "smoker": 0, "statin": 1}
    log_odds = -3.307728 + 0.5 * 0.2394003 - 0.3600781 + 0.6045917 + 2 * 0.0433769 - 0.1477655
    assert percent("prevent_cvd", woman) == pytest.approx([100 / (1 + np.exp(-log_odds))])


@pytest.mark.parametrize(
    ("key", "age", "total", "hdl", "region", "man", "woman"),
    [
        ("score2", 50, 6.3, 1.4, "low", 6.3, 4.3),
        ("score2", 50, 6.3, 1.4, "moderate", 8.1, 5.2),
        ("score2", 50, 6.3, 1.4, None, 8.1, 5.2),
        ("score2", 50, 6.3, 1.4, "high", 8.8, 7.1),
        ("score2", 50, 6.3, 1.4, "very_high", 15.1, 14.1),
        ("score2_op", 75, 5.5, 1.3, "low", 18.6, 15.2),
    ],
)
def test_score2_reproduces_its_published_smokers(key, age, total, hdl, region, man, woman):
    smoker = {"age": age, "total_cholesterol": total / 0.02586, "hdl": hdl / 0.02586, "sbp": 140}
    smoker |= {"smoker": 1, "diabetes": 0, "region": region}
    both = [smoker | {"sex": sex} for sex in ("male", "female")]
    assert percent(key, *both) == pytest.approx([man, woman], abs=0.05)


def test_grace_and_timi_reproduce_the_worked_examples():
    usual = {"cardiac_arrest": 0, "marker_raised": 1}
    stemi = {"age": 76, "heart_rate": 105, "sbp": 95, "creatinine": 1.5, "killip_class": 2, "st_deviation": 1}
    stemi |= usual | {"diagnosis": "stemi", "anterior_or_lbbb": 1, "diabetes": 1}
    nstemi = {"age": 66, "heart_rate": 80, "sbp": 145, "creatinine": 1, "killip_class": 1, "st_deviation": 0}
    nstemi |= usual | {"diagnosis": "nstemi", "aspirin": 1}
    assert percent("grace", stemi, nstemi) == pytest.approx([20.66, 1.00], abs=0.005)
    assert percent("timi_stemi", stemi, nstemi) == pytest.approx([35.9, np.nan], nan_ok=True)
    assert percent("timi_nstemi", stemi, nstemi) == pytest.approx([np.nan, 13.2], nan_ok=True)
    points = {
        key: published_scores()[key].points(pd.DataFrame([stemi, nstemi])).tolist()
        for key in ("grace", "timi_stemi", "timi_nstemi")
    }
    assert (points["grace"], points["timi_stemi"][0], points["timi_nstemi"][1]) == ([215, 112], 12, 3)
