"""Cohorts, against counts made in pandas from the table that the records were written from."""

from datetime import date, timedelta
from random import Random

import pandas as pd
import pytest

from core.errors import UserError
from patients.catalogue.current import current_catalogue
from patients.records.record import Record
from patients.warehouse.cohorts import Cohort
from patients.warehouse.conditions import Condition
from patients.warehouse.inputs import is_at_chosen_event
from patients.warehouse.labels import label
from patients.warehouse.outcomes import Outcome
from patients.warehouse.snapshot import snapshot_of
from tests.fixtures.records import entries
from tests.warehouse.stays import stay

pytestmark = pytest.mark.django_db
YEAR = {"date_from": date(2021, 1, 1), "date_to": date(2021, 12, 31)}


def make_registry():
    """Records, and a row for each of their admissions."""
    random, catalogue, records, rows = Random(3), current_catalogue(), [], []
    pick = random.choice
    for patient in range(1, 161):
        sex, diabetes, old_ldl = pick(["female", "male"]), pick(["yes", "no"]), pick([100, 200])
        first_visit = {"diabetes": diabetes, "ldl": f"{old_ldl} mg/dL", "creatinine": "5 mg/dL"}
        made, own = entries({"2015-06-01": first_visit}, catalogue, record_number="1", sex=sex), []
        days = [date(2020, 12, 31), date(2021, 3, 1), date(2021, 12, 31), date(2022, 6, 1)]
        for day in sorted(random.sample(days, random.randint(0, 3))):
            row = {
                **{"patient": patient, "sex": sex, "diabetes": diabetes, "old_ldl": old_ldl, "date": day},
                **{"type": pick(["stemi", "nstemi", None]), "lvef": pick([39, 40, 55, None])},
                **{"blocker": pick(["yes", "no", "contraindicated", None]), "nights": pick([3, 12])},
                **{f"creatinine{n}": pick([1.0, 2.0, 2.5]) for n in range(3)},
                **{"ldl": pick([60, 90]), "ldl_after": pick([20, 30, 31])},
            }
            row["creatinine0"] = pick([row["creatinine0"], None])
            stated = {
                "heart_attack": row["type"],
                "lvef": row["lvef"] and f"{row['lvef']} %",
                "beta_blocker_at_discharge": row["blocker"],
            }
            results = [
                ("creatinine", f"{value} mg/dL", str(day + timedelta(n)), "11:00")
                for n in range(3)
                if (value := row[f"creatinine{n}"])
            ]
            times = {"arrived_at": f"{day} 10:00", "discharged_at": day + timedelta(row["nights"])}
            made += stay(str(day), results, catalogue, **times, **{k: v for k, v in stated.items() if v})
            made += entries(
                {str(day + timedelta(row["ldl_after"])): {"ldl": f"{row['ldl']} mg/dL"}}, catalogue
            )
            own.append(row)
        end = (own[-1]["date"] if own else date(2020, 1, 1)) + timedelta(pick([40, 60, 61, 900]))
        is_dead = random.random() < 0.4
        made += entries(None, catalogue, **{"death_date" if is_dead else "last_known_alive": str(end)})
        rows += [row | {"followed": (end - row["date"]).days, "is_dead": is_dead} for row in own]
        records.append(Record(patient).after(made))
    return records, pd.DataFrame(rows)


@pytest.fixture(scope="module")
def made():
    return {}


@pytest.fixture
def registry(made, db):
    return made.get("registry") or made.setdefault("registry", make_registry())


def cohort(index_event, *where, **limits):
    conditions = tuple(Condition.read(text).checked(current_catalogue()) for text in where)
    return Cohort(index_event=index_event, where=conditions, **limits)


def opened(records, chosen):
    return snapshot_of(records, 1, current_catalogue(), chosen)


def events(table):
    return sorted(zip(table.patient, table.date, strict=True))


