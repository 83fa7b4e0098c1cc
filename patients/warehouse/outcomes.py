"""Defines an outcome: an event, an index visit and a horizon. `labels` finds who had it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from core.errors import UserError
from core.phrases import phrase
from core.words import mid_sentence
from patients.catalogue.current import Catalogue
from patients.models import Variable
from patients.records.dates import DAYS_PER_YEAR
from patients.warehouse.cohorts import ATTACK, VISIT, Cohort
from patients.warehouse.conditions import BEFORE, RECORDED

FIRST_ATTACK, ANY_ATTACK, DEATH = "heart_attack", "any_heart_attack", "death"
EVENTS = {FIRST_ATTACK: "a first heart attack", ANY_ATTACK: "a heart attack, first or not", DEATH: "death"}
FIRST_VISIT, AT_FIRST_ATTACK = "first_visit", "first_attack"
INDEXES = {FIRST_VISIT: "the first visit", AT_FIRST_ATTACK: "the first heart attack"}
# A cohort of events, or one with a landmark, sets the index itself.
COHORT_INDEXES = {"attack": "the heart attack", "admission": "the admission", "landmark": "the landmark"}
# The risk models of the stages after a heart attack have these. No form offers them one by one.
DEATH_IN_HOSPITAL, DEATH_OR_ATTACK = "death_in_hospital", "death_or_attack"
STAGE_EVENTS = {DEATH_IN_HOSPITAL: "death in hospital", DEATH_OR_ATTACK: "death or another heart attack"}
AT_DISCHARGE, YEAR_ON = "discharge", "year_on"
STAGE_INDEXES = {AT_DISCHARGE: "discharge", YEAR_ON: "the first anniversary of discharge"}
LONGEST_HORIZON_YEARS = 50
# Why patients have no label. Results store the codes.
LEFT_OUT = {
    code: phrase(code, words)()
    for code, words in {
        "no_index": "had no index visit",
        "attack_first": "had the heart attack before the visit that chose them",
        "had_event": "had already had the event",
        "undated_event": "had the event on an unknown date",
        "no_answer": "had no recorded answer for the event",
        "not_followed": "were not followed up for the event",
        "hospital_too_short": "were at a hospital whose follow-up is too short",
        "lost_early": "were followed for less than the horizon (others stand in for them)",
    }.items()
}
# The variables that tell whether each event happened.
TELL_OF_DEATH = ["discharge_status", "dead_at_30_days", "mode_of_death"]
_TOLD_BY = {
    FIRST_ATTACK: ["heart_attack"],
    ANY_ATTACK: ["heart_attack"],
    DEATH: TELL_OF_DEATH,
    DEATH_IN_HOSPITAL: TELL_OF_DEATH,
}


def refuse_selection_on(event: str, cohort: Cohort, catalogue: Catalogue, *, at_index: bool = False) -> None:
    """Refuses a cohort that chooses its patients by the event. `at_index` is for a horizon of zero."""
    is_an_attack = event in (FIRST_ATTACK, ANY_ATTACK)
    if is_an_attack and (cohort.had_attack is False or (cohort.had_attack and cohort.unit == VISIT)):
        raise UserError(
            "A cohort chosen by who had a heart attack gives the answer away. Set that filter to either."
        )
    if is_an_attack and at_index and cohort.unit == ATTACK:
        raise UserError("A cohort of heart attacks gives the answer away: all of its patients had one.")
    for condition in cohort.conditions if at_index else []:
        is_about_it = condition.variable in _TOLD_BY.get(event, [event]) and condition.moment != BEFORE
        if is_about_it and (condition.test != RECORDED or is_an_attack):
            raise UserError(
                f'A cohort chosen by "{condition.describe(catalogue)}" gives the answer away. '
                "Remove that condition."
            )


@dataclass(frozen=True)
class Outcome:
    """`event` is one of EVENTS or a yes/no variable. A horizon of zero asks about the index visit itself."""

    event: str = FIRST_ATTACK
    index: str = FIRST_VISIT
    horizon_years: float = 10

    @property
    def horizon_days(self) -> int:
        return int(self.horizon_years * DAYS_PER_YEAR + 0.25)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def check(self, catalogue: Catalogue) -> None:
        variable = catalogue.get(self.event)
        is_an_answer = variable and variable.kind == Variable.Kind.YES_NO
        if self.event not in EVENTS | STAGE_EVENTS and not is_an_answer:
            raise UserError(f'The outcome "{self.event}" is not {", ".join(EVENTS)} or a yes/no variable.')
        if self.index in (AT_FIRST_ATTACK, "attack") and self.event == FIRST_ATTACK:
            raise UserError(
                'Nobody has a first heart attack after one. Choose "a heart attack, first or not".'
            )

    def in_cohort(self, cohort: Cohort, catalogue: Catalogue) -> "Outcome":
        """Counted from the cohort's own index, if it has one. Refuses a cohort that knows the future."""
        outcome = self
        if cohort.has_own_index and self.index not in STAGE_INDEXES:
            outcome = replace(self, index="landmark" if cohort.landmark_days else cohort.unit)
        outcome.check(catalogue)
        if outcome.index != AT_FIRST_ATTACK or outcome.event != ANY_ATTACK or cohort.had_attack is False:
            refuse_selection_on(outcome.event, cohort, catalogue, at_index=not outcome.horizon_days)
        if outcome.horizon_days:
            cohort.require_no_hindsight(catalogue)
            if outcome.event == DEATH and outcome.index == FIRST_VISIT and cohort.had_attack:
                raise UserError(
                    "Patients who had a heart attack lived until it, so their deaths cannot be counted from "
                    "the first visit. Count from the first heart attack."
                )
        return outcome

    def event_name(self, catalogue: Catalogue) -> str:
        """For the middle of a sentence: "a first heart attack", "coronary disease at angiography"."""
        if self.event == ANY_ATTACK:
            return "another heart attack" if self.index in (AT_FIRST_ATTACK, "attack") else "a heart attack"
        if name := (EVENTS | STAGE_EVENTS).get(self.event):
            return name
        name = catalogue[self.event].name
        return mid_sentence(name)

    @property
    def span(self) -> str:
        if self.horizon_years >= 1:
            return f"{self.horizon_years:g} year{'' if self.horizon_years == 1 else 's'}"
        return f"{self.horizon_days} days"

    def describe(self, catalogue: Catalogue) -> str:
        timing = f"within {self.span} of" if self.horizon_days else "at"
        return (
            f"{self.event_name(catalogue)} {timing} {(INDEXES | COHORT_INDEXES | STAGE_INDEXES)[self.index]}"
        )
