"""The reports on public files, against pandas on the raw rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from core.statistics.rates import WHO_STANDARD
from patients.exchange.importing import import_here
from patients.exchange.mapping import profiles
from tests.reports.conftest import tables

RATE = "Deaths per 1,000 person-years"


def counts(table):
    return {label: (row["Patients"], row["Heart attacks"], row["Deaths"]) for label, row in table.items()}


def counted(people, by):
    groups = people.groupby(by, observed=True)
    return {label: (len(group), group.attack.sum(), group.died.sum()) for label, group in groups}


def close(value):
    return pytest.approx(value, abs=1e-3)


def test_framingham(cast, public_data):
    file = public_data / "framingham" / "frmgham2.csv"
    import_here(cast.hospital, [file], profiles()["framingham"])
    visits = pd.read_csv(file).sort_values(["RANDID", "TIME"])
    people = visits.drop_duplicates("RANDID").set_index("RANDID")
    people = people.assign(
        sex=people.SEX.map({1: "Male", 2: "Female"}),
        attack=(people.MI_FCHD == 1) & (people.TIMEMIFC > 0),
        died=people.DEATH == 1,
    )
    check_gender(cast.hospital, people)
    check_age(cast.hospital, people, visits)
    check_cholesterol(cast.hospital, people, visits)
    check_out_of_range(cast.hospital, visits)
    check_deaths(cast.hospital, people)
    check_risk_factors(cast.hospital, people)
    year = tables(cast.hospital, "year")["Heart attacks and deaths by year"]
    assert counts(year) == {"Year not recorded": (4434, 651, 1550)}
    pivot = next(iter(tables(cast.hospital, "pivot", "rows=diabetes&columns=sex&measure=deaths").values()))
    assert pivot["Yes"]["Female"] == people.query("DIABETES == 1 and SEX == 2").died.sum()
    assert pivot["All"]["All"] == 1550


def check_gender(hospital, people):
    page = tables(hospital, "gender")
    table = page["Heart attacks and deaths by sex"]
    assert counts(table) == counted(people, "sex") == {"Male": (1944, 425, 843), "Female": (2490, 226, 707)}
    for sex, group in people.groupby("sex"):
        assert table[sex][RATE] == close(1000 * group.died.sum() / (group.TIMEDTH.sum() / 365.25))
        smokers = page["Risk factors by sex"]["Smoking: former or current"]
        assert smokers[f"{sex}, with it (%)"] == close(100 * group.CURSMOKE.mean())


def check_age(hospital, people, visits):
    # The file gives whole years of age at each visit, so birth is the middle of the days that they allow.
    latest = (visits.TIME - visits.AGE * 365.25).groupby(visits.RANDID)
    born = ((latest.max() - 365.25 + latest.min()) / 2).round()
    stated = visits.set_index(["RANDID", "TIME"]).AGE

    def age_on(days):
        on_a_visit = stated.reindex(pd.MultiIndex.from_arrays([days.index, days])).to_numpy()
        return pd.Series(on_a_visit, days.index).fillna((days - born) // 365.25)

    last, at_attack = age_on(people.TIMEDTH), age_on(people.TIMEMIFC)
    table = tables(hospital, "age")["Heart attacks and deaths by age"]

    def in_band(start, width):
        stop = start + width
        enters = (born + start * 365.25).where(start > people.AGE, 0).clip(0, people.TIMEDTH)
        leaves = (born + stop * 365.25).where(last >= stop, np.inf).clip(0, people.TIMEDTH)
        followed = (stop > people.AGE) & (last >= start)
        return pd.DataFrame(
            {
                "patients": followed,
                "attacks": people.attack & at_attack.between(start, stop - 1),
                "deaths": people.died & last.between(start, stop - 1),
                "years": (leaves - enters) * followed / 365.25,
            }
        )

    assert list(table) == [f"{start}-{start + 9}" for start in range(30, 100, 10)]
    for start in range(30, 100, 10):
        row, band = table[f"{start}-{start + 9}"], in_band(start, 10).sum()
        assert (row["Patients"], row["Heart attacks"], row["Deaths"]) == tuple(band.iloc[:3])
        assert row[RATE] == close(1000 * band.deaths / band.years)
    bands = pd.DataFrame([in_band(start, 5)[people.SEX == 2].sum() for start in range(30, 95, 5)])
    women = tables(hospital, "gender")["Death rate of women and men"]["Female"]
    rate = np.average(bands.deaths / bands.years, weights=WHO_STANDARD[6:19])
    assert women["Age-standardised, per 1,000"] == close(1000 * rate)


def check_cholesterol(hospital, people, visits):
    first = visits.dropna(subset="TOTCHOL").drop_duplicates("RANDID").set_index("RANDID")
    grades = ["Normal", "High", "Very high", "Extremely high"]
    graded = people.assign(
        grade=pd.cut(first.TOTCHOL, [0, 200, 240, 310, 9999], right=False, labels=grades).astype(object),
        attack=people.attack & (first.TIME.reindex(people.index).fillna(0) <= people.TIMEMIFC),
    ).fillna({"grade": "Not measured"})
    page = tables(hospital, "biochemistry", "variable=total_cholesterol")
    assert counts(page["Total cholesterol: heart attacks and deaths by grade"]) == counted(graded, "grade")
    bins = page["Total cholesterol with and without a heart attack"]
    assert (
        bins["200 to under 220"]["Heart attack"]
        == people.attack[first.index][first.TOTCHOL.between(200, 219)].sum()
    )
    assert sum(row["Heart attack"] + row["No heart attack"] for row in bins.values()) == len(first)
    trend = tables(hospital, "biochemistry", "variable=total_cholesterol&unit=mmol/L")
    median = trend["Total cholesterol: median by year"]["Year not recorded"]
    assert median["Total cholesterol (mmol/L), median"] == close(first.TOTCHOL.median() / 38.67)


def check_out_of_range(hospital, visits):
    table = tables(hospital, "biochemistry")["Results out of range: all groups"]
    is_normal = visits.SYSBP.between(90, 140, "left") & visits.DIABP.between(60, 90, "left")
    ever = (~is_normal).groupby(visits.RANDID).any()
    row = table["Blood pressure"]
    assert (row["Patients measured"], row["Out of range"]) == (len(ever), ever.sum())


def check_deaths(hospital, people):
    page = tables(hospital, "deaths")
    assert page["Causes of death"]["Unknown"]["Deaths"] == 1550
    attacked = people[people.attack].assign(days=lambda rows: rows.TIMEDTH - rows.TIMEMIFC)
    for label, days in {"28 days": 28, "30 days": 30, "1 year": 365}.items():
        died = attacked.died & (attacked.days <= days)
        row = page["Deaths after a heart attack"][label]
        assert (row["Deaths"], row["Outcome known"]) == (died.sum(), (died | (attacked.days >= days)).sum())
    for sex, group in attacked.groupby("sex"):
        curve = stats.ecdf(stats.CensoredData.right_censored(group.days, ~group.died)).sf
        row = page["Survival after a first heart attack"]["5 years"]
        assert row[f"{sex}, alive (%)"] == close(100 * curve.evaluate(1826))
        assert row[f"{sex}, at risk"] == (group.days >= 1826).sum()


def check_risk_factors(hospital, people):
    page = tables(hospital, "risk-factors")
    at_risk = people[(people.PREVMI == 0) & (people.TIMEMIFC > 0)]
    for label, exposed in {
        "Diabetes": at_risk.DIABETES == 1,
        "Systolic pressure above normal": at_risk.SYSBP >= 140,
        "BMI above normal": at_risk.BMI.dropna() >= 25,
    }.items():
        risks = at_risk.attack.groupby(exposed).mean()
        everyone = at_risk.attack[exposed.index].mean()
        assert page["Relative risk of a first heart attack"][label]["Relative risk"] == close(
            risks[True] / risks[False]
        )
        rows = at_risk.loc[exposed.index]
        sides = pd.DataFrame(
            {"n1": exposed, "n0": ~exposed, "a": exposed & rows.attack, "c": ~exposed & rows.attack}
        )
        strata = sides.groupby([rows.SEX, rows.AGE // 10]).sum().eval("n = n1 + n0")
        adjusted = page["Relative risk of a first heart attack"][label]["Adjusted for age and sex"]
        assert adjusted == close(strata.eval("a * n0 / n").sum() / strata.eval("c * n1 / n").sum())
        fraction = page["First heart attacks attributable to each factor"][label]["Attributable (%)"]
        assert fraction == close(100 * (everyone - risks[False]) / everyone)
    assert (
        page["How common each risk factor is"]["BMI above normal"]["Not recorded"] == people.BMI.isna().sum()
    )


def test_mi_complications(cast, public_data):
    file = public_data / "mi-complications" / "MI.csv"
    import_here(cast.hospital, [file], profiles()["mi-complications"])
    raw = pd.read_csv(file)
    people = raw[["AGE", "K_BLOOD"]].assign(
        sex=raw.SEX.map({1: "Male", 0: "Female"}), attack=True, died=raw.LET_IS > 0
    )
    gender = tables(cast.hospital, "gender")["Heart attacks and deaths by sex"]
    assert counts(gender) == counted(people, "sex")
    assert gender["Male"][RATE] is None  # Undated deaths have no person-time.
    bands = people.AGE.map(
        lambda age: "Age not recorded" if pd.isna(age) else f"{age // 10:.0f}0-{age // 10:.0f}9"
    )
    assert counts(tables(cast.hospital, "age")["Heart attacks and deaths by age"]) == counted(people, bands)
    year = tables(cast.hospital, "year")["Heart attacks and deaths by year"]
    assert counts(year) == {"Year not recorded": (1700, 1700, 271)}
    labels = ["Extremely low", "Very low", "Low", "Normal", "High", "Very high", "Extremely high"]
    grades = pd.cut(people.K_BLOOD, [0, 2.5, 3, 3.5, 5.5, 6, 6.5, 99], right=False, labels=labels)
    potassium = tables(cast.hospital, "biochemistry", "variable=potassium")
    assert counts(potassium["Potassium: heart attacks and deaths by grade"]) == counted(
        people, grades.astype(object).fillna("Not measured")
    )
    assert tables(cast.hospital, "deaths")["Causes of death"]["Heart attack"]["Deaths"] == 271
    in_hospital = tables(cast.hospital, "deaths")["Deaths after a heart attack"]["In hospital"]
    assert (
        (in_hospital["Deaths"], in_hospital["Outcome known"])
        == (people.died.sum(), len(people))
        == (271, 1700)
    )


def test_synthea(cast, public_data):
    folder = public_data / "synthea-csv"
    import_here(cast.hospital, sorted(folder.glob("*.csv")), profiles()["synthea"])
    raw = {file.stem: pd.read_csv(file, dtype=str) for file in folder.glob("*.csv")}
    people = raw["patients"].set_index("Id")
    death = pd.to_datetime(people.DEATHDATE)

    def days(table, column):
        dated = pd.to_datetime(raw[table][column].str[:10]).set_axis(raw[table].PATIENT)
        return dated[~(dated > death[dated.index].to_numpy())]

    first = days("encounters", "START").groupby(level=0).min()
    last = death.fillna(days("encounters", "START").groupby(level=0).max())
    infarctions = raw["conditions"].query("CODE in ['22298006', '401303003', '401314000']")
    attack = pd.to_datetime(infarctions.groupby("PATIENT").START.min()).reindex(people.index)
    people = people.assign(
        attack=attack.notna(), died=death.notna(), sex=people.GENDER.map({"M": "Male", "F": "Female"})
    )
    assert counts(tables(cast.hospital, "gender")["Heart attacks and deaths by sex"]) == counted(
        people, "sex"
    )

    table = tables(cast.hospital, "year")["Heart attacks and deaths by year"]
    first = first.reindex(people.index)
    for year in range(first.min().year, last.max().year + 1):
        starts, ends = pd.Timestamp(year, 1, 1), pd.Timestamp(year + 1, 1, 1)
        followed = (first < ends) & (last >= starts)
        assert counts(table)[str(year)] == (
            followed.sum(),
            (attack.dt.year == year).sum(),
            (death.dt.year == year).sum(),
        )
        years = (last.clip(upper=ends) - first.clip(lower=starts))[followed].dt.days.sum() / 365.25
        assert table[str(year)]["Person-years"] == round(years)

    born = pd.to_datetime(people.BIRTHDATE)

    def band_on(day):
        return (day.dt.year - born.dt.year - (day.dt.strftime("%m%d") < born.dt.strftime("%m%d"))) // 10

    assert list(counts(tables(cast.hospital, "age")["Heart attacks and deaths by age"]).values()) == [
        (
            ((band_on(first) <= n) & (band_on(last) >= n)).sum(),
            (band_on(attack) == n).sum(),
            (band_on(death) == n).sum(),
        )
        for n in range(band_on(last).max() + 1)
    ]
