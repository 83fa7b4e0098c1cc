"""Latent classes: EM against a plain twin, published figures, planted classes and the command."""

import json
import math

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.planted_classes import planted
from config.commands.mine import mine
from core.errors import UserError
from mining.algorithms.classes import fitting
from mining.algorithms.classes.fitting import choose_classes, fit_classes
from mining.algorithms.classes.model import BLANK, LEAST_VARIANCE, Model, Rows
from mining.algorithms.classes.stability import in_held_out_half, under_resampling
from mining.algorithms.control import Control


def plain_step(rows, shares, chances, means, variances):
    """One EM step of one start, a row and a class at a time. Gives the log-likelihood before it, too."""
    memberships, likelihood = [], 0
    for cells, numbers in zip(rows.cells, rows.numbers, strict=True):
        logs = []
        for k, share in enumerate(shares):
            log = math.log(share) + sum(math.log(chances[cell, k]) for cell in cells if cell != BLANK)
            for x, mean, variance in zip(numbers, means[:, k], variances[:, k], strict=True):
                if not math.isnan(x):
                    log -= (x - mean) ** 2 / (2 * variance) + math.log(2 * math.pi * variance) / 2
            logs.append(log)
        likelihood += np.logaddexp.reduce(logs)
        memberships.append(np.exp(logs - np.logaddexp.reduce(logs)))
    memberships, chances, first = np.array(memberships), [], 0
    for cells, levels in zip(rows.cells.T, rows.levels, strict=True):
        answered = memberships[cells != BLANK].sum(0)
        chances += [memberships[cells == first + level].sum(0) / answered for level in range(levels)]
        first += levels
    means, variances = means.copy(), variances.copy()
    for column, k in np.ndindex(means.shape):
        known = ~np.isnan(rows.numbers[:, column])
        x, weights = rows.numbers[known, column], memberships[known, k]
        means[column, k] = np.average(x, weights=weights)
        variances[column, k] = max(np.average((x - means[column, k]) ** 2, weights=weights), LEAST_VARIANCE)
    return (
        likelihood,
        memberships,
        (memberships.mean(0), np.reshape(chances, (-1, len(shares))), means, variances),
    )


@pytest.mark.parametrize(("categories", "numbers"), [(3, 0), (0, 2), (5, 3), (16, 1), (40, 0), (900, 0)])
def test_a_step_of_every_start_equals_the_plain_twin(categories, numbers):
    random = np.random.default_rng(categories)
    levels, classes = random.integers(2, 5, categories).tolist(), int(random.integers(1, 5))
    codes = np.where(
        random.random((40, categories)) < 0.2, BLANK, random.integers(0, 12, (40, categories)) % levels
    )
    values = np.where(random.random((40, numbers)) < 0.2, np.nan, random.normal(50, 9, (40, numbers)))
    rows = Rows.of(codes, levels, values)
    model = Model.at_random(rows, classes, 3, random)
    sums, likelihoods = model.sums(rows.distinct())
    stepped = Model.from_sums(rows, sums, classes)
    for start in range(3):
        likelihood, memberships, expected = plain_step(rows, *(part[..., start] for part in model))
        assert likelihoods[start] == pytest.approx(likelihood)
        assert model.starts([start]).memberships(rows) == pytest.approx(memberships, abs=1e-9)
        for ours, theirs in zip(stepped, expected, strict=True):
            assert ours[..., start] == pytest.approx(theirs, abs=1e-7)


def test_planted_classes_are_found_stable_and_return():
    rows, truth = planted(np.random.default_rng(1), 1500, classes=3)
    fit, _ = choose_classes(rows, starts=10)
    found = fit.model.memberships(rows).argmax(1)
    assert fit.classes == 3
    assert sum(np.bincount(truth[found == k]).max() for k in range(3)) > 0.9 * len(rows)
    assert min(under_resampling(rows, fit, 0, Control())) > 0.85
    assert min(in_held_out_half(rows, fit, 0, Control())) > 0.8


