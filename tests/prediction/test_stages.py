"""Each stage's risks: who is at it, what its model learns from, and what its page, list and handout say."""

import csv
import io
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from hospitals.gate import Gate
from jobs.models import Job
from mining.algorithms.bayes import NaiveBayes
from mining.models import CalibrationCheck, RiskModel, WorkList
from mining.prediction.assessment import assess
from mining.prediction.features import STAGED_PATIENTS, IndexVisits
from mining.prediction.scoring import risks_or_reasons
from mining.prediction.services import read_work_list, refresh_arrival_lists, score_here, train_here
from mining.prediction.stages import RISKS
from mining.prediction.wording import title_of
from patients.catalogue.current import current_catalogue
from patients.records.record import Record
from patients.records.times import Instant, time_entry
from patients.warehouse.cohorts import Cohort
from patients.warehouse.labels import label
from patients.warehouse.outcomes import Outcome
from patients.warehouse.snapshot import snapshot_of
from tests.fixtures.records import add_patients, entries, when

from .registry import add_model, add_smoker

ARRIVAL = {"heart_attack": "stemi", "heart_rate": "105", "sbp": "95 mmHg", "creatinine": "1.5 mg/dL"}
ARRIVAL |= {"killip_class": "2", "cardiac_arrest": "no", "st_deviation": "yes", "marker_raised": "yes"}
ARRIVAL |= {"diabetes": "yes", "mi_site": "anterior", "smoking": "current"}
CLINIC = {"total_cholesterol": "200 mg/dL", "hdl": "45 mg/dL", "sbp": "160 mmHg", "smoking": "never"}
CLINIC |= {"egfr": "90", "diabetes": "yes", "bp_medicine": "yes", "ethnicity": "white"}


def days_ago(days):
    return (date.today() - timedelta(days)).isoformat()


def life(visits, left=None, **fields):
    """A record's entries. `left` is the day of discharge from the first visit."""
    made = entries(visits, **{"record_number": "1", "sex": "male", "birth_date": "1950-01-01"} | fields)
    if left:
        came = when(next(iter(visits)))
        times = {"arrived_at": came.day, "discharged_at": when(left).day}
        made += [time_entry(key, Instant(day), came) for key, day in times.items()]
    return made


def snapshot_with(*lives):
    records = [Record(pk).after(made) for pk, made in enumerate(lives, 1)]
    return snapshot_of(records, 1, current_catalogue())


def model_of(risk, **fields):
    return add_model(title=RISKS[risk].title, outcome_data=RISKS[risk].outcome.to_json(), **fields)


def panel(client, patient):
    return client.get(f"/patients/{patient.pk}/risk/", headers={"HX-Request": "true"}).text


def test_a_patient_is_at_one_stage_and_only_its_models_answer(db):
    home = {"2020-06-01": ARRIVAL | {"discharge_status": "home"}}
    lives = [
        ("before", life({"2020-06-01": CLINIC})),
        ("arrival", life({"2020-06-01": ARRIVAL})),
        ("arrival", life(home | {"2024-03-01": ARRIVAL}, "2020-06-05")),
        ("arrival", life({None: ARRIVAL | {"age": "70"}}, birth_date=None)),
        ("discharged", life(home, "2020-06-05")),
        ("discharged", life(home, "2020-06-05", last_known_alive="2021-06-05")),
        ("discharged", life({"2020-06-01": ARRIVAL, "2020-09-01": {}})),
        ("long_term", life(home, "2020-06-05", last_known_alive="2021-06-06")),
        ("long_term", life({"2020-06-01": CLINIC | {"previous_mi": "yes"}})),
        ("long_term", life({None: {"heart_attack": "yes"}, "2020-06-01": CLINIC})),
    ]
    transferred = life({"2020-06-01": ARRIVAL | {"discharge_status": "transferred"}})
    with snapshot_with(*(made for _, made in lives), transferred) as snapshot:
        stages = snapshot.frame(f"FROM ({STAGED_PATIENTS}) ORDER BY patient")["stage"].tolist()
        assert stages[:-1] == [stage for stage, _ in lives]
        for key, risk in RISKS.items():
            found = risks_or_reasons(model_of(key), snapshot)
            assert found["risk"].notna().tolist() == [*(stage == risk.stage for stage, _ in lives), False]
            assert (found["risk"].isna() == (found["reason"] != "")).all()
        of_every_attack = add_model(
            outcome_data=Outcome("death", "attack", 0.082).to_json(),
            cohort_data=Cohort(index_event="every_attack").to_json(),
        )
        found = risks_or_reasons(of_every_attack, snapshot)
        assert found["risk"].notna().tolist() == [stage == "arrival" for stage in stages]
        looking_back = risks_or_reasons(model_of("death_in_hospital"), snapshot, as_of_now=False)
    assert looking_back["risk"].notna().tolist() == [False, *[True] * 7, False, False, True]


