"""Public files load with the counts that pandas and plain JSON find in them."""

import json
import tomllib
from collections import Counter
from pathlib import Path

import pandas as pd

from patients.catalogue.current import current_catalogue
from patients.models import Patient, Variable
from tests.exchange.conftest import counts, left_out

SEX = {"to": "sex", "answers": {"0": "female", "1": "male"}}


def numeric_loinc_codes():
    return {code for v in current_catalogue().recordable if v.unit for code in v.codes.get("loinc", [])}


def measurements(desk):
    entries = (entry for record in desk.entries().values() for entry in record.values())
    return sum(entry.value is not None and entry.variable != "age" for entry in entries)


def test_framingham(desk, public_data):
    path = public_data / "framingham/frmgham2.csv"
    assert counts(desk.load(path, profile="framingham"))[:2] == (4434, 11627)
    patients = Patient.objects.all()
    assert Counter(p.sex for p in patients) == {"male": 1944, "female": 2490}
    assert Counter(p.sex for p in patients if p.attacks) == {"male": 425, "female": 226}
    assert Counter(p.sex for p in patients if p.is_dead) == {"male": 843, "female": 707}
    records = desk.records()
    types = Counter(attack.type for record in records.values() for attack in record.attacks)
    assert types == {"unspecified": 388, "mi_or_coronary_death": 263}
    for row in pd.read_csv(path).groupby("RANDID").first().itertuples():
        record = records[str(row.Index)]
        assert record.followed_for_attacks_to == min(row.TIMEMIFC, row.TIMEDTH)
        assert record.last_day == row.TIMEDTH
        assert record.by_variable["previous_mi"][0].text == ("yes" if row.PREVMI else "no")


def test_uci_heart(desk, public_data):
    paths = sorted((public_data / "uci-heart").iterdir())
    cells = pd.concat(pd.read_csv(path, header=None, na_values="?") for path in paths)
    recorded = cells.iloc[:, 2:].notna().sum().sum() - (cells[[3, 4]] == 0).sum().sum()
    assert counts(desk.load(*paths, profile="uci-heart")) == (920, 920, recorded)
    records = desk.records().values()
    assert (
        sum(r.by_variable["angiographic_disease"][0].text == "yes" for r in records) == (cells[13] > 0).sum()
    )
    assert not any(record.attacks for record in records)


def test_mi_complications(desk, public_data):
    path = public_data / "mi-complications/MI.csv"
    cells = pd.read_csv(path)
    assert counts(desk.load(path, profile="mi-complications"))[:2] == (1700, 1700)
    records = desk.records().values()
    assert {len(record.attacks) for record in records} == {1}
    assert sum(record.text("death_cause") == "mi" for record in records) == (cells.LET_IS > 0).sum() == 271
    ends = Counter(stay.answer("discharge_status") for record in records for stay in record.admissions)
    assert (ends.total(), ends["died"]) == (1700, 271)
    yeses = Counter(
        entry.variable for record in records for entry in record.observations if entry.text == "yes"
    )
    assert yeses["myocardial_rupture"] == cells.RAZRIV.sum()
    assert yeses["thrombolysis"] == cells.filter(like="fibr_ter").any(axis=1).sum()
    assert yeses["hypertension"] == ((cells.GB > 0) | (cells.SIM_GIPERT == 1)).sum()


def test_gusto_loads_one_site_group_as_admissions(desk, public_data):
    path = public_data / "gusto/gusto-regions-1-10.csv"
    group = pd.read_csv(path).query("site_group == 17")
    report = desk.load(path, profile="gusto", only_rows={"site_group": ["17"]})
    assert left_out(report, "Not among the chosen rows") == {"site_group": 24_446 - len(group)}
    records = desk.records().values()
    stays = [stay for record in records for stay in record.admissions]
    assert Counter(stay.answer("dead_at_30_days") for stay in stays) == Counter(group.dead_30_days)
    assert sum(bool(record.death) for record in records) == (group.dead_30_days == "yes").sum()
    assert not any(stay.is_open or stay.answer("discharge_status") for stay in stays)


