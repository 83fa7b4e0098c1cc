"""Draws a synthetic admission: the state on arrival, the delays, the care given and the outcome."""

from datetime import datetime, timedelta
from math import exp
from random import Random
from typing import NamedTuple

from demo.encounters import Values
from demo.populations import Population
from demo.risk_factors import YEARLY_FALL_IN_DEATHS, RiskFactors

# What a lean record keeps of an admission: the inputs of GRACE and of the main indicators.
LEAN = {
    *("call_at", "arrived_at", "lysis_at", "angiography_at", "wire_at", "discharged_at", "arrival_route"),
    *("killip_class", "sbp", "heart_rate", "creatinine", "cardiac_arrest", "st_deviation", "marker_raised"),
    *("reperfusion", "angiography", "lvef", "discharge_status", "aspirin_at_discharge", "p2y12_at_discharge"),
    *("statin_at_discharge", "beta_blocker_at_discharge", "ace_inhibitor_arb_at_discharge"),
}
# Each with the lasting medicine that it starts, how readily it is forgotten, and how often contraindicated.
_MEDICINES = {
    "aspirin_at_discharge": ("aspirin", 0.4, 0.02),
    "p2y12_at_discharge": ("second_antiplatelet", 0.8, 0.03),
    "statin_at_discharge": ("statin", 0.7, 0.015),
    "beta_blocker_at_discharge": ("beta_blocker", 1.6, 0.08),
    "ace_inhibitor_arb_at_discharge": ("ace_inhibitor_arb", 1.9, 0.06),
}
_ROUTINES = {  # How readily each is forgotten.
    "rehabilitation_referral": 2.5,
    "discharge_letter_given": 0.8,
    "dapt_duration_in_letter": 2.2,
    "feedback_collected": 5,
    "quality_of_life_assessed": 6,
}
_CULPRITS = {"anterior": "lad", "inferior": "rca", "lateral": "circumflex", "posterior": "circumflex"}
_OUTSIDE_HOSPITALS = ("Cottage Hospital", "Community Hospital North", "Railway Infirmary")


class Attack(NamedTuple):
    type: str
    severity: float
    on_arrival: Values
    chance_of_dying: float  # In a typical hospital of today.


def draw_attack(body: RiskFactors, random: Random, years_ago: float) -> Attack:
    gauss, chance = random.gauss, random.random
    is_stemi = chance() < 0.38 + 0.005 * years_ago + 0.1 * (body.smoking == "current")
    severity = gauss(0.025 * (body.age - 65) + 0.3 * is_stemi + 0.3 * body.has_diabetes, 1)
    killip_class = 1 + (severity > 0.9) + (severity > 1.6) + (severity > 2.1)
    sbp = max(62, gauss(78, 7) if killip_class == 4 else gauss(body.treated_sbp, 18))
    pulse = max(38, gauss(72 + 9 * killip_class, 13))
    creatinine = body.creatinine * exp(gauss(0.07 * killip_class, 0.1))
    had_arrest = chance() < 0.012 * killip_class * (1 + 2 * is_stemi)
    has_deviation, is_marker_raised = is_stemi or chance() < 0.5, chance() < (0.7 if is_stemi else 0.9)
    ecg = "st_elevation" if is_stemi else "st_depression" if has_deviation else "st_t_abnormality"
    values: Values = {
        "chest_pain": chance() < (0.93 if body.is_male else 0.82) - 0.12 * body.has_diabetes,
        "arm_jaw_pain": chance() < 0.48,
        "breathlessness": killip_class > 1 or chance() < 0.3,
        "sweating": chance() < 0.38 + 0.22 * is_stemi,
        "nausea": chance() < (0.28 if body.is_male else 0.44),
        "fainting": chance() < 0.04 * killip_class,
        "sbp": sbp,
        "dbp": 0.6 * sbp,
        "heart_rate": pulse,
        "weight": body.bmi * (body.height / 100) ** 2,
        "killip_class": str(killip_class),
        "cardiac_arrest": had_arrest,
        "st_deviation": has_deviation,
        "marker_raised": is_marker_raised,
        "resting_ecg": ecg,
        "glucose": (25 * body.hba1c - 15) * exp(gauss(0.05 * killip_class, 0.15)),
        "creatinine": creatinine,
        "crp": min(body.crp * exp(gauss(1.3, 0.6)), 300),
        "mi_site": random.choices(list(_CULPRITS), (40, 40, 14, 6))[0],
    }
    # The GRACE model (Granger et al. 2003), so that a typical hospital has the deaths expected of it.
    log_odds = -7.7035 + 0.0531 * body.age + 0.0087 * pulse - 0.0168 * sbp + 0.1823 * creatinine
    log_odds += 0.6931 * killip_class + 1.4586 * had_arrest + 0.47 * is_marker_raised + 0.8755 * has_deviation
    return Attack("stemi" if is_stemi else "nstemi", severity, values, 1 / (1 + exp(-log_odds)))