def test_each_outcome_counts_from_its_moment_and_reads_nothing_later(db):
    stay = ARRIVAL | {"lvef": "30 %", "major_bleeding": "yes", "discharge_status": "home"}
    stay, later = {"2020-06-01": stay}, {"2020-08-01": {"lvef": "55 %"}}
    lives = [
        life({"2020-06-01": ARRIVAL | {"discharge_status": "died"}}, "2020-06-04"),
        life(stay | later, "2020-06-05", death_date="2021-06-05"),
        life(stay | {"2020-12-01": ARRIVAL}, "2020-06-05", last_known_alive="2030-01-01"),
        life(stay | later, "2020-06-05", death_date="2021-06-06"),
        life(stay | later, "2020-06-05", last_known_alive="2030-01-01"),
    ]

    def learnt(risk):
        labels = label(snapshot, RISKS[risk].outcome)
        events = dict(zip(labels.rows["patient"], labels.rows["event"], strict=True))
        return events, IndexVisits(snapshot, labels.rows, labels.outcome.event).features

    with snapshot_with(*lives) as snapshot:
        events, inputs = learnt("death_in_hospital")
        assert events == {1: True, 2: False, 3: False, 4: False, 5: False}
        assert not {"lvef", "major_bleeding", "discharge_status"} & set(inputs)

        events, inputs = learnt("after_discharge")
        assert events == {2: True, 3: True, 4: False, 5: False}
        assert inputs[["lvef", "killip_class", "major_bleeding"]].drop_duplicates().values.tolist() == [
            [30, "2", "yes"]
        ]
        assert not {"previous_mi", "discharge_status"} & set(inputs)

        events, inputs = learnt("long_term")
        assert events == {3: False, 4: True, 5: False}
        assert (inputs["lvef"].tolist(), inputs["age"].tolist()) == ([30, 55, 55], [71, 71, 71])


def test_on_arrival_the_page_has_both_deaths_beside_grace_and_timi_and_nothing_else(cast, client_of):
    for risk in RISKS:
        model_of(risk)
    visits = {"2019-01-01": CLINIC | {"weight": "80 kg"}, "2020-06-01": ARRIVAL}
    patient, client = (
        add_smoker(cast.hospital, visits=visits, birth_date="1944-01-01"),
        client_of(cast.doctor),
    )
    page = panel(client, patient)
    for shown in ("On arrival", "Death in hospital", "within 30 days of", "20.7%", "215 points", "35.9%"):
        assert shown in page
    for other in ("No estimate", "No score", "10 years", "discharge", "Framingham", "NSTEMI"):
        assert other not in page
    answer = client.get(f"/api/v1/risks/{patient.pk}/").json()
    timi = next(score for score in answer["scores"] if score["key"] == "timi_stemi")
    assert (answer["stage"], timi["points"]) == ("arrival", 12)
    assert timi["assumed"] == ["hypertension", "angina", "over 4 hours to treatment"]

    without = {key: value for key, value in ARRIVAL.items() if key != "sbp"}
    unmeasured = add_smoker(cast.hospital, "2", visits | {"2020-06-01": without})
    assert "Needs: systolic pressure measured on arrival" in panel(client, unmeasured)
    unanswered = {key: value for key, value in ARRIVAL.items() if key != "st_deviation"}
    stemi = add_smoker(cast.hospital, "3", {"2020-06-01": unanswered}, birth_date="1944-01-01")
    assert "215 points" in panel(client, stemi)


