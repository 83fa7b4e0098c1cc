"""Simulates one patient's years at a hospital, and returns the entries of their record."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from math import sin, tau
from random import Random
from zoneinfo import ZoneInfo

from demo import admissions, encounters
from demo.admissions import Stay
from demo.encounters import Values
from demo.letters import referral_letter
from demo.names import TRADITIONS, draw_name
from demo.populations import TYPICAL, Population
from demo.risk_factors import RiskFactors
from patients.catalogue.current import Catalogue
from patients.models.variable import NO, YES
from patients.notes.stored import letter_entry
from patients.records import entries as fields
from patients.records.dates import DAYS_PER_YEAR, EXACT, When, date_of
from patients.records.entries import Entry
from patients.records.times import Instant, time_entry
from patients.records.values import read_entry

REGISTRY_YEARS = 20
OLDEST = 99
_YEARLY_LOSS_TO_FOLLOW_UP = 0.008
_COLDEST_DAY = 15  # Of the year.
_NEVER_BLANK = {"sbp", "dbp", "killip_class", "discharge_status", "referring_hospital", "arrival_route"}
_ARRIVALS_BY_HOUR = [3, 3, 2, 2, 2, 3, 4, 5, 6, 7, 7, 7, 6, 6, 5, 5, 5, 5, 5, 4, 4, 4, 4, 3]
_FOLLOW_UPS = {30: 0.85, 365: 0.75}  # Days after discharge, and the share that is done.
_WHOLE_NUMBERS = {"sbp", "dbp", "heart_rate", "height", "lvef", "hs_troponin_t", "cigarettes_per_day"}


class EntryFactory:
    """Writes values in the hospital's units, through the product's validator."""

    def __init__(self, catalogue: Catalogue, units: dict[str, str], zone: str = "UTC") -> None:
        self._catalogue, self._units, self.zone = catalogue, units, zone
        self.now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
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

    def letter(self, text: str, day: int) -> Entry:
        return letter_entry(self._catalogue, text, When(EXACT, day))

    def _read_once(self, key: str, typed: str) -> tuple[str, float | None, str, str]:
        unit = self._units.get(key) or (self._catalogue[key].unit if key in self._catalogue else "")
        entry = read_entry(self._catalogue, key, typed, unit=unit)
        return entry.text, entry.value, entry.comparator, entry.unit


class SimulatedPatient:
    """A lean one records only the first visit, the core of each admission and the outcomes."""

    def __init__(
        self, random: Random, population: Population, factory: EntryFactory, today: int, lean: bool
    ) -> None:
        self._random, self._population, self._factory = random, population, factory
        self._today, self._lean = today, lean
        self._body = RiskFactors(random, population)
        self._told: Values = {}
        self._entries: list[Entry] = []
        self._follow_ups: list[int] = []
        self.record_after_transfer: list[Entry] = []  # At the hospital that this one sends patients to.
        # More joined in the early years, so that most patients have ten years behind them.
        self._day = today - 1 - int(REGISTRY_YEARS * DAYS_PER_YEAR * random.random() ** 0.7)

    @property
    def _years_ago(self) -> float:
        return (self._today - self._day) / DAYS_PER_YEAR

    def entries(self, doctor_ids: Sequence[int], is_in_hospital: bool = False) -> list[Entry]:
        """`is_in_hospital` makes a patient who came with a heart attack in the last two days."""
        random, entries, arrived = self._random, self._entries, None
        is_emergency = is_in_hospital or random.random() < self._population.emergencies
        if is_in_hospital:
            arrived = self._factory.now - timedelta(minutes=random.randrange(60, 48 * 60))
            self._day = Instant.of(arrived, self._factory.zone).day
        elif is_emergency:
            self._day = self._day_of_emergency()
        if is_emergency:
            # Of a few people, the one with the worst arteries has the attack.
            others = [RiskFactors(random, self._population) for _ in range(2)]
            self._body = max(self._body, *others, key=lambda body: body.artery_risk)
        self._register(doctor_ids)
        if not is_emergency:
            if self._population.has_letters:
                letter = referral_letter(self._body, random)
                entries.append(self._factory.letter(letter, self._day - random.randint(10, 40)))
            self._visit_clinic(is_first=True)
        if not is_emergency or self._have_attack(arrived):
            self._live_on()
        return entries

    def _day_of_emergency(self) -> int:
        """Most are in recent years. The calendar is squeezed around each winter, which gives it more."""
        last = self._today - 1
        day = last - DAYS_PER_YEAR * (self._random.expovariate(0.4) % REGISTRY_YEARS)
        then, now = (sin(tau * (each - _COLDEST_DAY) / DAYS_PER_YEAR) for each in (day, last))
        return round(day - self._population.winter_excess * (then - now) * DAYS_PER_YEAR / tau)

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
            years, step = min(
                (random.uniform(0.9, 1.1) if body.is_recovering else random.uniform(1.5, 4), "visit"),
                (0.1 + random.expovariate(body.yearly_attack_hazard()), "attack"),
                (0.01 + random.expovariate(body.yearly_death_hazard(self._years_ago)), "death"),
            )
            next_day = self._day + int(years * DAYS_PER_YEAR)
            contacted_on = self._make_contacts(before=min(next_day, self._today, lost_on))
            if next_day >= min(self._today, lost_on):
                # The registry telephones everybody about once a year, and is behind with some.
                called_on = min(self._today, int(lost_on)) - int(random.expovariate(1 / 130))
                self._follow_to(max(contacted_on, called_on), fields.LAST_ALIVE)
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
                body.is_recovering = False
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

    def _make_contacts(self, before: float) -> int:
        """Writes the follow-up contacts that fall due. Returns the last day on which the patient was seen."""
        day = self._day
        while self._follow_ups and self._follow_ups[0] < before:
            if (due := self._follow_ups.pop(0)) > day:
                day = due
                self._entries.append(Entry(fields.VISIT, EXACT, day, fields.FOLLOW_UP_CONTACT))
                self._write(encounters.follow_up(self._body, self._random), day=day)
        return day

    def _have_attack(self, arrived: datetime | None = None) -> bool:
        """Whether the patient leaves hospital alive, and lives beyond the first month."""
        random, zone = self._random, ZoneInfo(self._factory.zone)
        if arrived is None:
            clock = time(random.choices(range(24), _ARRIVALS_BY_HOUR)[0], random.randrange(60))
            arrived = datetime.combine(date_of(self._day), clock, zone).astimezone(UTC)
        attack = admissions.draw_attack(self._body, random, self._years_ago)
        stay = self._admit(attack, min(arrived, self._factory.now))
        if stay.status == "transferred":
            arrived = stay.ended + timedelta(minutes=random.randint(30, 55))
            if arrived > self._factory.now:
                return False
            self._move_to_receiving_hospital()
            stay = self._admit(attack, arrived, stay)
        if stay.ended > self._factory.now:
            return False
        if stay.status == "died":
            self._die("mi")
            return False
        dies_on = self._day + random.randint(1, 20)
        if random.random() < 0.2 * attack.chance_of_dying and dies_on < self._today:
            self._day = dies_on
            self._die("other_cardiac")
            return False
        done = [] if self._lean else [days for days, share in _FOLLOW_UPS.items() if random.random() < share]
        self._follow_ups = [self._day + days + random.randrange(8) for days in done]
        return True

    def _move_to_receiving_hospital(self) -> None:
        """The rest of this life is recorded there."""
        self.record_after_transfer += [entry for entry in self._entries if entry.variable in fields.IDENTITY]
        self._entries, self._population, self._told = self.record_after_transfer, TYPICAL, {}

    def _admit(self, attack: admissions.Attack, arrived: datetime, sent_from: Stay | None = None) -> Stay:
        """Writes as much of the stay as has happened, and moves on to its last day."""
        body, random, factory = self._body, self._random, self._factory
        local = arrived.astimezone(ZoneInfo(factory.zone))
        is_out_of_hours = local.weekday() >= 5 or not 8 <= local.hour < 18
        self._day = day = Instant.of(arrived, factory.zone).day
        history = self._news()
        stay = Stay(
            attack, body, random, self._population, arrived, is_out_of_hours, self._years_ago, sent_from
        )
        written = len(self._entries)
        self._entries.append(Entry(fields.VISIT, EXACT, day, fields.ADMISSION))
        self._entries.append(factory.entry(fields.HEART_ATTACK, attack.type, day))
        values = history | {
            key: value for at, step in stay.steps if at <= factory.now for key, value in step.items()
        }
        self._write({key: value for key, value in values.items() if key in admissions.LEAN or not self._lean})
        for key, at in stay.times.items():
            blanks = 0 if key in ("arrived_at", "discharged_at") else self._population.blanks
            if at <= factory.now and (key in admissions.LEAN or not self._lean) and random.random() >= blanks:
                instant = Instant.of(at, factory.zone, key == "onset_at" and random.random() < 0.4)
                self._entries.append(time_entry(key, instant, When(EXACT, day)))
        self._day = Instant.of(min(stay.ended, factory.now), factory.zone).day
        if not self._lean:
            for at, value in stay.troponins:
                if at <= factory.now:
                    drawn = Instant.of(at, factory.zone)
                    self._entries.append(
                        factory.entry("hs_troponin_t", value, drawn.day)._replace(time=drawn.clock)
                    )
            if stay.status in ("home", "care") and stay.ended <= factory.now:
                self._write(self._news())  # The medicines that go on, dated from the discharge.
        self._entries[written:] = [
            entry._replace(encounter=f"stay {day}") for entry in self._entries[written:]
        ]
        return stay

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

    def _write(self, values: Values, is_visit: bool = False, day: int | None = None) -> None:
        chance, blanks, day = self._random.random, self._population.blanks, day or self._day
        if is_visit:
            self._entries.append(Entry(fields.VISIT, EXACT, day))
        self._entries += [
            self._factory.entry(key, value, day)
            for key, value in values.items()
            if chance() >= blanks or key in _NEVER_BLANK
        ]
