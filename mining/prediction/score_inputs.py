"""Reads the inputs of the published scores from patients' records. What nobody recorded stays blank."""

import numpy as np
import pandas as pd

from hospitals.models import Hospital
from mining.algorithms.bayes.columns import column_of, look_up, numbers_of
from mining.prediction.features import PREVIOUS_ATTACK, IndexVisits

YES_NO = {"yes": 1.0, "no": 0.0}
NUMBERS = ["total_cholesterol", "hdl", "sbp", "bmi", "egfr"]
ARRIVAL_NUMBERS = ["heart_rate", "sbp", "creatinine"]
ARRIVAL_ANSWERS = [
    *("cardiac_arrest", "st_deviation", "marker_raised", "repeated_angina"),
    *("diabetes", "hypertension", "angina", "family_history", "high_cholesterol", "aspirin"),
]
# Each excluding condition, and the variables of which any one shows it.
CONDITIONS = {
    "stroke": ["stroke"],
    "previous_pci": ["previous_pci", "pci"],
    "previous_cabg": ["previous_cabg", "cabg"],
    "angina": ["angina", "unstable_angina"],
    "coronary_disease": ["coronary_disease", "angiographic_disease"],
    "peripheral_artery_disease": ["peripheral_artery_disease"],
    "heart_failure": ["heart_failure"],
    "atrial_fibrillation": ["atrial_fibrillation"],
}
VERY_HIGH_LDL = 189.45  # The guideline's cut is 190 mg/dL, or 4.9 mmol/L, which is 189.48.
LATE_MINUTES = 4 * 60
# The risk regions of SCORE2 (ESC guidelines on cardiovascular disease prevention, 2021).
_COUNTRIES = {
    "low": "Belgium, Denmark, France, Israel, Luxembourg, Netherlands, Norway, Spain, Switzerland, "
    "United Kingdom, UK, England, Scotland, Wales, Northern Ireland",
    "moderate": "Austria, Cyprus, Finland, Germany, Greece, Iceland, Ireland, Italy, Malta, Portugal, "
    "San Marino, Slovenia, Sweden",
    "high": "Albania, Bosnia and Herzegovina, Croatia, Czechia, Czech Republic, Estonia, Hungary, "
    "Kazakhstan, Poland, Slovakia, Turkey, Türkiye",
    "very_high": "Algeria, Armenia, Azerbaijan, Belarus, Bulgaria, Egypt, Georgia, Kyrgyzstan, Latvia, "
    "Lebanon, Libya, Lithuania, Moldova, Montenegro, Morocco, North Macedonia, Romania, Russia, Serbia, "
    "Syria, Tunisia, Ukraine, Uzbekistan",
}
# Their time zones, by city, for a country that is written in its own language or not at all.
_CITIES = {
    "low": "Brussels, Copenhagen, Paris, Jerusalem, Amsterdam, Oslo, Madrid, Canary, Zurich, London",
    "moderate": "Vienna, Nicosia, Helsinki, Berlin, Athens, Reykjavik, Dublin, Rome, Lisbon, Ljubljana, "
    "Stockholm",
    "high": "Tirane, Sarajevo, Zagreb, Prague, Tallinn, Budapest, Almaty, Warsaw, Bratislava, Istanbul",
    "very_high": "Algiers, Yerevan, Baku, Minsk, Sofia, Cairo, Tbilisi, Bishkek, Riga, Beirut, Tripoli, "
    "Vilnius, Chisinau, Podgorica, Casablanca, Skopje, Bucharest, Moscow, Belgrade, Damascus, Tunis, Kyiv, "
    "Tashkent",
}
REGIONS = {
    name.casefold(): region
    for places in (_COUNTRIES, _CITIES)
    for region, names in places.items()
    for name in names.split(", ")
}