def test_rows_with_no_structure_are_one_class_and_forced_classes_are_unstable():
    rows, _ = planted(np.random.default_rng(2), 600, classes=1)
    assert choose_classes(rows, starts=10)[0].classes == 1
    assert min(under_resampling(rows, fit_classes(rows, 3, 10), 0, Control())) < 0.5


def test_a_large_input_ends_on_all_its_rows_whatever_the_threads(monkeypatch):
    rows, _ = planted(np.random.default_rng(3), 9000, classes=2)
    whole = fit_classes(rows, 2, 3)
    monkeypatch.setattr(fitting, "MOST_SEARCHED", 500)
    one, two = (fit_classes(rows, 2, 3, control=Control(threads)).log_likelihood for threads in (1, 2))
    assert one == two == pytest.approx(whole.log_likelihood, abs=1e-3)


def test_a_fit_that_does_not_settle_gives_a_reason(monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_FINE_STEPS", 5)
    with pytest.raises(UserError, match="did not settle"):
        fit_classes(planted(np.random.default_rng(2), 600, classes=1)[0], 4, 2)


def mined(file, tmp_path, *options):
    arguments = ["classes", file, *options, "-o", tmp_path / "out.json"]
    assert CliRunner().invoke(mine, map(str, arguments), catch_exceptions=False).exit_code == 0
    return json.loads((tmp_path / "out.json").read_text())


def test_the_published_figures_are_reproduced(public_data, tmp_path):
    carcinoma = public_data / "classes/carcinoma.csv"
    two, chosen = mined(carcinoma, tmp_path, "--classes", 2), mined(carcinoma, tmp_path)
    assert [two["log_likelihood"], *two["shares"]] == pytest.approx([-317.2568, 0.5012, 0.4988], abs=1e-4)
    assert [chosen["log_likelihood"], *chosen["shares"]] == pytest.approx(
        [-293.7050, 0.4447, 0.3736, 0.1817], abs=1e-4
    )
    assert chosen["bic"] == pytest.approx(2 * 293.7050 + 23 * math.log(118), abs=1e-3)
    assert (
        mined(public_data / "classes/election.csv", tmp_path, "--classes", 3)["log_likelihood"] >= -21311.56
    )


CLEAN = "smoker,ldl\n" + "".join(f"yes,{5 + n % 5 / 10}\nno,{2 + n % 7 / 10}\n" for n in range(20)) + ",2.1\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Ward 7, spring\n\n" + CLEAN.replace(",", ";").replace(".", ",").upper() + ";\n",
        "Ward 7\t\n" + CLEAN.replace(",", "\t").replace("yes", " Yes.", 3).replace("\n\t", "\nNA\t"),
    ],
)
def test_numbers_are_gaussian_however_the_file_was_saved(text, tmp_path):
    (file := tmp_path / "in.csv").write_text(text)
    found = mined(file, tmp_path, "--number", "LDL", "--rows")
    assert found["shares"] == pytest.approx([21 / 41, 20 / 41])
    assert found["numbers"]["ldl"]["mean"] == pytest.approx([47.8 / 21, 5.2], abs=0.01)
    assert found["categories"] == {"smoker": {"no": [1, 0], "yes": [0, 1]}}
    assert found["memberships"][:2] == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        ("a,b\n1,1\n1,2\n", [], "'a' is the same in every row"),
        ("a,b\n" + "".join(f"{n},{n % 2}\n" for n in range(60)), [], "Add --number 'a'"),
        ("a,b\n1,1\nhigh,2\n", ["--number", "a"], "line 3: 'high' in 'a' is not a number"),
        ('a,b\n"1,200",1\n900,2\n', ["--number", "a"], "decimals or thousands"),
        ("a,b\n1,1\n2,2\n", ["--classes", 2], "2 rows cannot settle"),
        ("a,b\nx,1\ny,2\nTotal,3\n", [], "line 4: this is a total"),
        ("a,b\n", [], "'a' is empty"),
    ],
)
def test_a_file_that_cannot_give_classes_gets_its_reason(text, options, reason, tmp_path):
    (file := tmp_path / "in.csv").write_text(text)
    with pytest.raises(UserError, match=reason):
        mined(file, tmp_path, *options)
