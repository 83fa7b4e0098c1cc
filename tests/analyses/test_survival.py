"""Survival: Framingham's figures, reasons in place of numbers, and what may leave a hospital."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from config.commands.analyse.subcommands import SUBCOMMANDS
from core.charts import Chart
from core.errors import UserError
from core.small_counts import is_small
from core.statistics.estimate import HIDDEN
from core.statistics.survival import EVENT
from mining.analyses.baseline.columns import YES_NO, Column
from mining.analyses.export import as_json
from mining.analyses.survival.course import Course
from mining.analyses.survival.effects import check_of, effects_of, who_is_in
from mining.analyses.survival.groups import compare
from mining.analyses.survival.model import fit
from mining.models import Analysis
from patients.catalogue.current import current_catalogue
from patients.exchange.importing import import_here
from patients.exchange.mapping import profiles
from tests.analyses.results import analyse
from tests.fixtures.records import add_patients, entries
from tests.warehouse.stays import stay

ADJUSTED = ["age", "sbp", "smoking", "diabetes"]


def charts_of(document):
    return {each["title"]: Chart.from_json(each) for each in document["blocks"] if each["type"] == "chart"}


def test_framingham_by_command_page_and_api(cast, public_data, client_of, run_jobs):
    file = public_data / "framingham" / "frmgham2.csv"
    import_here(cast.hospital, [file], profiles()["framingham"])
    options = ["--event", "death", "--by", "sex", *(word for key in ADJUSTED for word in ("--adjust", key))]
    printed = CliRunner().invoke(
        SUBCOMMANDS["survival"], [*options, "--hospital", cast.hospital.name, "--json"]
    )
    document = json.loads(printed.stdout)
    assert document["log_rank"] == {
        "statistic": pytest.approx(108.19, abs=0.005),
        "p": pytest.approx(2.4e-25, rel=0.05, abs=0),
    }
    effects = {each.pop("term"): each for each in document["effects"]}
    assert effects["sex:male"] == pytest.approx({"ratio": 1.9114, "low": 1.7211, "high": 2.1226}, abs=5e-5)
    ratios = {
        "age": 1.0868,
        "sex:male": 1.9114,
        "sbp": 1.0153,
        "smoking:current": 1.4762,
        "diabetes:yes": 2.3696,
    }
    assert {term: each["ratio"] for term, each in effects.items()} == pytest.approx(ratios, abs=5e-5)
    charts = charts_of(document)
    women, men = charts["Survival, by sex, at set times"].rows
    assert (women[1] + men[1], women[2] + men[2]) == (4434, 1550)
    alive = [row[column].value for row in (women, men) for column in (-3, -1)]
    assert alive == pytest.approx([92.37, 78.31, 87.71, 66.72], abs=0.005)
    people = pd.read_csv(file).sort_values("TIME").drop_duplicates("RANDID")
    at_risk = [(day <= people[people.SEX == 1].TIMEDTH).sum() for day in (0, 1826, 3652, 5479, 7305)]
    assert charts["Survival, by sex"].plot.counts[1].values == at_risk

    client = client_of(cast.doctor)
    client.post("/analyses/new/survival/", {"is_form": 1, "event": "death", "by": "sex", "adjust": ADJUSTED})
    run_jobs()
    again = Analysis.objects.latest("pk")
    assert client.get(f"/api/v1/analyses/{again.pk}/").json()["blocks"] == document["blocks"]
    assert again.pk != document["id"]
    page = client.get(again.get_absolute_url()).text
    for words in ("78.3% of women were alive, against 66.7% of men", "91% higher in men", "Efron"):
        assert words in page

    age = as_json(analyse(cast.doctor, cast.hospital, "baseline", by="death", variables=["age"]))["rows"][0]
    assert [each["mean"] for each in age["groups"][1:]] == pytest.approx(
        list(people.groupby("DEATH").AGE.mean())
    )


def test_admissions_a_landmark_a_competing_death_and_an_event_without_a_day(cast):
    catalogue, records = current_catalogue(), {}
    for n in range(96):
        values = {"pci": "yes" if n % 2 else "no", "killip_class": 1 + n // 2 % 2, "heart_attack": "stemi"}
        values["major_bleeding"] = "yes" if n % (3 + n % 2) == 0 else "no"
        # In turn: dead before the landmark, another heart attack, dead later, and neither.
        fate, day = n // 24, f"2020-06-{1 + n % 24:02}"
        end = "2020-01-20" if fate == 0 else day if fate == 2 else "2021-06-01"
        fields = {
            "death_date" if fate in (0, 2) else "last_known_alive": end,
            "followed_for_heart_attack": end,
        }
        visits = {day: {"heart_attack": "nstemi"}} if fate == 1 else {}
        records[str(n)] = entries(visits, catalogue, **fields) + stay("2020-01-01", (), catalogue, **values)
    add_patients(cast.hospital, records)

    def study(**settings):
        return as_json(
            analyse(cast.doctor, cast.hospital, "survival", index_event="first_attack", **settings)
        )

    with pytest.raises(UserError, match="Set a landmark"):
        study(by="pci")
    with pytest.raises(UserError, match=r"Too few events .* 0 among 96 patients"):
        study(horizon_years=0.01)
    found = study(event="any_heart_attack", by="pci", adjust=["killip_class"], landmark_days=30)
    assert [each["term"] for each in found["effects"]] == ["pci:yes", "killip_class:2"]
    (table,) = (chart for title, chart in charts_of(found).items() if title.endswith("at set times"))
    # One less the Kaplan-Meier estimate would be over 40%.
    assert [(*row[1:4], round(row[-1].value, 2)) for row in table.rows] == [(36, 12, 12, 33.33)] * 2
    assert "death as a competing risk" in found["methods"]

    found = study(event="major_bleeding", by="killip_class")
    assert (found["log_rank"], found["summary"]["model"]["kind"]) == (None, "logistic")
    assert (found["summary"]["model"]["patients"], found["summary"]["model"]["events"]) == (96, 16)
    found = study(model="logistic", horizon_years=0.25, by="killip_class")
    assert (found["summary"]["model"]["events"], found["effects"][0]["ratio"]) == (24, pytest.approx(1))


def course_of(days, ends):
    return Course("death", "the index", np.arange(len(ends)), ends.astype(int), {}, days, is_death=True)


RANDOM = np.random.default_rng(0)
DAYS, DIED, AGE = RANDOM.integers(1, 20, 300), np.arange(300) < 40, RANDOM.normal(60, 10, 300)


def fitted(*values, levels=None, days=DAYS, died=DIED, fewest=1):
    others = [
        Column(f"x{n}", f"Other {n}", each.astype(float), levels or {}, normal=["no"])
        for n, each in enumerate(values)
    ]
    return fit(course_of(days, died), [Column("age", "Age", AGE), *others], fewest, lambda: None)


@pytest.mark.parametrize(
    ("model", "reason", "terms"),
    [
        (lambda: fitted(np.full(300, 0.1)), "Other 0 is the same in all", ["age"]),
        (lambda: fitted(np.full(300, np.nan)), "Other 0 is not recorded", ["age"]),
        (lambda: fitted(RANDOM.random(300), 2 * AGE + 1), "age and other 1 say the same thing", []),
        (
            lambda: fitted(np.arange(300) > 250, levels=YES_NO),
            "none of those patients (n = 49) had",
            ["age"],
        ),
        (lambda: fitted(np.arange(300) % 20 == 0, levels=YES_NO), "stand behind Other 0: yes", ["age"]),
        (lambda: fitted(DIED + RANDOM.random(300), days=None), "did not converge, because other 0", []),
        (lambda: fitted(*RANDOM.random((8, 300))), "too few events for 9 terms", []),
        (
            lambda: fitted(np.where(np.arange(300) > 35, AGE, np.nan)),
            "36 of the patients, most often in other 0",
            [],
        ),
    ],
)
def test_what_cannot_be_estimated_gets_a_reason_and_no_number(model, reason, terms):
    found = model()
    assert reason in " ".join(found.reasons)
    assert [each.term.key for each in effects_of(found)] == terms


def test_blanks_are_counted_and_few_of_them_or_a_ratio_of_few_events_stay_inside():
    values = np.where(np.arange(300) < 297, np.arange(300) % 5 == 0, np.nan)
    inside, outside = (fitted(values, levels=YES_NO, fewest=fewest) for fewest in (1, 11))
    assert (
        who_is_in(inside, 1)
        == "The model has 297 patients and 40 events. Blanks left out 3 more (other 0 3)."
    )
    assert not any(map(str.isdigit, who_is_in(outside, 11)))
    assert [len(effects_of(each)) for each in (inside, outside)] == [2, 1]


def test_one_patient_who_was_followed_for_long_does_not_stretch_the_curves():
    days = np.r_[np.linspace(10, 2000, 299).astype(int), 7000]
    everybody = Column("", "", np.zeros(300), {"all": "All patients"})
    graph, table = compare(course_of(days, np.arange(300) % 3 == 2), everybody, 1, False).blocks
    assert graph.plot.series[0].x[-1] == round(days[-10] / 365.25, 3)
    assert table.columns[-1] == "Alive at 5 years, %" and "fewer than 10 patients" in graph.note


def test_the_words_on_a_model_agree_with_its_table():
    killip = {"1": "I, no heart failure", "4": "IV, shock"}
    age, shock = effects_of(fitted(np.arange(300) % 2, levels=killip))
    assert shock.label == "Other 0: IV vs I"

    def check(drift):
        return check_of(
            [each._replace(term=replace(each.term, drift=z)) for each, z in ((age, 0), (shock, drift))]
        )

    assert "no sign" in check(1.9) and "hints at a change" in check(2) and "not proportional" in check(2.3)
    lost_early = replace(course_of(None, DIED), weights=1.2 * (np.arange(300) < 250))
    model = fit(lost_early, [Column("age", "Age", AGE)], 1, lambda: None)
    assert "250 patients and 40 events. They stand in for 50 whose" in who_is_in(model, 1)


@pytest.mark.parametrize("seed", range(6))
def test_no_step_of_a_curve_that_leaves_a_hospital_tells_of_a_few_patients(seed):
    random = np.random.default_rng(seed)
    members = random.choice(3, 600, p=[0.6, 0.28, 0.12])
    days, ends = np.ceil(random.exponential(40, 600)).clip(max=100), random.random(600) < 0.6
    groups = Column("arm", "Arm", members.astype(float), {"a": "A", "b": "B", "c": "C"})
    _, graph_and_table, _ = compare(course_of(days, ends), groups, 11, has_early_marks=True)
    graph, table = (Chart.from_json(each.stored(11)) for each in graph_and_table)
    for n, (curve, counts) in enumerate(zip(graph.plot.drawn, graph.plot.counts, strict=True)):
        own, died = days[members == n], ends[members == n] == EVENT
        assert set(counts.x) <= set(curve.x)
        assert len(curve.x) > 2
        totals = [((died & (own <= day)).sum(), (own < day).sum()) for day in [*curve.x, np.inf]]
        assert not any(
            is_small(each) for one, other in combinations(np.array(totals), 2) for each in other - one
        )
        assert not any(count % 5 for count in [*counts.values, *table.rows[n][1:3]])
        patients = np.array([each.value for each in curve.values]) / 100 * table.rows[n][1]
        assert patients == pytest.approx(5 * np.round(patients / 5), abs=1e-3)


def test_a_group_of_few_events_takes_a_second_with_it_and_the_test_too():
    members, ends = np.repeat([0.0, 1.0], 100), np.isin(np.arange(200), [*range(40), 150, 151])
    groups = Column("arm", "Arm", members, {"a": "A", "b": "B"})
    reading, (table,), test = compare(course_of(np.arange(200) % 50 + 1, ends), groups, 11, False)
    assert [row[2] for row in table.stored(11)["rows"]] == [HIDDEN] * 2
    assert test is None
    assert "%" not in reading