def in_2021(table):
    return table[table.date.between(*YEAR.values())]


CONDITIONS = {
    ("lvef < 40 %",): "lvef < 40",
    ("lvef <= 40 % at discharge", "heart_attack = STEMI"): "lvef <= 40 and type == 'stemi'",
    ("creatinine >= 2 mg/dL on arrival",): "creatinine0 >= 2",
    ("creatinine > 200 umol/L during",): "creatinine0 > 2.27 or creatinine1 > 2.27 or creatinine2 > 2.27",
    ("creatinine > 2 mg/dL at discharge",): "creatinine2 > 2",
    ("ldl > 3 mmol/L before", "diabetes = yes"): "old_ldl == 200 and diabetes == 'yes'",
    ("ldl < 70 mg/dL within 30 days",): "ldl < 70 and ldl_after <= 30",
    ("none: lvef recorded",): "lvef.isna()",
    ("beta_blocker_at_discharge = no|contraindicated",): "blocker in ['no', 'contraindicated']",
    (
        "any: lvef < 40 %",
        "none: beta_blocker_at_discharge = yes",
        "any: diabetes = yes",
        "heart_attack recorded",
    ): ("(lvef < 40 or diabetes == 'yes') and blocker != 'yes' and type.notna()"),
}


@pytest.mark.parametrize(("where", "query"), CONDITIONS.items(), ids=CONDITIONS.values())
def test_conditions_choose_the_admissions_that_pandas_does(registry, where, query):
    records, table = registry
    expected = events(in_2021(table).query(query))
    with opened(records, cohort("every_admission", *where, **YEAR)) as snapshot:
        for view in ("index_events", "admissions"):
            assert sorted(snapshot.rows(f"SELECT patient, date FROM {view}")) == expected
        assert (
            snapshot.value("SELECT count(*) FROM patients") == len({patient for patient, _ in expected}) > 5
        )


def test_the_first_attack_of_a_period_must_itself_meet_the_conditions(registry):
    records, table = registry
    firsts = in_2021(table).dropna(subset="type").groupby("patient").head(1)
    with opened(records, cohort("first_attack", "lvef < 40 %", sex="male", **YEAR)) as snapshot:
        for view in ("new_attacks", "admissions"):
            found = sorted(snapshot.rows(f"SELECT patient, date FROM {view}"))
            assert found == events(firsts.query("lvef < 40 and sex == 'male'"))


@pytest.mark.parametrize("had_attack", [None, True])
def test_a_period_chooses_the_heart_attacks_in_it(registry, had_attack):
    records, table = registry
    with opened(records, Cohort(had_attack=had_attack, **YEAR)) as snapshot:
        found = sorted(snapshot.rows("SELECT patient, date FROM new_attacks"))
        assert snapshot.value("SELECT count(*) FROM attacks") > len(found)
    assert found == events(in_2021(table).dropna(subset="type"))


def test_each_step_counts_what_remains(registry):
    records, table = registry
    chosen = cohort("every_admission", "none: diabetes = yes", "any: lvef < 40 %", "any: lvef > 50 %")
    with opened(records, Cohort()) as snapshot:
        steps = snapshot.selection(chosen).remaining().sort_by("step").to_pylist()
        found = [(step["row_count"], step["patients"]) for step in steps]
    queries = [
        "patient > 0",
        "lvef < 40",
        "lvef < 40 or lvef > 50",
        "(lvef < 40 or lvef > 50) and diabetes == 'no'",
    ]
    assert found[:-1] == [(len(rows), rows.patient.nunique()) for rows in map(table.query, queries)]