def test_an_admission_without_a_heart_attack_gets_grace_and_no_other_stages_risk(cast, client_of):
    models = [model_of(risk) for risk in RISKS]
    client, gate = client_of(cast.doctor), Gate(cast.doctor)
    state = {"heart_rate": 105, "sbp": "95 mmHg", "creatinine": "1.5 mg/dL", "killip_class": "2"}
    state |= {"cardiac_arrest": "no", "st_deviation": "yes", "marker_raised": "yes"}
    earlier = {"before": CLINIC, "long_term": ARRIVAL | {"discharge_status": "home"}}

    def send(method, address, values, **more):
        typed = {key: str(text).partition(" ") for key, text in values.items()}
        cells = [{"variable": key, "value": value, "unit": unit} for key, (value, _, unit) in typed.items()]
        answer = method(address, {"values": cells, **more}, "application/json")
        assert answer.status_code in (200, 201), answer.text
        return answer.json()

    def scores():
        return {one.key: one.risk for one in assess(gate, patient.pk).stage_scores if one.risk}

    for stage, visit in earlier.items():
        patient = add_smoker(cast.hospital, stage, {"2015-01-01": visit}, birth_date="1944-01-01")
        stays = f"/api/v1/patients/{patient.pk}/admissions/"
        stay = send(client.post, stays, state, times={"arrived_at": "2020-06-01 08:00"})["id"]
        later = {"variable": "sbp", "value": 150, "unit": "mmHg", "at": "2020-06-01 15:00"}
        assert client.patch(f"{stays}{stay}/", {"values": [later]}, "application/json").status_code == 200
        page = panel(client, patient)
        for shown in ("On arrival", "20.7%", "215 points", "No heart attack is diagnosed"):
            assert shown in page
        for other in ("10 years", "5 years", "Handout"):
            assert other not in page
        assert list(scores()) == ["grace"]
        assert [score_here(gate, cast.hospital.pk, model.pk).scored for model in models[1:]] == [0] * 4

        send(client.patch, f"{stays}{stay}/", {"unstable_angina": "yes"})
        assert list(scores()) == ["grace", "timi_nstemi"]
        send(client.patch, f"{stays}{stay}/", {"discharge_status": "home"})
        found = assess(gate, patient.pk)
        assert (found.stage, [one.stage for one in found.answers]) == (stage, [stage])


def test_drift_is_marked_beside_the_risk_at_the_hospital_where_it_was_found(cast, client_of):
    model, patient, client = add_model(), add_smoker(cast.hospital), client_of(cast.doctor)

    def marks_after(verdict, month, hospital=cast.hospital):
        place = {"model": model, "hospital": hospital, "verified_only": False}
        CalibrationCheck.objects.create(**place, month=date(2024, month, 1), verdict=verdict, figures={})
        estimate = client.get(f"/api/v1/risks/{patient.pk}/").json()["estimates"][0]
        pages = [panel(client, patient), client.get("/work-list/").text]
        return [estimate["drift"], *("Its risks are too low" in page for page in pages)]

    assert marks_after("too_low", 1, None) == [None, False, False]
    assert marks_after("too_low", 2) == ["too_low", True, True]
    assert marks_after("steady", 3) == [None, False, False]


@pytest.mark.parametrize("place", [("The Netherlands", "UTC"), ("Nederland", "Europe/Amsterdam")])
def test_before_an_attack_the_scores_reproduce_their_patient_and_say_what_they_assumed(
    cast, client_of, place
):
    cast.hospital.country, cast.hospital.time_zone = place
    cast.hospital.save()
    woman = {"sex": "female", "birth_date": "1970-01-01"}
    patient = add_smoker(cast.hospital, visits={"2020-06-01": CLINIC | {"stroke": "no"}}, **woman)
    scores = {score.key: score for score in assess(Gate(cast.doctor), patient.pk).stage_scores}
    assert scores["prevent_cvd"].risk == pytest.approx(0.1468, abs=5e-5)
    assert {"statin", "heart failure"} <= set(scores["prevent_cvd"].assumed) - {"stroke"}
    assert "stroke" not in scores["prevent_cvd"].assumed
    assert (scores["score2"].note, "score2_op" in scores) == ("Not for patients with: diabetes.", False)
    assert "the scores assume that the patient has none of these: statin" in panel(
        client_of(cast.doctor), patient
    )

    smoker = CLINIC | {"diabetes": "no", "smoking": "current", "sbp": "140 mmHg", "ldl": "4.9 mmol/L"}
    smoker |= {"total_cholesterol": "6.3 mmol/L", "hdl": "1.4 mmol/L"}
    patient = add_smoker(cast.hospital, "2", {"2020-06-01": smoker}, **woman)
    scores = {score.key: score for score in assess(Gate(cast.doctor), patient.pk).scores}
    assert (round(scores["score2"].risk, 3), scores["score2"].note) == (
        0.043,
        "For Europe's low-risk region.",
    )
    assert "LDL from 4.9 mmol/L" in scores["pce_2013"].note


