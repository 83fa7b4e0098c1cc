import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special
from statsmodels.stats.rates import confint_poisson

from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from mining.prediction.services import train_here
from patients.exchange.importing import import_here
from patients.exchange.mapping import profiles
from patients.models import Patient
from patients.records.delete import delete_patient, restore_patient
from reports.audit import deaths
from reports.audit.comparison import compare_deaths
from reports.audit.deaths import Deaths
from reports.audit.engine import open_audit
from reports.audit.funnel import WITHIN

EACH = 100


@pytest.fixture
def gusto(public_data):
    return pd.read_csv(public_data / "gusto/gusto-regions-1-10.csv")


def test_observed_over_expected_equals_statsmodels_on_the_site_groups(cast, client_of, gusto, tmp_path):
    sample, ids = gusto.groupby("site_group").sample(EACH, random_state=1), {}
    for group, rows in sample.groupby("site_group"):
        hospital = Hospital.objects.create(name=f"Group {group}")
        rows.to_csv(tmp_path / "group.csv", index=False)
        import_here(hospital, [tmp_path / "group.csv"], profiles()["gusto"])
        ids[group] = hospital.pk
    outcome = {"event": "dead_at_30_days", "index": "first_attack", "horizon_years": 0}
    model = train_here(Gate(cast.site_admin), None, outcome, activate=True)
    with open_audit(Gate.operator().scope(None, Use.CHARTS)) as audit:
        active, rows = deaths.rows_at_30_days(audit)
        ours = deaths.deaths_by(audit, "hospital", rows)
        risks = dict(audit.snapshot.rows(f"SELECT patient, risk FROM {rows}"))
    assert (active, len(ours)) == (model, 30)

    def all_deaths():
        with open_audit(Gate.operator().scope(None, Use.CHARTS)) as audit:
            return Deaths.total(
                deaths.deaths_by(audit, "hospital", deaths.rows_at_30_days(audit)[1]).values()
            )

    leaving, before = next(patient for patient, risk in risks.items() if risk), all_deaths()
    delete_patient(Gate.operator(), leaving)
    assert all_deaths().expected == pytest.approx(before.expected - risks[leaving])
    restore_patient(Gate.operator(), leaving)
    assert all_deaths() == before

    numbers = dict(Patient.objects.values_list("record_number", "pk"))
    sample = sample.assign(risk=sample.id.map(numbers).map(risks), died=sample.dead_30_days == "yes")
    scored = sample.dropna(subset="risk")
    assert len(scored) > 0.99 * len(sample)
    assert scored.risk.sum() == pytest.approx(scored.died.sum(), rel=0.1)
    assert scored.risk[scored.died].mean() > 2 * scored.risk[~scored.died].mean()
    groups = pd.get_dummies(scored.site_group, dtype=float)
    fit = sm.GLM(scored.died.astype(float), groups, sm.families.Poisson(), exposure=scored.risk).fit()
    for group, own in scored.groupby("site_group"):
        interval = confint_poisson(own.died.sum(), own.risk.sum(), method="exact-c")
        theirs = [np.exp(fit.params[group]), *np.nan_to_num(interval)]
        assert list(ours[ids[group]].ratio) == pytest.approx(theirs, abs=1e-5)

    page = client_of(cast.site_admin).get("/care/deaths/?hospital=all")
    assert len(page.context["sections"][1]["charts"][0].rows) == 30


def test_with_deaths_drawn_from_one_model_one_site_group_in_twenty_is_outside_the_limits(gusto):
    known = gusto.dropna(subset=["age", "pulse", "sysbp", "killip"])
    inputs = sm.add_constant(known[["age", "pulse", "sysbp"]].assign(failure=(known.killip != "I") * 1.0))
    fit = sm.Logit((known.dead_30_days == "yes") * 1.0, inputs).fit(disp=False)
    risk, site = special.expit(fit.fittedvalues.to_numpy()), pd.factorize(known.site_group)[0]
    random, outside = np.random.default_rng(1), []
    for _ in range(200):
        died = random.random(len(risk)) < risk
        sums = (np.bincount(site, each).tolist() for each in (None, died, risk, risk**2))
        each = {n: Deaths(*numbers) for n, numbers in enumerate(zip(*sums, strict=True))}
        comparison = compare_deaths(Deaths.total(each.values()), each)
        outside += [comparison.position(n) != WITHIN for n in each]
    assert 0.035 < np.mean(outside) < 0.06
