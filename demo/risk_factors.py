"""Draws a synthetic patient's risk factors, and computes their hazards of heart attack and death.

The figures are chosen to look like a cardiology clinic's. They are not estimates from any study.
"""

from math import exp, log
from random import Random

from demo.populations import Population

# Together, these three multiply the hazard of a heart attack beyond what each does alone.
PLANTED_FINDINGS = ("smoking:current", "hypertension:yes", "family_history:yes")
PLANTED_HAZARD_RATIO = 6.0
# After a heart attack, stopping aspirin multiplies the hazard of another until the next visit.
HAZARD_RATIO_ON_STOPPING = 8.0
YEARLY_FALL_IN_DEATHS = 0.05


class RiskFactors:
    """Untreated values are kept, and each reading adds what medicines do. Units are the canonical ones."""

    def __init__(self, random: Random, population: Population) -> None:
        gauss, chance = random.gauss, random.random
        self.is_male = male = chance() < 0.54
        self.age = age = min(max(gauss(population.mean_age, 11), 30), 88)
        metabolic = gauss(population.metabolic_shift, 1)
        smoker = chance() / (population.smokers * (1.2 if male else 0.8))
        self.smoking = "current" if smoker < 1 else "former" if smoker < 1.9 else "never"
        self.cigarettes = random.choice((5, 10, 10, 15, 20, 20, 30))
        self.height = gauss(175 if male else 162, 6.5)
        self.bmi = 26.5 * exp(0.11 * metabolic + gauss(0, 0.09))
        self.sbp = max(95, 133 + 0.55 * (age - 57) + 7 * metabolic + gauss(0, 14))
        self.ldl = 132 * exp(0.05 * metabolic + gauss(0, 0.24))
        self.hdl = (46 if male else 57) * exp(-0.12 * metabolic - 0.06 * (smoker < 1) + gauss(0, 0.18))
        self.triglycerides = 128 * exp(0.27 * metabolic + gauss(0, 0.33))
        self.has_diabetes = metabolic + 0.025 * (age - 57) + gauss(0, 0.9) > 1.4
        self.hba1c = (
            6.4 + exp(gauss(0.1, 0.55)) if self.has_diabetes else gauss(5.35 + 0.13 * metabolic, 0.25)
        )
        self.creatinine = (0.95 if male else 0.75) * exp(
            0.004 * (age - 57) + 0.1 * self.has_diabetes + gauss(0, 0.17)
        )
        self.crp = 1.7 * exp(0.35 * metabolic + 0.35 * (smoker < 1) + gauss(0, 0.7))
        self.has_family_history = chance() < (0.5 if self.sbp >= 140 else 0.26)
        self.is_active = gauss(0, 1) - 0.5 * metabolic > 0
        self.drinks = chance() < (0.62 if male else 0.45)
        self.has_hypertension = self.sbp >= 140
        self.has_fibrillation = chance() < 0.03 * exp(0.06 * (age - 57))
        self.has_heart_failure = False
        self.attacks = 0
        self.lvef, self.killip_class = 60.0, 1  # At the latest heart attack.
        self.is_recovering = False  # From a heart attack until the next visit, about a year later.
        self.medicines: set[str] = set()
        self.just_stopped: set[str] = set()
        self._unmeasured_risk = gauss(0, 0.3)

    @property
    def treated_sbp(self) -> float:
        return self.sbp - 13 * ("bp_medicine" in self.medicines)

    @property
    def treated_ldl(self) -> float:
        return self.ldl * (0.62 if "statin" in self.medicines else 1)

    @property
    def artery_risk(self) -> float:
        """The log of the hazard of a heart attack, relative to a low-risk woman of 57."""
        smokes = self.smoking == "current"
        return (
            0.05 * (self.age - 57)
            + 0.55 * self.is_male
            + (0.6 if smokes else 0.15 * (self.smoking == "former"))
            + 0.016 * (self.treated_sbp - 130)
            + 1.3 * log(self.treated_ldl / 125)
            - 0.9 * log(self.hdl / 52)
            + 0.65 * self.has_diabetes
            + 0.2 * log(self.crp / 1.7)
            + 0.6 * max(self.creatinine - 1.1, 0)
            + 0.25 * self.has_family_history
            - 0.2 * self.is_active
            + log(PLANTED_HAZARD_RATIO) * (smokes and self.has_hypertension and self.has_family_history)
            + self._unmeasured_risk
        )

    def yearly_attack_hazard(self) -> float:
        first = 0.0038 * exp(self.artery_risk)
        if not self.attacks:
            return min(first, 0.35)
        again = min(0.003 + 0.15 * first + 0.5 * self._yearly_cardiac_death_hazard(), 0.2)
        return again * (HAZARD_RATIO_ON_STOPPING if "aspirin" in self.just_stopped else 1)

    def _yearly_cardiac_death_hazard(self) -> float:
        """What a heart attack adds: most in the first year, and with a weak ventricle or weak kidneys."""
        if not self.attacks:
            return 0
        return (0.02 if self.is_recovering else 0.005) * exp(
            0.075 * (self.age - 65)
            + 0.1 * (50 - self.lvef)
            + 0.55 * (self.killip_class - 1)
            + 1.5 * (self.creatinine - 1)
            + 0.7 * self.has_diabetes
        )

    def yearly_death_hazard(self, years_ago: float) -> float:
        """Of all deaths but those in the four weeks after a heart attack."""
        other = 0.0036 * exp(
            0.075 * (self.age - 57)
            + 0.3 * self.is_male
            + 0.6 * (self.smoking == "current")
            + 0.45 * self.has_diabetes
            + YEARLY_FALL_IN_DEATHS * 1.4 * years_ago
        )
        return other + self._yearly_cardiac_death_hazard() * exp(YEARLY_FALL_IN_DEATHS * years_ago)

    def grow_older(self, years: float, random: Random) -> None:
        self.age += years
        self.sbp += 0.5 * years
        self.creatinine *= 1 + (0.012 if self.has_diabetes else 0.004) * years
        self.has_hypertension = self.has_hypertension or self.sbp >= 142
        if self.smoking == "current" and random.random() < 0.025 * years:
            self.smoking = "former"
        if not self.has_diabetes and random.random() < 0.0016 * max(self.bmi - 24, 0) * years:
            self.has_diabetes, self.hba1c = True, random.uniform(6.6, 8.2)
