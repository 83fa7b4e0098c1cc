"""Turns a text's findings into values for a visit or an admission, as a person would type them.

A proposal with a `doubt` is shown, but is not accepted unless a person chooses it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import fold_unit, unit_label
from patients.models import Variable
from patients.models.variable import NO, YES
from patients.notes.findings import ABSENT, ARRIVAL, BEFORE, DISCHARGE, HISTORY, PEAK, PRESENT, Finding
from patients.notes.times import is_ambiguous
from patients.notes.vocabulary import ASSAYS, TROPONIN, data
from patients.records import stages
from patients.records.display import usual_unit
from patients.records.encounters import ARRIVED_AT, DIED, DISCHARGE_STATUS, DISCHARGED_AT
from patients.records.entries import HEART_ATTACK, VISIT

_BEFORE_ARRIVAL = ("first_contact_at", "call_at", "onset_at")


@dataclass(frozen=True)
class Proposal:
    variable: str
    text: str  # "98 µmol/L", "yes", the code of an answer, or a time.
    span: tuple[int, int] | None  # None for a value that the text lacks, and that has to be typed.
    at: str | None = None  # The day and time of a result in a stay. Empty if it needs one and has none.
    doubt: str = ""
    unit: str = ""  # For a correction that is typed without one.
    weight: int = 0  # Among proposals for one value, a heavier one silently wins.
    dose: str = ""  # "atorvastatin 80 mg"


def propose(
    findings: Sequence[Finding],
    catalogue: Catalogue,
    usual_units: Mapping[str, str],
    *,
    is_admission: bool = False,
    is_on_arrival: bool = False,
    assays: Sequence[str] = (),
) -> list[Proposal]:
    """One for each value. `is_on_arrival` says that a result with no stated moment is an arrival's.

    A troponin is offered as each of `assays`, unless the text names its assay somewhere.
    """
    named = {each.variable for each in findings}.intersection(ASSAYS)
    unsure = {each.start for each in findings if each.variable == TROPONIN and len(named) != 1}
    findings = [
        replace(each, variable=key) if each.variable == TROPONIN else each
        for each in findings
        for key in ((sorted(named) or assays) if each.variable == TROPONIN else [each.variable])
    ]
    given = (findings, catalogue, usual_units)
    occasion = _Admission(*given, is_on_arrival) if is_admission else _Visit(*given)
    rivals: dict[tuple[str, object], list[Proposal]] = {}
    for proposal in occasion.proposals():
        if proposal.variable in catalogue or proposal.variable == HEART_ATTACK:
            if proposal.variable in ASSAYS and proposal.span and proposal.span[0] in unsure:
                doubt = f"The text does not say whether this is troponin T or I. {proposal.doubt}".strip()
                proposal = replace(proposal, doubt=doubt)
            place = proposal.text if proposal.at == "" else proposal.at
            rivals.setdefault((proposal.variable, place), []).append(proposal)
    return [_chosen(each, catalogue) for each in rivals.values()]


def visit_date(findings: Sequence[Finding]) -> str:
    """The day that the text gives for the visit, or else for all its dated results. Empty with none."""
    stated = [each.date for each in findings if each.variable == VISIT and each.date]
    dated = {each.date for each in findings if each.value is not None and each.date}
    return stated[0] if stated else dated.pop() if len(dated) == 1 else ""


def _chosen(rivals: list[Proposal], catalogue: Catalogue) -> Proposal:
    best = max(rivals, key=lambda each: (each.weight, not each.doubt, bool(each.dose)))
    equals = [each for each in rivals if (each.weight, bool(each.doubt)) == (best.weight, bool(best.doubt))]
    other = next((each for each in equals if each.text != best.text), None)
    if other is None:
        return best
    labels = catalogue[best.variable].levels if best.variable in catalogue else {}
    return replace(
        best, doubt=f"The text also has {labels.get(other.text, other.text)}. {best.doubt}".strip()
    )


def _proposal(finding: Finding, text: str, key: str = "", doubt: str = "", weight: int = 0) -> Proposal:
    span, dose = (finding.start, finding.end), finding.dose if text == YES else ""
    return Proposal(key or finding.variable, text, span, None, doubt, weight=weight, dose=dose)


def _may_be_earlier(day: str, began: str) -> bool:
    """A day without a year is taken to be of this stay. Of one that reads two ways, only the year counts."""
    years = [re.findall("[0-9]{4}", each) for each in (day, began)]
    if not all(years):
        return bool(years[0])
    return years[0] < years[1] if is_ambiguous(day) or is_ambiguous(began) else day < began


class _Visit:
    def __init__(
        self, findings: Sequence[Finding], catalogue: Catalogue, usual_units: Mapping[str, str]
    ) -> None:
        self._findings = [each for each in findings if each.status in (PRESENT, ABSENT, HISTORY)]
        self._catalogue, self._usual_units, self._date = catalogue, usual_units, visit_date(findings)

    def proposals(self) -> Iterator[Proposal]:
        for finding in self._findings:
            variable = self._catalogue.get(finding.variable)
            if finding.drug:
                yield from self._medicine(finding)
            elif finding.variable == HEART_ATTACK:
                yield from self._attack(finding)
            elif variable is None or not self._is_asked(variable):
                continue
            elif variable.kind == Variable.Kind.NUMBER and finding.status == PRESENT:
                yield self._measurement(finding, variable)
            elif variable.kind == Variable.Kind.CHOICE:
                yield from self._choice(finding, variable)
            elif variable.kind == Variable.Kind.YES_NO and (variable.is_lasting or finding.status != HISTORY):
                yield self._condition(finding, variable)

    def _is_asked(self, variable: Variable) -> bool:
        return not variable.is_known_later and variable.key not in data("proposals")["only_in_admission"]

    def _amount(self, finding: Finding, variable: Variable) -> Proposal:
        usual, units, doubt = fold_unit(usual_unit(variable, self._usual_units)), finding.units, ""
        size = variable.conversions[usual]
        unit = next((each for each in units if variable.conversions[fold_unit(each)] == size), None)
        if unit is None and len(units) > 1:
            doubt = "The text gives no unit."
        unit = unit_label(unit or (units[0] if units else finding.unit))
        upper = "" if finding.upper is None else f"-{finding.upper:.10g}"
        amount = f"{finding.comparator}{finding.value:.10g}{upper} {unit}".strip()
        return replace(_proposal(finding, amount, doubt=doubt), unit=unit)

    def _measurement(self, finding: Finding, variable: Variable) -> Proposal:
        proposal = self._amount(finding, variable)
        if finding.date and finding.date != self._date:
            return replace(proposal, doubt=f"The text dates it {finding.date}.")
        if finding.moment:
            return replace(proposal, doubt="It may be from a stay in hospital, and not from this visit.")
        return proposal

    def _choice(self, finding: Finding, variable: Variable) -> Iterator[Proposal]:
        if variable.key == "smoking":
            answer = finding.answer
            is_vague = finding.status == HISTORY and answer == "current"
            doubt = "The text does not say whether this goes on." if is_vague else ""
            yield _proposal(finding, answer, doubt=doubt, weight=int(answer in ("former", "never")))
        elif finding.status == PRESENT or (finding.status == HISTORY and variable.is_lasting):
            yield _proposal(finding, finding.answer)

    def _condition(self, finding: Finding, variable: Variable) -> Proposal:
        """A symptom that was there and then went was still there."""
        answer = _answer(finding, variable)
        return _proposal(finding, answer, weight=int(answer == YES and not variable.is_lasting))

    def _medicine(self, finding: Finding) -> Iterator[Proposal]:
        if (variable := self._catalogue.get(finding.variable)) and finding.status != HISTORY:
            yield _proposal(finding, _answer(finding, variable), weight=self._weight_of_medicine(finding))

    def _weight_of_medicine(self, finding: Finding) -> int:
        """Where one drug is stopped and another of its class is given, the class is still taken."""
        return 0 if finding.status == ABSENT else -1 if finding.drug in self._stopped else 1

    @cached_property
    def _stopped(self) -> set[str]:
        """Each drug whose last mention says that it is not taken."""
        last = {each.drug: each for each in self._findings if each.drug and each.status != HISTORY}
        return {drug for drug, each in last.items() if each.status == ABSENT}

    def _attack(self, finding: Finding) -> Iterator[Proposal]:
        if finding.status == PRESENT:
            doubt = "The text does not say when. A new heart attack is recorded as an admission."
            yield _proposal(finding, YES, "previous_mi", doubt)


class _Admission(_Visit):
    def __init__(
        self,
        findings: Sequence[Finding],
        catalogue: Catalogue,
        usual_units: Mapping[str, str],
        is_on_arrival: bool,
    ) -> None:
        super().__init__(findings, catalogue, usual_units)
        self._times = {each.variable: each for each in self._merged_times()}
        ends = [
            each for each in self._findings if each.variable == DISCHARGE_STATUS and each.status == PRESENT
        ]
        self._has_died = any(each.answer == DIED for each in ends)
        self._is_over = bool(ends) or DISCHARGED_AT in self._times
        self._is_on_arrival = is_on_arrival and not self._is_over

    def proposals(self) -> Iterator[Proposal]:
        began = min((each.date for each in self._times.values() if each.date), default="")
        earlier: dict[object, str] = {
            (each.start, each.end): each.date
            for each in self._findings
            if each.status == PRESENT and each.value is None and each.variable not in self._times
            if _may_be_earlier(each.date, began)
        }
        for proposal in super().proposals():
            variable = self._catalogue.get(proposal.variable)
            if (day := earlier.get(proposal.span)) and not (variable and variable.is_lasting):
                yield replace(proposal, doubt=f"The text dates it {day}, which may be before this stay.")
            else:
                yield proposal
        for finding in self._findings:
            if (best := self._times.get(finding.variable)) and (finding.clock or not best.clock):
                yield self._time(replace(finding, date=finding.date or best.date))

    def _is_asked(self, variable: Variable) -> bool:
        return not (self._has_died and variable.parent_id == "discharge_care")

    def _merged_times(self) -> Iterator[Finding]:
        """A letter's head may give the day, and its story the time."""
        by_variable: dict[str, list[Finding]] = {}
        for each in self._findings:
            if self._catalogue.is_time(each.variable):
                by_variable.setdefault(each.variable, []).append(each)
        for found in by_variable.values():
            best = next((each for each in found if each.clock), found[0])
            yield replace(best, date=best.date or next((each.date for each in found if each.date), ""))

    def _time(self, finding: Finding) -> Proposal:
        day, clock = finding.date, finding.clock.lstrip("~")
        doubt = ""
        if not day and finding.variable == ARRIVED_AT:
            day = self._day_of_arrival(clock)
            doubt = "" if day else "The text gives no day for this time."
        text = ("~" if finding.clock.startswith("~") else "") + f"{day} {clock}".strip()
        return _proposal(finding, text, doubt=doubt)

    def _day_of_arrival(self, clock: str) -> str:
        for earlier in (self._times[key] for key in _BEFORE_ARRIVAL if key in self._times):
            with suppress(ValueError):
                is_next_day = clock < earlier.clock.lstrip("~")
                return str(date.fromisoformat(earlier.date) + timedelta(is_next_day)) if earlier.clock else ""
        return ""

    def _measurement(self, finding: Finding, variable: Variable) -> Proposal:
        proposal, stamp = self._amount(finding, variable), f"{finding.date} {finding.clock}".strip()
        if not stages.is_serial(variable, stages.STAY):
            return proposal
        if stamp and finding.moment != ARRIVAL:
            return replace(proposal, at=stamp)
        if finding.moment == DISCHARGE and (left := self._times.get(DISCHARGED_AT)) and left.date:
            return replace(proposal, at=left.date)
        if finding.moment in (PEAK, DISCHARGE, BEFORE):
            return replace(proposal, at="", doubt="Give its day or time.")
        is_steady = variable.parent_id in data("proposals")["steady"] or variable.key == "hba1c"
        if finding.moment == ARRIVAL or self._is_on_arrival or is_steady:
            return replace(proposal, weight=int(finding.moment == ARRIVAL))
        return replace(proposal, doubt="The text does not say when. With no time, it counts as on arrival.")

    def _condition(self, finding: Finding, variable: Variable) -> Proposal:
        """What came during the stay must not pass for history, which the risk on arrival reads."""
        proposal, rules = super()._condition(finding, variable), data("proposals")
        is_before = finding.status == HISTORY or finding.moment == BEFORE
        if (later := rules["in_hospital"].get(variable.key)) and not is_before:
            return replace(proposal, variable=later, doubt="The text does not say whether this is new.")
        is_early = is_before or finding.moment == ARRIVAL or self._is_on_arrival or proposal.text == NO
        if variable.key in rules["before_or_on_arrival"] and not is_early:
            return replace(proposal, doubt="The text does not say that this was so by the arrival.")
        return proposal

    def _attack(self, finding: Finding) -> Iterator[Proposal]:
        if finding.status == PRESENT:
            yield _proposal(finding, finding.answer or "unspecified", weight=1 + bool(finding.answer))
        elif not finding.answer:
            yield _proposal(finding, NO, doubt="Is this the final diagnosis?")

    def _medicine(self, finding: Finding) -> Iterator[Proposal]:
        rules, key, moment = data("proposals"), finding.variable, finding.moment
        if finding.status == HISTORY:
            return
        if moment == BEFORE:
            if key in self._catalogue:
                yield _proposal(finding, _answer(finding, self._catalogue[key]))
        elif (acute := rules["in_stay"].get(key)) and (moment == ARRIVAL or key not in rules["at_discharge"]):
            yield _proposal(finding, _answer(finding), acute, weight=int(finding.status == PRESENT))
        elif key in rules["at_discharge"] and moment != ARRIVAL and not self._has_died:
            yield from self._at_discharge(finding, rules["at_discharge"][key])
        elif key in self._catalogue and key not in rules["at_discharge"] and moment != ARRIVAL:
            yield _proposal(finding, _answer(finding, self._catalogue[key]), doubt="Was it taken before?")

    def _at_discharge(self, finding: Finding, key: str) -> Iterator[Proposal]:
        is_stated = finding.moment == DISCHARGE
        is_sure = is_stated or (self._is_over and finding.status == ABSENT)
        doubt = "" if is_sure else "The text does not say that this is at discharge."
        # A reason for giving none says more than a plain no, and the list of medicines more than the story.
        weight = self._weight_of_medicine(finding) * 2 + bool(finding.answer)
        weight += 2 if is_stated and weight > 1 else 0
        yield _proposal(finding, _answer(finding), key, doubt, weight)
        if finding.status != PRESENT or weight < 0:
            return
        rules = data("proposals")
        drug = rules["generic_names"].get(finding.drug, finding.drug)
        if drug in rules["p2y12_agents"]:
            yield _proposal(finding, drug, "p2y12_agent", doubt, weight)
        if finding.value and finding.unit.lower() in ("mg", "") and drug in rules["statin_intensity"]:
            moderate, high = rules["statin_intensity"][drug]
            intensity = (
                "high" if finding.value >= high else "moderate" if finding.value >= moderate else "low"
            )
            yield _proposal(finding, intensity, "statin_intensity", doubt, weight)


def _answer(finding: Finding, variable: Variable | None = None) -> str:
    if finding.status != ABSENT:
        return YES
    return finding.answer if finding.answer and (not variable or finding.answer in variable.levels) else NO
