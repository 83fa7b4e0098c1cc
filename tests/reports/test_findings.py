"""A page names a difference only where the figures support one."""

from types import SimpleNamespace

import numpy as np
import pytest
from statsmodels.genmod.families import Poisson
from statsmodels.genmod.generalized_linear_model import GLM

from core.statistics.regression import yearly_rate_ratio
from reports.audit import findings as audit
from reports.audit.deaths import Deaths
from reports.audit.engine import Counts
from reports.audit.indicators import INDICATORS
from reports.tallies.tally import Cell, Cells
from reports.topics import findings


def figures(cells, is_release=False):
    return SimpleNamespace(cells=lambda tally: Cells(cells), is_release=is_release)


def attacks(men, women, is_release=False):
    counts = {"male": men, "female": women}
    cells = {(sex,): Cell(patients=200, attacks_known=200, heart_attacks=n) for sex, n in counts.items()}
    return findings.attacks_by_sex(figures(cells, is_release))


def test_a_difference_is_named_in_its_direction_and_not_from_few_hidden_or_rounded_counts():
    assert attacks(60, 40).claim == "Men had a heart attack more often than women."
    assert attacks(60, 40).evidence.startswith(
        "30% of 200 against 20% of 200: a ratio of 1.50 (1.06 to 2.13)"
    )
    assert "less often" in attacks(40, 60).claim
    assert "do not clearly differ" in attacks(50, 40).claim
    assert "do not clearly differ" in attacks(60, 40, is_release=True).claim
    assert "more often" in attacks(80, 40, is_release=True).claim
    assert attacks(8, 1) is attacks(None, 40) is None


@pytest.mark.parametrize(("ratio", "least", "most"), [(1, 0.02, 0.08), (1.6, 0.9, 1)])
def test_age_alone_makes_no_difference_between_the_sexes(ratio, least, most):
    """The women are much older, so their crude death rate is always the higher."""
    random, rates = np.random.default_rng(0), {50: 0.005, 80: 0.08}
    years = {("male", 50): 8000, ("male", 80): 1500, ("female", 50): 2000, ("female", 80): 4000}

    def is_named():
        cells = {}
        for (sex, band), time in years.items():
            deaths = random.poisson(time * rates[band] * (ratio if sex == "male" else 1))
            cells[sex, band] = Cell(patients=100, person_years=time, timed_deaths=deaths)
        return "do not clearly" not in findings.deaths_by_sex(figures(cells)).claim

    assert least <= np.mean([is_named() for _ in range(400)]) <= most


def test_the_yearly_trend_is_that_of_a_poisson_regression():
    random = np.random.default_rng(1)
    bands, years = (each.ravel() for each in np.meshgrid([50, 60, 70], np.arange(2015, 2025)))
    exposure = random.uniform(50, 900, len(bands))
    deaths = random.poisson(exposure * bands / 3000 * 0.95 ** (years - 2015))
    design = np.column_stack([years - 2020, bands[:, None] == [50, 60, 70]])
    fit = GLM(deaths, design, Poisson(), exposure=exposure).fit()
    found = yearly_rate_ratio(list(zip(bands, years, deaths, exposure, strict=True)))
    assert list(found) == pytest.approx(np.exp([fit.params[0], *fit.conf_int()[0]]), rel=1e-5)


def test_the_audit_calls_a_gap_clear_only_beyond_its_interval():
    indicator = INDICATORS["door_to_wire_60"]
    said = {met: audit.of_indicator(indicator, Counts(met, 40 - met))[0].claim for met in (20, 28, 31, 39)}
    assert said == {
        20: "Care is clearly below the target of 75%.",
        28: "Care is below the target of 75%, but that may be chance.",
        31: "Care reaches the target of 75%.",
        39: "Care is clearly above the target of 75%.",
    }
    assert "for 1 of 2" in audit.of_care([(indicator, Counts(20, 20)), (indicator, Counts(28, 12))]).claim
    deaths = [audit.of_deaths("Deaths", Deaths(300, died, 10.0))[0].claim for died in (2, 14, 20)]
    assert deaths == [
        "Deaths are fewer than expected.",
        "Deaths do not clearly differ from those expected.",
        "Deaths are more than expected.",
    ]