def score_inputs(visits: IndexVisits, *, as_of_now: bool) -> pd.DataFrame:
    """For the ten-year scores. Looking back, a condition that came after the visit excludes nobody."""
    features, until = visits.features, np.inf if as_of_now else visits.days
    since = visits.yes_days([key for keys in CONDITIONS.values() for key in keys])
    first_days = {name: np.fmin.reduce(since[keys].to_numpy(), axis=1) for name, keys in CONDITIONS.items()}
    ethnicity, ldl = column_of(features, "ethnicity").astype(object), numbers_of(column_of(features, "ldl"))
    countries = Hospital.objects.filter(pk__in=visits.rows["hospital"].unique().tolist())
    regions = {
        pk: REGIONS.get(country.strip().casefold().removeprefix("the "))
        or REGIONS.get(zone.rpartition("/")[2].casefold())
        for pk, country, zone in countries.values_list("pk", "country", "time_zone")
    }

    def ever(days: np.ndarray, key: str) -> np.ndarray:
        return np.where(days <= until, 1.0, _yes_no(features, key))

    return _numbers(visits, NUMBERS).assign(
        sex=features["sex"],
        race=ethnicity.where(ethnicity.isin(["white", "black"]) | ethnicity.isna(), "other"),
        region=visits.rows["hospital"].map(regions),
        smoker=_is_among(features, "smoking", "current"),
        bp_treated=_yes_no(features, "bp_medicine"),
        diabetes=_yes_no(features, "diabetes"),
        statin=_yes_no(features, "statin"),
        heart_attack=ever(visits.any_attack_days, PREVIOUS_ATTACK),
        ldl_from_190=np.where(np.isnan(ldl), np.nan, ldl >= VERY_HIGH_LDL),
        **{name: ever(days, name) for name, days in first_days.items()},
    )


def arrival_inputs(visits: IndexVisits) -> pd.DataFrame:
    """For GRACE and TIMI, at rows that are arrivals. An earlier visit's pulse is no arrival value."""
    features = visits.features
    stay = visits.query(
        """SELECT DISTINCT ON (row) coalesce(diagnosis, type) AS diagnosis,
            coalesce(mi_site, level) AS mi_site,
            coalesce(least(lysis_at, wire_at), if(arrived_at - onset_at > $late, arrived_at, NULL)) - onset_at
                AS waited
        FROM scored_visits v
        LEFT JOIN attacks a ON a.patient = v.patient AND a.day IS NOT DISTINCT FROM index_day
        LEFT JOIN stored_admissions s ON s.patient = v.patient AND s.day IS NOT DISTINCT FROM index_day
        LEFT JOIN (FROM facts WHERE variable = 'mi_site') f
            ON f.patient = v.patient AND f.day IS NOT DISTINCT FROM index_day
        ORDER BY row, arrived_at""",
        late=LATE_MINUTES,
    )
    waited = numbers_of(stay["waited"])
    came_late = np.where(_is_among(features, "delay_to_hospital", "under_2h", "2_to_4h") == 0, 1, np.nan)
    anterior = [_is_among(stay, "mi_site", "anterior"), 1 - _is_among(features, "anterior_infarct", "none")]
    has_block = np.where(_yes_no(features, "ecg_lbbb") == 1, 1, np.nan)
    stenoses = [_yes_no(features, key) for key in ("coronary_disease", "previous_pci", "previous_cabg")]
    answers = {key: _yes_no(features, key) for key in ARRIVAL_ANSWERS}
    is_implied = np.isnan(answers["st_deviation"]) & (_is_among(stay, "diagnosis", "stemi") == 1)
    answers["st_deviation"] = np.where(is_implied, 1, answers["st_deviation"])
    return _numbers(visits, ARRIVAL_NUMBERS, of_the_day=True).assign(
        diagnosis=stay["diagnosis"],
        weight=numbers_of(column_of(features, "weight")),
        killip_class=look_up(column_of(features, "killip_class"), {f"{n}": n for n in (1, 2, 3, 4)}, np.nan),
        smoker=_is_among(features, "smoking", "current"),
        anterior_or_lbbb=np.fmax.reduce([*anterior, has_block]),
        treated_after_4h=np.where(np.isnan(waited), came_late, waited > LATE_MINUTES),
        known_stenosis=np.fmax.reduce(stenoses),
        **answers,
    )


def _numbers(visits: IndexVisits, keys: list[str], *, of_the_day: bool = False) -> pd.DataFrame:
    numbers = pd.DataFrame({key: numbers_of(column_of(visits.features, key)) for key in ["age", *keys]})
    known = visits.known(keys)
    is_unusable = (known["comparator"] != "").to_numpy()  # "<5" is no number to put into an equation.
    if of_the_day:
        is_unusable = is_unusable | (numbers_of(known["day"]) < visits.days[known["row"]])
    for key, facts in known[is_unusable].groupby("variable"):
        numbers.loc[facts["row"], key] = np.nan
    return numbers


def _yes_no(features: pd.DataFrame, key: str) -> np.ndarray:
    """A medicine that is contraindicated is not taken."""
    return look_up(column_of(features, key), YES_NO | {"contraindicated": 0.0}, np.nan)


def _is_among(features: pd.DataFrame, key: str, *levels: str) -> np.ndarray:
    answers = column_of(features, key)
    return np.where(answers.isna(), np.nan, answers.isin(levels))
