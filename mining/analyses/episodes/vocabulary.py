"""The events that the episode analysis follows, and their words.

An event is an outcome, or "variable:level": the variable took that answer, or reached that grade or went
beyond it.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from django.template.defaultfilters import pluralize

from core.words import mid_sentence
from mining.analyses import phrases
from mining.analyses.blocks import Pattern
from mining.analyses.wording import in_words, percent
from patients.catalogue.current import Catalogue
from patients.models import Variable
from patients.warehouse.findings import Finding, findings_met, findings_of
from patients.warehouse.outcomes import TELL_OF_DEATH

FIRST_ATTACK, SECOND_ATTACK, DEATH = "first_heart_attack", "second_heart_attack", "death"
OUTCOMES = phrases.OUTCOMES


def followed_variables(catalogue: Catalogue) -> list[Variable]:
    """Those that can be abnormal, and so give events."""
    return [v for v in catalogue.recordable if any(map(v.distance, v.levels))]


def event_names(catalogue: Catalogue, units: Mapping[str, str]) -> dict[str, str]:
    """Every event that can occur, with its name in the hospital's units."""
    return OUTCOMES | {
        event: _name(catalogue, units, variable, event.partition(":")[2])
        for variable in followed_variables(catalogue)
        for event in _events_of(variable)
    }


def searched_events(catalogue: Catalogue, chosen: Collection[str], treatments: bool) -> list[str]:
    """The events of the `chosen` variables, or else of all but those that only record a death.

    Of a treatment, only its stopping counts unless it is asked for: the ill are the ones who start one.
    """
    events = []
    for variable in followed_variables(catalogue):
        if variable.key in chosen if chosen else variable.key not in TELL_OF_DEATH:
            is_care = variable.key in catalogue.treatments and not (treatments or chosen)
            events += [event for event in _events_of(variable) if not is_care or event.endswith(":no")]
    return events


def lasts(variable: Variable) -> bool:
    """Whether a reading stands until the next, so that only its changes are events."""
    return variable.is_lasting or variable.kind == Variable.Kind.NUMBER


def states_of(variable: Variable) -> Iterator[tuple[str, str, str, bool]]:
    """A series, a level, the event of its coming in that series or "", and whether it is abnormal there.

    Each cut point of a measurement is a series of its own, and so is being normal.
    """
    for level in variable.levels:
        is_abnormal = variable.distance(level) > 0
        if variable.kind == Variable.Kind.NUMBER:
            yield variable.key, level, "" if is_abnormal else f"{variable.key}:normal", is_abnormal
            met = findings_met(variable, level)
            for cut in findings_of(variable):
                yield cut.code, level, f"{variable.key}:{cut.level}" if cut in met else "", cut in met
        elif lasts(variable) or is_abnormal:
            yield variable.key, level, f"{variable.key}:{level}", is_abnormal


def _events_of(variable: Variable) -> list[str]:
    return list(dict.fromkeys(event for _, _, event, _ in states_of(variable) if event))


def _name(catalogue: Catalogue, units: Mapping[str, str], variable: Variable, level: str) -> str:
    if variable.kind == Variable.Kind.NUMBER and level == "normal":
        return phrases.BACK_TO_NORMAL(name=variable.label)
    if variable.kind == Variable.Kind.NUMBER:
        return Finding.at(variable, level).label(catalogue, units)
    if variable.is_lasting and variable.key in catalogue.treatments and level in ("yes", "no"):
        return (phrases.STARTED if level == "yes" else phrases.STOPPED)(name=variable.label)
    if level == "no" and not variable.distance(level):
        return phrases.NO_LONGER(name=variable.label)
    return variable.finding(level)


def in_turn(labels: list[str]) -> str:
    return ", then ".join([labels[0], *map(mid_sentence, labels[1:])])


def word_episode(summary: Mapping[str, Any], pattern: Pattern) -> Pattern:
    *steps, target = pattern["episode"]
    labels, window = [summary["item_labels"][step] for step in steps], in_words(pattern["window_days"])
    consequent = next(section["label"] for section in summary["sections"] if section["event"] == target)
    left = in_turn(labels) + ("," if steps[1:] else "")
    share = percent(pattern["confidence"])
    cases, patients = pattern["cases"], pattern["patients"]
    return {
        "text": f"{left} is followed by {mid_sentence(consequent)} within {window} in {share} of cases "
        f"({cases:,} case{pluralize(cases)}, {patients:,} patient{pluralize(patients)})",
        "labels": labels,
        "consequent": consequent,
        "window": window,
        "median": pattern["median_days"] and in_words(pattern["median_days"]),
        "is_clear": pattern["verdict"],  # The API's name for it.
    }