def test_a_later_condition_needs_a_landmark_from_which_the_outcome_counts(registry):
    records, table = registry
    death, where = Outcome("death", horizon_years=1), "ldl < 70 mg/dL within 30 days"
    for landmark in (None, 29):
        chosen = cohort("first_admission", where, landmark_days=landmark)
        with opened(records, chosen) as snapshot, pytest.raises(UserError, match="at least 30 days"):
            label(snapshot, death)
    firsts = table.groupby("patient").head(1).query("ldl < 70 and ldl_after <= 30")
    alive = firsts.query("followed > 60 or (followed == 60 and not is_dead)")
    with opened(records, cohort("first_admission", where, landmark_days=60)) as snapshot:
        starts = snapshot.rows("SELECT patient, DATE '1970-01-01' + index_day - 60 FROM patients")
        labels = label(snapshot, death)
    assert sorted(starts) == events(alive)
    assert labels.rows.event.sum() == len(alive.query("is_dead and followed <= 425")) > 0
    assert labels.outcome.describe(current_catalogue()) == "death within 1 year of the landmark"


def test_a_landmark_leaves_out_stays_that_are_not_over_by_then(registry):
    records, table = registry
    with opened(
        records, cohort("every_admission", "beta_blocker_at_discharge = yes", landmark_days=7)
    ) as snapshot:
        found = sorted(snapshot.rows("SELECT patient, date FROM index_events"))
    assert found == events(table.query("blocker == 'yes' and nights <= 7"))


def test_survivors_seen_in_a_period_do_not_stand_for_their_earlier_attack(registry):
    records, table = registry
    attacks = table.dropna(subset="type").groupby("patient").head(1)
    with opened(records, Cohort(date_from=date(2021, 12, 1))) as snapshot:
        labels = label(snapshot, Outcome("death", "first_attack", 0.1))
    assert set(labels.rows.patient) <= set(attacks[attacks.date >= date(2021, 12, 1)].patient)
    assert labels.left_out["had the heart attack before the visit that chose them"] > 0


def test_a_model_s_cohort_applies_to_like_events_of_any_year(registry):
    records, table = registry
    days = table.assign(index_day=[(day - date(1970, 1, 1)).days for day in table.date])
    with opened(records, Cohort()) as snapshot:
        applies = is_at_chosen_event(snapshot, cohort("first_attack", "heart_attack = stemi", **YEAR), days)
    assert applies.tolist() == (table.type == "stemi").tolist()


def test_a_reported_limit_meets_only_what_it_proves():
    record = Record(1).after(entries({"2020-01-01": {"hs_troponin_t": "<5 ng/L"}}, record_number="1"))

    def meets(test):
        with opened([record], cohort("", f"hs_troponin_t {test} ng/L")) as snapshot:
            return snapshot.value("SELECT count(*) FROM patients")

    assert [meets(test) for test in ("< 5", "< 14", "< 3", "> 2", ">= 5")] == [1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("lvef", "is not a condition"),
        ("lvef <", "is not a condition"),
        ("nothing = yes", "not a measurement or answer"),
        ("ldl > 3", "needs its unit"),
        ("ldl > 3 kg", "not a unit"),
        ("lvef = 40", "compare it with"),
        ("diabetes > 1", "not a number"),
        ("smoking = often", "never, former"),
        ("pci = yes on arrival", "not known on arrival"),
        ("pci = yes within 0 days", "from 1 to"),
    ],
)
def test_a_condition_that_cannot_be_says_why(text, advice):
    with pytest.raises(UserError, match=advice):
        cohort("", text)


def test_a_cohort_is_stored_as_text_and_described_in_words():
    where = ("heart_attack=stemi", "lvef<40%", "none:beta_blocker_at_discharge = Yes")
    chosen = cohort("every_admission", *where, **YEAR)
    assert chosen.to_json()["where"][1] == "lvef < 40 % during"
    assert Cohort.from_json(chosen.to_json()) == chosen
    assert chosen.describe(current_catalogue()) == (
        "Every admission dated 2021-01-01 to 2021-12-31, with Heart attack: STEMI on arrival; "
        "Ejection fraction under 40 % during the stay, with none of: Beta blocker at discharge"
    )