def test_synthea_tables(desk, public_data):
    folder = public_data / "synthea-csv"
    report = desk.load(*sorted(folder.iterdir()), profile="synthea")
    deaths = pd.read_csv(folder / "patients.csv", index_col="Id").DEATHDATE.fillna("9999")
    visits = pd.read_csv(folder / "encounters.csv").assign(day=lambda rows: rows.START.str[:10])
    visits = visits[visits.day <= visits.PATIENT.map(deaths)].drop_duplicates(["PATIENT", "day"])
    assert counts(report)[:2] == (59, len(visits))
    results = pd.read_csv(folder / "observations.csv").drop_duplicates(["PATIENT", "DATE", "CODE", "VALUE"])
    assert measurements(desk) == results.CODE.isin(numeric_loinc_codes()).sum()
    (record,) = (record for record in desk.records().values() if record.attacks)
    assert len(record.attacks) == 1
    assert "previous_mi" not in record.by_variable


def test_synthea_bundles(desk, public_data):
    paths = sorted((public_data / "fhir").glob("synthea-*.json"))
    resources = [entry["resource"] for path in paths for entry in json.loads(path.read_text())["entry"]]
    parts = [
        part for each in resources for part in [each, *each.get("component", [])] if "valueQuantity" in part
    ]
    days = {
        (r["subject"]["reference"], r["period"]["start"][:10])
        for r in resources
        if r["resourceType"] == "Encounter" and r["type"][0]["text"] != "Death Certification"
    }
    assert counts(desk.load(*paths))[:2] == (3, len(days))
    known = numeric_loinc_codes()
    assert measurements(desk) == sum(part["code"]["coding"][0]["code"] in known for part in parts)
    assert sorted(len(record.attacks) for record in desk.records().values()) == [0, 1, 1]
    assert not any("previous_mi" in record.by_variable for record in desk.records().values())


def test_fhir_specification_examples(desk, public_data):
    def example(name):
        return public_data / f"fhir/{name}.json"

    for name in ("observation-example-f001-glucose", "diagnosticreport-example-lipids"):
        assert "none of these files" in desk.refusal(example(name))["message"]
    assert left_out(desk.load(example("observation-example-unsat")), "Cancelled or entered in error")
    desk.load(example("patient-example"), example("observation-example-bloodpressure-dar"))
    assert desk.values("12345", "sbp") + desk.values("12345", "dbp") == [107]
    desk.load(example("observation-example-bloodpressure"))
    assert desk.values("12345", "dbp") == [60]


def test_hl7_messages(desk, public_data):
    paths = sorted((public_data / "hl7v2").iterdir())
    assert left_out(desk.send(*paths, dry_run=True), "A training or debugging message") == {"ORU": 2}
    real = [path.read_bytes().replace(b"|T|2.", b"|P|2.") for path in paths]
    assert '"g/mL" is not a unit' in desk.refusal(*real)["message"]
    report = desk.load(*real, skip_invalid=True)
    segments = sum(path.read_text("utf-8").count("\nOBX") for path in paths)
    # Three lines of text make one report.
    (film,) = desk.values("PATID1234", "letter_or_report")
    assert film.count(" morphology finding ") == 3
    read = report["observations"] + 2
    assert read + report["rows"]["left_out"] + report["rows"]["refused"] == segments == 39
    assert (counts(report), report["rows"]["refused"]) == ((3, 0, 7), 1)
    assert desk.values("555-44-4444", "glucose") + desk.values("PATID1234", "wbc") == [182, 105.6]


def test_cardio_train_reports_its_impossible_pressures(desk, public_data):
    lines = (public_data / "other-tables/cardio_train.csv").read_text().splitlines(keepends=True)
    path = desk.file("".join(lines[:2001]))
    cells = pd.read_csv(path, sep=";")
    is_possible = cells.ap_hi.between(0, 350) & cells.ap_lo.between(0, 250) & (cells.ap_lo <= cells.ap_hi)
    report = desk.load(path, profile="cardio-train", skip_invalid=True)
    assert {error["row"] for error in report["errors"]} == set(cells.index[~is_possible] + 2)
    assert report["patients"] == is_possible.sum()
    assert desk.records()["0"].age_on(None) == 50


