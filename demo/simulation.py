"""Simulates one patient's years at a hospital, and returns the entries of their record."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random

from demo import encounters
from demo.encounters import Values
from demo.names import TRADITIONS, draw_name
from demo.populations import Population
from demo.risk_factors import RiskFactors
from patients.catalogue.current import Catalogue
from patients.models.variable import NO, YES
from patients.records import entries as fields
from patients.records.dates import DAYS_PER_YEAR, EXACT
from patients.records.entries import Entry
from patients.records.values import read_entry

REGISTRY_YEARS = 20
OLDEST = 99
_YEARLY_LOSS_TO_FOLLOW_UP = 0.008
_NEVER_BLANK = {"sbp", "dbp", "killip_class"}
_WHOLE_NUMBERS = {"sbp", "dbp", "heart_rate", "height", "lvef", "hs_troponin_t", "cigarettes_per_day"}


class EntryFactory:
    """Writes values in the hospital's units, through the product's validator."""

    def __init__(self, catalogue: Catalogue, units: dict[str, str]) -> None:
        self._catalogue, self._units = catalogue, units
        self._read = lru_cache(maxsize=None)(self._read_once)

    def entry(self, key: str, value: float | str | bool, day: int) -> Entry:
        if isinstance(value, bool):
            value = YES if value else NO
        elif not isinstance(value, str):
            if key in self._units:
                value = self._catalogue[key].in_unit(value, self._units[key])
            decimals = 0 if key in _WHOLE_NUMBERS or value >= 30 else 1 if value >= 2 else 2
            value = f"{value:.{decimals}f}"
        return Entry(key, EXACT, day, *self._read(key, value))

    def _read_once(self, key: str, typed: str) -> tuple[str, float | None, str, str]:
        unit = self._units.get(key) or (self._catalogue[key].unit if key in self._catalogue else "")
        entry = read_entry(self._catalogue, key, typed, unit=unit)
        return entry.text, entry.value, entry.comparator, entry.unit


class SimulatedPatient:
    """A lean one records only the first visit and the outcomes."""

    def __init__(
        self, random: Random, population: Population, factory: EntryFactory, today: int, lean: bool
    ) -> None:
        self._random, self._population, self._factory = random, population, factory
        self._today, self._lean = today, lean
        self._body = RiskFactors(random, population)
        self._told: Values = {}
        self._entries: list[Entry] = []
        # More joined in the early years, so that most patients have ten years behind them.
        self._day = today - 1 - int(REGISTRY_YEARS * DAYS_PER_YEAR * random.random() ** 0.7)

    @property
    def _years_ago(self) -> float:
        return (self._today - self._day) / DAYS_PER_YEAR

    def entries(self, doctor_ids: Sequence[int]) -> list[Entry]:
        self._register(doctor_ids)
        if self._random.random() < 0.04:
            is_alive = self._have_attack()
        else:
            is_alive = True
            self._visit_clinic(is_first=True)
        if is_alive:
            self._live_on()
        return self._entries

    def _register(self, doctor_ids: Sequence[int]) -> None:
        random, body, names = self._random, self._body, self._population.names
        tradition = TRADITIONS[random.choices(list(names), list(names.values()))[0]]
        given, family = draw_name(random, tradition, body.is_male)
        texts = {
            fields.GIVEN_NAME: given,
            fields.FAMILY_NAME: family,
            fields.SEX: "male" if body.is_male else "female",
            fields.DOCTOR: str(random.choice(doctor_ids)) if doctor_ids else "",
        }
        self._entries += [Entry(key, text=text) for key, text in texts.items() if text]
        self._entries.append(Entry(fields.BIRTH, EXACT, self._day - int(body.age * DAYS_PER_YEAR)))
        if not self._lean:
            self._write({"ethnicity": tradition.ethnicity, "previous_mi": False})

    def _live_on(self) -> None:
        random, body = self._random, self._body
        lost_on = self._day + random.expovariate(_YEARLY_LOSS_TO_FOLLOW_UP) * DAYS_PER_YEAR
        while True:
            is_recovering = "second_antiplatelet" in body.medicines
            years, step = min(
                (random.uniform(0.9, 1.1) if is_recovering else random.uniform(1.5, 4), "visit"),
                (0.1 + random.expovariate(body.yearly_attack_hazard()), "attack"),
                (0.01 + random.expovariate(body.yearly_death_hazard(self._years_ago)), "death"),
            )
            next_day = self._day + int(years * DAYS_PER_YEAR)
            if next_day >= min(self._today, lost_on):
                # The registry telephones everybody about once a year, and is behind with some.
                called_on = min(self._today, int(lost_on)) - int(random.expovariate(1 / 130))
                self._follow_to(max(self._day, called_on), fields.LAST_ALIVE)
                return
            self._day = next_day
            body.grow_older(years, random)
            if step == "death" or body.age > OLDEST:
                heart = 55 if body.attacks else 17
                causes = ("other_cardiac", "stroke", "other", "unknown")
                self._die(random.choices(causes, (heart, 12, 62, 6))[0])
                return
            if step == "visit":
                body.medicines.discard("second_antiplatelet")
                self._visit_clinic(is_first=False)
            elif not self._have_attack():
                return

    def _visit_clinic(self, is_first: bool) -> None:
        body, random = self._body, self._random
        encounters.review_medicines(body, random, self._population, self._years_ago)
        if is_first or not self._lean:
            values = encounters.clinic_visit(body, random, is_first) | self._news()
            if self._lean:
                values = {key: (values | {"bmi": body.bmi})[key] for key in encounters.LEAN}
            self._write(values, is_visit=True)

    def _have_attack(self) -> bool:
        """Whether the patient survives it."""
        body, random = self._body, self._random
        on_arrival = self._news()
        admission = encounters.admission(body, random, self._years_ago)
        risk = body.chance_of_dying_of_attack(admission.killip_class, self._years_ago)
        is_fatal = random.random() < risk * self._population.fatality
        self._entries.append(self._factory.entry(fields.HEART_ATTACK, admission.type, self._day))
        if self._lean:
            self._write({"killip_class": str(admission.killip_class)}, is_visit=True)
        else:
            given = dict.fromkeys(sorted(body.medicines), True)
            self._told |= given
            self._write(on_arrival | admission.values | given, is_visit=True)
            self._entries += [
                self._factory.entry("hs_troponin_t", value, self._day)._replace(time=time)
                for time, value in admission.troponins
            ]
        stay = min(int(random.expovariate(1 / 5)), 27) if is_fatal else random.randint(3, 9)
        self._day = min(self._day + stay, self._today)
        if not self._lean:
            self._entries.append(
                self._factory.entry("discharge_status", "died" if is_fatal else "home", self._day)
            )
        if is_fatal:
            self._die("mi")
        return not is_fatal

    def _news(self) -> Values:
        """The history that has changed since it was last written."""
        history = encounters.history(self._body)
        news = {key: answer for key, answer in history.items() if self._told.get(key) != answer}
        self._told = history
        return news

    def _die(self, cause: str) -> None:
        self._entries.append(Entry(fields.DEATH_CAUSE, text=cause))
        self._follow_to(self._day, fields.DEATH)

    def _follow_to(self, day: int, status: str) -> None:
        self._entries += [Entry(status, EXACT, day), Entry(fields.ATTACK_FOLLOW_UP, EXACT, day)]

    def _write(self, values: Values, is_visit: bool = False) -> None:
        chance, blanks, day = self._random.random, self._population.blanks, self._day
        if is_visit:
            self._entries.append(Entry(fields.VISIT, EXACT, day))
        self._entries += [
            self._factory.entry(key, value, day)
            for key, value in values.items()
            if chance() >= blanks or key in _NEVER_BLANK
        ]
