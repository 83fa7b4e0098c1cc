"""Draws the values that are recorded at a synthetic clinic visit or follow-up contact."""

from collections.abc import Callable
from math import exp
from random import Random

from demo.populations import Population
from demo.risk_factors import RiskFactors

Values = dict[str, float | str | bool]
LEAN = (
    *("smoking", "hypertension", "diabetes", "family_history", "sbp", "bmi"),
    *("total_cholesterol", "hdl", "ldl", "hba1c", "crp"),
)
_INDICATIONS: dict[str, Callable[[RiskFactors], bool]] = {
    "bp_medicine": lambda body: body.has_hypertension,
    "statin": lambda body: body.ldl >= 165 or body.has_diabetes or body.attacks > 0,
}
_STOPPING = {"aspirin": 0.15}  # The chance at each visit, where it is not the usual.
_AFTER_AN_ATTACK = ("aspirin", "second_antiplatelet", "statin", "beta_blocker", "ace_inhibitor_arb")


def history(body: RiskFactors) -> Values:
    """Asked at the first visit, and written again only where it changes."""
    answers: Values = {
        "smoking": body.smoking,
        "hypertension": body.has_hypertension,
        "diabetes": body.has_diabetes,
        "high_cholesterol": body.ldl >= 160,
        "kidney_disease": body.creatinine > 1.45,
        "family_history": body.has_family_history,
        "physically_active": body.is_active,
        "alcohol": body.drinks,
        "atrial_fibrillation": body.has_fibrillation,
        "heart_failure": body.has_heart_failure,
    }
    return answers | {medicine: medicine in body.medicines for medicine in ("bp_medicine", *_AFTER_AN_ATTACK)}


def review_medicines(body: RiskFactors, random: Random, population: Population, years_ago: float) -> None:
    body.just_stopped = {
        name for name in sorted(body.medicines) if random.random() < _STOPPING.get(name, 0.07)
    }
    body.medicines -= body.just_stopped
    for medicine, is_called_for in _INDICATIONS.items():
        if is_called_for(body) and random.random() < population.prescribing * (1 - 0.025 * years_ago):
            body.medicines.add(medicine)


def clinic_visit(body: RiskFactors, random: Random, is_first: bool) -> Values:
    gauss, chance = random.gauss, random.random
    sbp = body.treated_sbp + gauss(0, 6)
    ldl, hdl = body.treated_ldl * exp(gauss(0, 0.07)), body.hdl * exp(gauss(0, 0.05))
    triglycerides = body.triglycerides * exp(gauss(0, 0.14))
    values: Values = {
        "sbp": sbp,
        "dbp": min(sbp - 22, 34 + 0.35 * sbp + gauss(0, 6)),
        "weight": body.bmi * (body.height / 100) ** 2 + gauss(0, 1.5),
        "total_cholesterol": ldl + hdl + triglycerides / 5,
        "hdl": hdl,
        "ldl": ldl,
    }
    if is_first or body.has_diabetes or chance() < 0.3:
        hba1c = body.hba1c + gauss(0, 0.35 if body.has_diabetes else 0.08)
        values |= {
            "triglycerides": triglycerides,
            "hba1c": hba1c,
            "glucose": (25 * hba1c - 40) * exp(gauss(0, 0.07)),
            "creatinine": body.creatinine * exp(gauss(0, 0.05)),
        }
    narrowing = exp(0.4 * body.artery_risk)
    has_pain, is_breathless = chance() < 0.06 * narrowing, chance() < 0.07 * narrowing
    if is_first or has_pain or is_breathless:
        values |= {"chest_pain": has_pain, "breathlessness": is_breathless or body.has_heart_failure}
        is_strained = chance() < 0.05 * narrowing
        is_thickened = body.sbp > 160 and chance() < 0.4
        values["resting_ecg"] = (
            "st_t_abnormality" if is_strained else "hypertrophy" if is_thickened else "normal"
        )
    if has_pain:
        values |= {
            "chest_pain_type": "typical" if chance() < 0.25 * narrowing else "atypical",
            "hs_troponin_t": "<5" if chance() < 0.5 else random.uniform(5, 13),
            "exercise_angina": chance() < 0.2 * narrowing,
            "st_depression": min(random.expovariate(1.8) * narrowing, 5),
        }
    if is_first:
        values |= {
            "height": body.height,
            "heart_rate": max(44, gauss(72 + 4 * (body.smoking == "current") - 4 * body.is_active, 9)),
            "crp": body.crp,
            "potassium": gauss(4.3, 0.35),
            "haemoglobin": gauss(14.9 if body.is_male else 13.4, 1.05),
        }
        if body.smoking == "current":
            values["cigarettes_per_day"] = body.cigarettes
    return values


def follow_up(body: RiskFactors, random: Random) -> Values:
    values: Values = {medicine: medicine in body.medicines for medicine in _AFTER_AN_ATTACK}
    values |= {"readmitted": random.random() < 0.09, "smoking": body.smoking}
    if random.random() < 0.7:
        values["ldl"] = body.treated_ldl * exp(random.gauss(0, 0.07))
    return values