@pytest.mark.parametrize(
    ("medicines", "percent"),
    [
        ({"bp_medicine": "no"}, 32.7),
        ({"bp_medicine": "no", "ace_inhibitor_arb": "yes"}, 42.3),
        ({"ace_inhibitor_arb": "yes"}, 42.3),
        ({"beta_blocker": "yes"}, 42.3),
    ],
)
def test_any_blood_pressure_medicine_counts(cast, medicines, percent):
    visit = {"total_cholesterol": "200 mg/dL", "hdl": "45 mg/dL", "sbp": "150 mmHg", "smoking": "never"}
    visit |= {"diabetes": "yes", "hypertension": "yes"} | medicines
    patient = add_smoker(cast.hospital, visits={"2018-06-01": visit})
    scores = {score.key: score.risk for score in assess(Gate(cast.doctor), patient.pk).scores}
    assert round(100 * scores["framingham_cvd_2008_lipid"], 1) == percent


def test_there_is_no_estimate_or_rank_without_age_sex_or_a_finding(db):
    visit = {"2020-06-01": {"sbp": "150 mmHg"}}
    no_age = [entry for entry in life(visit) if entry.variable != "birth_date"]
    model = add_model()
    model.scorecard.anywhere.weights[[term.name for term in model.scorecard.terms].index("sex")] = 0.5
    with snapshot_with(no_age, life(visit, sex="unknown"), life({"2020-06-01": {}}), life({})) as snapshot:
        assert risks_or_reasons(model, snapshot)["reason"].tolist() == [
            "The patient's age is not recorded.",
            "The patient's sex is not recorded.",
            "None of the model's findings is recorded.",
            "No visit or result is recorded yet.",
        ]


def test_the_most_specific_model_that_fits_answers_and_titles_differ(cast):
    cohorts = [Cohort(sex="female", age_min=75), Cohort(sex="female"), Cohort()]
    titles = [title_of(Outcome(), cohort, current_catalogue()) for cohort in cohorts]
    old_women, women, everybody = (add_model(cohort_data=cohort.to_json()) for cohort in cohorts)
    assert titles[1:] == ["A first heart attack within 10 years (women)", RISKS["first_attack"].title]
    assert RiskModel.objects.in_use_at(cast.hospital)[:3] == [everybody, women, old_women]
    for number, (sex, born, model) in enumerate(
        [("male", "1940", everybody), ("female", "1960", women), ("female", "1940", old_women)]
    ):
        patient = add_smoker(cast.hospital, str(number), sex=sex, birth_date=f"{born}-01-01")
        assert [one.model for one in assess(Gate(cast.doctor), patient.pk).answers] == [model]


def test_a_treatment_is_no_harm_and_a_wide_disagreement_is_explained(cast, client_of):
    random = np.random.default_rng(0)
    is_treated, crp = random.random(2000) < 0.3, random.uniform(0, 10, 2000)
    rows = pd.DataFrame({"crp": crp, "bp_medicine": pd.Categorical(np.where(is_treated, "yes", "no"))})
    events = random.random(2000) < 1 / (1 + np.exp(4 - 1.5 * is_treated - 0.4 * crp))
    add_model(scorecard_data=NaiveBayes().fit(rows, events).scorecard_.to_json())
    patient = add_smoker(cast.hospital, visits={"2020-06-01": CLINIC | {"crp": "9.5 mg/L"}})
    gate, page = Gate(cast.doctor), panel(client_of(cast.doctor), patient)
    (found,) = assess(gate, patient.pk).answers
    assert [(one.key, one.points > 0) for one in found.contributions] == [("crp", True), ("illness", True)]
    assert round(100 * found.baseline, 1) + sum(one.points for one in found.contributions) == pytest.approx(
        round(100 * found.now.risk, 1)
    )
    assert "medicine" not in page
    assert "Why they differ" in page
    assert "findings that the score does not (CRP: 9.5 mg/L" in page
    assert [entry.reasons for entry in read_work_list(gate, score_here(gate, cast.hospital.pk))] == [
        ["CRP: 9.5 mg/L"]
    ]