class Stay:
    """One admission, drawn whole. It changes the body, as a heart attack and its treatment do.

    `steps` holds the values with the time at which each became known, so an open stay can be cut short.
    """

    def __init__(
        self,
        attack: Attack,
        body: RiskFactors,
        random: Random,
        population: Population,
        arrived: datetime,
        is_out_of_hours: bool,
        years_ago: float,
        sent_from: "Stay | None" = None,
    ) -> None:
        self.attack, self.population, self._body, self._random = attack, population, body, random
        self._arrived, self._is_out_of_hours, self._years_ago = arrived, is_out_of_hours, years_ago
        self.times = {"arrived_at": arrived}
        self.steps: list[tuple[datetime, Values]] = [(arrived, attack.on_arrival)]
        self.troponins: list[tuple[datetime, float]] = []
        self._arrive(sent_from)
        if attack.type == "stemi" and population.sends_to:
            self.status, self.ended = "transferred", self._after(max(self.times.values()), 24, 0.5)
            self.steps.append((arrived, {"reperfusion": "none", "no_reperfusion_reason": "referred"}))
        else:
            self._stay()
        self.times["discharged_at"] = self.ended
        self.steps.append((self.ended, {"discharge_status": self.status}))

    def _after(self, start: datetime, median_minutes: float, spread: float = 0.4) -> datetime:
        minutes = max(1, round(abs(median_minutes) * exp(self._random.gauss(0, spread))))
        return start + timedelta(minutes=minutes if median_minutes > 0 else -minutes)

    def _is_done(self, forgotten: float) -> bool:
        return self._random.random() > forgotten * self.population.lapses * (1 + 0.12 * self._years_ago)

    def _arrive(self, sent_from: "Stay | None") -> None:
        times, door = self.times, self._arrived
        shares = {"ambulance": 68 if self.attack.type == "stemi" else 50, "self": 30}
        shares["transfer"] = 0 if self.population.sends_to else 7
        self._route = "transfer" if sent_from else self._random.choices([*shares], [*shares.values()])[0]
        self.steps.append((door, {"arrival_route": self._route}))
        if sent_from:
            earlier = sent_from.times
            times |= {key: at for key, at in earlier.items() if key not in ("arrived_at", "discharged_at")}
            times |= {"first_hospital_at": earlier["arrived_at"], "left_first_hospital_at": sent_from.ended}
            self.steps.append((door, {"referring_hospital": sent_from.population.name}))
            return
        if self._route == "ambulance":
            times["ecg_at"] = self._after(door, -32)
            times["first_contact_at"] = self._after(times["ecg_at"], -7)
            times["call_at"] = self._after(times["first_contact_at"], -14, 0.6)
        elif self._route == "self":
            times |= {"first_contact_at": door, "ecg_at": self._after(door, 9, 0.6)}
        else:
            times["left_first_hospital_at"] = self._after(door, -42, 0.3)
            times["ecg_at"] = self._after(times["left_first_hospital_at"], -30, 0.5)
            times["first_hospital_at"] = times["first_contact_at"] = self._after(times["ecg_at"], -10)
            self.steps.append((door, {"referring_hospital": self._random.choice(_OUTSIDE_HOSPITALS)}))
        times["onset_at"] = self._after(min(times.values()), -75 if self._body.is_male else -100, 0.9)

    def _stay(self) -> None:
        attack, random, door = self.attack, self._random, self._arrived
        risk = attack.chance_of_dying
        odds = risk / (1 - risk) * self.population.fatality * exp(YEARLY_FALL_IN_DEATHS * self._years_ago)
        is_fatal = random.random() < odds / (1 + odds)
        days = min(exp(random.gauss(0.7, 1)), 25) if is_fatal else 2 + exp(random.gauss(0.7, 0.55))
        self.ended = door + timedelta(minutes=round(1440 * days))
        self.status = (
            "died" if is_fatal else "care" if random.random() < (self._body.age - 70) / 100 else "home"
        )
        if attack.type == "stemi":
            self._reperfuse()
        else:
            self._catheterise(self._after(door, 60 * self.population.hours_to_angiography, 0.75), 0.88, 0.65)
        self.ended = max(self.ended, max(self.times.values()) + timedelta(hours=1 if is_fatal else 20))
        self._observe()
        self._body.attacks += 1
        self._body.is_recovering = True
        self._body.just_stopped = set()
        if not is_fatal:
            self._discharge()

    def _reperfuse(self) -> None:
        random, times, population = self._random, self.times, self.population
        slowness = (population.night_delay if self._is_out_of_hours else 1) * (1 + 0.04 * self._years_ago)
        slowness *= {"self": 1.45, "transfer": 0.75}.get(self._route, 1) * (1 if self._body.is_male else 1.08)
        start = max(self._arrived, times["ecg_at"])
        is_late = start - times["onset_at"] > timedelta(hours=12)
        if is_late or random.random() < 0.06:
            reason = "too_late" if is_late else random.choice(("contraindicated", "not_available", "other"))
            self.steps.append((start, {"reperfusion": "none", "no_reperfusion_reason": reason}))
            self._catheterise(self._after(start, 1500), 0.6, 0.6)
        elif self._route != "transfer" and random.random() < population.lysis + 0.02 * self._years_ago:
            needle = times["lysis_at"] = self._after(start, 0.42 * population.door_to_wire * slowness)
            given: Values = {"reperfusion": "lysis", "thrombolysis": True, "lytic_agent": "tenecteplase"}
            self.steps.append((needle, given))
            self._catheterise(self._after(needle, 900), 0.8, 0.8)
        else:
            self.steps.append((start, {"reperfusion": "primary_pci"}))
            puncture = self._after(start, (population.door_to_wire - 12) * slowness, 0.5)
            self.ended = max(self.ended, puncture)
            self._catheterise(puncture, 1, 1)

    def _catheterise(self, puncture: datetime, chance: float, chance_of_pci: float) -> None:
        random = self._random
        if random.random() >= chance or (self.status == "died" and puncture > self.ended):
            answer = "contraindicated" if random.random() < 0.35 else False
            self.steps.append((self.ended, {"angiography": answer, "pci": False}))
            return
        self.times["angiography_at"] = puncture
        has_stent = random.random() < chance_of_pci
        artery = "radial" if self._is_done(2) else random.choice(("femoral", "femoral", "femoral_needed"))
        values: Values = {"angiography": True, "access_artery": artery, "pci": has_stent}
        values["cabg"] = not has_stent and random.random() < 0.25
        if has_stent:
            self.times["wire_at"] = self._after(puncture, 12, 0.3)
            values["culprit_vessel"] = _CULPRITS[str(self.attack.on_arrival["mi_site"])]
            values["final_flow"] = random.choices("3210", (90, 6, 2, 2))[0]
        self.steps.append((puncture, values))

    def _observe(self) -> None:
        attack, random, body, door = self.attack, self._random, self._body, self._arrived
        peak = min(
            exp(random.gauss((7.7 if attack.type == "stemi" else 5.9) + 0.3 * attack.severity, 0.6)), 9000
        )
        first = 15 + 0.12 * peak if attack.on_arrival["marker_raised"] else random.uniform(6, 13)
        drawn = self._after(door, 18)
        for hours, value in ((0, first), (3, 15 + 0.6 * peak), (12, 15 + peak), (30, 15 + 0.5 * peak)):
            if (at := drawn + timedelta(hours=hours)) < self.ended:
                self.troponins.append((at, value))
        early = {"aspirin_on_arrival": 0.4, "anticoagulant_in_stay": 0.7}
        early |= {"ischaemic_risk_scored": 3.5, "bleeding_risk_scored": 5}
        self.steps.append((door, {key: self._is_done(forgotten) for key, forgotten in early.items()}))
        body.lvef = min(max(random.gauss(49 - 7 * attack.severity, 7), 15), 70)
        body.killip_class = int(attack.on_arrival["killip_class"])
        body.has_heart_failure = body.has_heart_failure or body.lvef < 35
        next_day = door + timedelta(hours=26)
        for key, value in (("lvef", body.lvef), ("ldl", body.treated_ldl * exp(random.gauss(0, 0.07)))):
            if self._is_done(1) and next_day < self.ended:
                self.steps.append((next_day, {key: value}))
        complications: Values = {
            "cardiogenic_shock": attack.on_arrival["killip_class"] == "4",
            "heart_failure_in_hospital": body.lvef < 35 or attack.on_arrival["killip_class"] != "1",
            "reinfarction": random.random() < 0.012,
            "major_bleeding": random.random() < 0.02,
            "stroke_in_hospital": random.random() < 0.007,
        }
        self.steps.append((self.ended, complications))

    def _discharge(self) -> None:
        random, body = self._random, self._body
        values: Values = {key: self._is_done(forgotten) for key, forgotten in _ROUTINES.items()}
        for key, (medicine, forgotten, contraindicated) in _MEDICINES.items():
            if (draw := random.random()) < contraindicated + 0.005:
                values[key] = "contraindicated" if draw < contraindicated else "declined"
            else:
                values[key] = self._is_done(forgotten)
            (body.medicines.add if values[key] is True else body.medicines.discard)(medicine)
        if values["p2y12_at_discharge"] is True:
            agents = ("ticagrelor", "prasugrel", "clopidogrel_needed")
            values["p2y12_agent"] = (
                random.choices(agents, (6, 2, 1))[0] if self._is_done(2) else "clopidogrel"
            )
        if values["statin_at_discharge"] is True:
            values["statin_intensity"] = "high" if self._is_done(1.5) else "moderate"
        values["aldosterone_antagonist_at_discharge"] = body.lvef <= 40 and self._is_done(5)
        values["anticoagulant_at_discharge"] = body.has_fibrillation
        if body.smoking == "current" and random.random() < 0.45:
            body.smoking = "former"
        self.steps.append((self.ended, values))