def test_kaggle_heart_agrees_with_the_cleveland_rows_it_copies(desk, other_desk, public_data):
    def findings(record):
        return frozenset((e.variable, e.value or e.text.removesuffix(".0")) for e in record.observations)

    desk.load(public_data / "uci-heart/processed.cleveland.data", profile="uci-heart")
    mapping = tomllib.loads(Path(__file__).with_name("kaggle-heart.toml").read_text())
    assert other_desk.load(public_data / "other-tables/kaggle-heart.csv", **mapping)["patients"] == 1025
    copies, originals = ({*map(findings, each.records().values())} for each in (other_desk, desk))
    assert len(copies) == 302
    assert len(copies - originals) <= 1


def test_erbil_loads_through_a_mapping(desk, public_data):
    path = public_data / "other-tables/erbil.csv"
    columns = {"Gender": SEX, "Result": "heart_attack", "Troponin": "ignore", "CK-MB": "ignore"}
    report = desk.load(path, columns=columns, dates="none", number_rows=True, skip_invalid=True)
    cells = pd.read_csv(path)
    sound = cells[(cells["Heart rate"] < 1111) & (cells.iloc[:, 4] <= cells.iloc[:, 3])]
    assert counts(report) == (len(sound), len(sound), 4 * len(sound))
    assert Patient.objects.filter(attacks=1).count() == (sound.Result == "positive").sum()


def test_liver_trial_loads_through_a_mapping(desk, public_data):
    path = public_data / "other-tables/pbcseq.csv"
    cells = pd.read_csv(path)
    units = {"bili": "mg/dL", "chol": "mg/dL", "albumin": "g/dL", "ast": "U/L", "platelet": "10*9/L"}
    columns = dict.fromkeys(cells, "ignore") | {
        name: {"to": name, "unit": unit} for name, unit in units.items()
    }
    columns |= {"id": "record_number", "day": "visit_date", "sex": "sex"}
    columns["age"] = {"to": "age", "only_if": {"day": ["0"]}}
    columns["futime"] = [
        {"to": "death_date", "only_if": {"status": ["2"]}},
        {"to": "last_known_alive", "unless": {"status": ["2"]}},
    ]
    report = desk.load(path, columns=columns, dates="days")
    assert counts(report) == (312, 1945, cells[list(units)].notna().sum().sum())
    assert Patient.objects.filter(is_dead=True).count() == 140


def test_hepatitis_patients_load_once_the_catalogue_has_their_classes(desk, public_data):
    path = public_data / "hepatitis/dispat.csv"
    cells = pd.read_csv(path)
    for key, codes in {"hepatitis": "BC", "age_class": map(str, cells.age.unique())}.items():
        choices = [{"code": code.lower(), "label": code} for code in codes]
        Variable.objects.create(key=key, name=key, kind="choice", parent_id="causes", choices=choices)
    columns = {
        "m_id": "record_number",
        "sex": "ignore",  # The source does not say which code is which.
        "age": [{"to": "age_class"}, {"to": "age", "otherwise": "unknown"}],
        "Type": {"to": "hepatitis", "answers": {"0": "B", "1": "C"}},
    }
    assert counts(desk.load(path, columns=columns, dates="none")) == (500, 500, 1000)
    types = Counter(record.by_variable["hepatitis"][0].text for record in desk.records().values())
    assert types == {"b": (cells.Type == 0).sum(), "c": (cells.Type == 1).sum()}


def test_class_codes_are_not_taken_for_measurements(desk, public_data):
    report = desk.send(public_data / "hepatitis/indis.csv", skip_invalid=True)
    assert report["stopped"]
    assert "record_number" in {error["column"] for error in report["errors"]}