def test_a_work_list_sets_old_data_apart_and_downloads(cast, client_of):
    add_model()
    ill, well = {"sbp": "190 mmHg", "smoking": "current"}, {"sbp": "120 mmHg", "smoking": "never"}
    add_smoker(cast.hospital, "old", {"2009-06-01": ill, days_ago(9): {}}, family_name="Telephoned")
    add_smoker(cast.hospital, "new", {days_ago(100): well}, family_name="=Seen()")
    client, found = client_of(cast.doctor), score_here(Gate(cast.doctor), cast.hospital.pk)
    current, stale = (client.get("/work-list/", {"records": which}).text for which in ("current", "stale"))
    assert ("=Seen()" in current, "3 months ago" in current, "Telephoned" in current) == (True, True, False)
    assert ("=Seen()" in stale, "1 Jun 2009" in stale) == (False, True)

    files = [client.get(f"/{at}/{found.pk}/download/").content for at in ("work-list", "api/v1/work-lists")]
    first, second = csv.DictReader(io.StringIO(files[0].decode("utf-8-sig")))
    assert files[0] == files[1]
    assert (first["rank"], first["family_name"], first["data_from"]) == ("1", "'=Seen()", days_ago(100))
    assert (second["is_stale"], second["data_from"]) == ("yes", "2009-06-01")
    assert float(second["risk"]) > float(first["risk"])


def test_the_list_of_arrivals_keeps_up_by_itself(cast, run_jobs):
    gate = Gate(cast.doctor)
    lists = [
        score_here(gate, cast.hospital.pk, model_of(risk).pk) for risk in ("death_in_hospital", "long_term")
    ]
    patient = add_smoker(cast.hospital, visits={days_ago(1): ARRIVAL})
    refresh_arrival_lists.run_here("Scheduled work")
    run_jobs()
    assert [entry.patient for entry in read_work_list(gate, lists[0])] == [patient]
    assert WorkList.objects.get(pk=lists[1].pk).scored_at == lists[1].scored_at


def test_the_handout_is_one_page_of_lay_words(cast, client_of):
    client = client_of(cast.doctor)
    visits = {"2020-06-01": CLINIC | {"smoking": "current"}}
    patient = add_smoker(cast.hospital, visits=visits, family_name='#panic("x") <b>')
    address = f"/patients/{patient.pk}/handout/"
    assert "a published score, PREVENT" in client.get(address).text

    add_model()
    risk = assess(Gate(cast.doctor), patient.pk).answers[0].now.risk
    (sheet,) = PdfReader(io.BytesIO(client.get(f"/api/v1/risks/{patient.pk}/handout/").content)).pages
    for text in (client.get(address).text, " ".join(sheet.extract_text().split())):
        assert (
            f"About {100 * risk:.0f} of 100 people like you will have a heart attack in the next 10 years"
            in text
        )
        assert "Blood pressure of 160 mmHg" in text
        assert "stop smoking" in text
        assert "Systolic" not in text
    assert '#panic("x") <b>' in text

    young = add_smoker(cast.hospital, "3", {"2020-06-01": {"sbp": "120 mmHg", "diabetes": "yes"}})
    text = client.get(f"/patients/{young.pk}/handout/").text
    assert ("keep your diabetes checks" in text, "Diabetes" in text) == (True, False)

    blank = add_smoker(cast.hospital, "2", {"2020-06-01": {}})
    assert "no risk to put in a handout" in client.get(f"/patients/{blank.pk}/handout/", follow=True).text


def test_a_stage_is_trained_by_name_on_no_treatment_and_its_card_has_grace(cast, client_of):
    random, lives = np.random.default_rng(0), {}
    for number in range(150):
        killip = random.integers(1, 5)
        died = "yes" if random.random() < 0.18 * killip - 0.1 else "no"
        stay = ARRIVAL | {
            "killip_class": killip,
            "icu_nitrate": died,
            "aspirin": died,
            "dead_at_30_days": died,
        }
        stay["age"] = random.integers(40, 90)
        lives[str(number)] = entries({None: stay}, record_number=str(number), sex="male")
    add_patients(cast.hospital, lives)
    model = train_here(Gate(cast.doctor), cast.hospital.pk, {"risk": "death_at_30_days"})
    assert (model.title, model.outcome) == (
        RISKS["death_at_30_days"].title,
        RISKS["death_at_30_days"].undated,
    )
    assert not {"icu_nitrate", "aspirin", "dead_at_30_days"} & {term.name for term in model.scorecard.terms}
    assert [score["name"] for score in model.card["scores"]] == ["GRACE", "TIMI for STEMI"]

    client = client_of(cast.doctor)
    both = {"risk": "after_discharge", "event": "death"}
    assert client.post("/api/v1/models/", both, "application/json").status_code == 400
    assert client.post("/models/train/", both).status_code == 302  # The page hides the event.
    assert Job.objects.get(state="queued").parameters["parameters"] == {"risk": ["after_discharge"]}
