"""Runs the episode analysis: for each event of interest, on the patients who were at risk of it."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from core.words import mid_sentence
from mining.algorithms.confirmation import Claim
from mining.algorithms.episodes.curves import Curves
from mining.algorithms.episodes.miner import Criteria
from mining.algorithms.thresholds import exact
from mining.analyses import phrases
from mining.analyses.blocks import Pattern, PatternList, Result
from mining.analyses.episodes.controls import CaseControl
from mining.analyses.episodes.definition import STEPS
from mining.analyses.episodes.follow_up import FollowUp, follow_up
from mining.analyses.episodes.forerunners import Forerunners, fitting_gap, fitting_support
from mining.analyses.episodes.vocabulary import (
    DEATH,
    FIRST_ATTACK,
    SECOND_ATTACK,
    event_names,
    searched_events,
)
from mining.analyses.evidence import judge
from mining.analyses.kind import Members
from mining.analyses.study import Study
from mining.analyses.wording import in_words
from patients.warehouse import outcomes
from patients.warehouse.findings import says_a_thing_twice

STARTS = {FIRST_ATTACK: phrases.FROM_NO_ATTACK, SECOND_ATTACK: phrases.FROM_FIRST_ATTACK}
MOST_KEPT = 60  # Of each event's single forerunners, and of its sequences.
# The risks of a case-control comparison are those of its sample, so only its verdict is kept.
JUDGED = ("verdict", "q", "folded", "synergy")


class Found(NamedTuple):
    entry: Pattern
    claim: Claim
    forerunners: Forerunners
    is_wanted: bool  # It meets the thresholds among all the patients.


def search(study: Study) -> Result:
    names, chosen = event_names(study.catalogue, study.scope.usual_units), study.settings["consequent"]
    targets = [chosen] if chosen else [FIRST_ATTACK, SECOND_ATTACK, DEATH]
    if chosen == FIRST_ATTACK:
        outcomes.refuse_selection_on(outcomes.FIRST_ATTACK, study.snapshot.cohort, study.catalogue)
    elif not chosen and study.snapshot.cohort.had_attack is not None:
        targets.remove(FIRST_ATTACK)
    sections, found = [], []
    for number, target in enumerate(targets):
        start, end = 0.2 + 0.6 * np.array([number, number + 1]) / len(targets)
        section, entries = _before(study, target, mid_sentence(names[target]), start, end)
        sections.append(section | {"label": names[target]})
        found += entries

    applies = any("events" in section for section in sections)
    if not applies and not study.snapshot.value("SELECT count(*) FROM patients WHERE last_day > index_day"):
        study.notes[:] = [phrases.NO_FOLLOW_UP()]
    lists = [0 if _may_be_listed(each) else None for each in found]
    patterns, ranks = [], Counter[tuple[str, str]]()
    for number, figures in judge(study, [each.claim for each in found], lists):
        entry, _, forerunners, is_wanted = found[number]
        key, is_named = (forerunners.target, entry["sort"]), entry["sort"] == "named"
        if is_named or (is_wanted and ranks[key] < MOST_KEPT):
            ranks[key] += 1
            entry |= {name: figures[name] for name in JUDGED}
            entry |= {"rank": ranks[key], "curve": forerunners.curve(entry)}
            patterns.append(entry | {"items": [*entry["episode"][:-1], f"before {forerunners.target}"]})
    patterns.sort(key=lambda pattern: pattern["sort"] != "named")
    for section in sections:
        section |= {"rules_kept": ranks[section["event"], "sequence"]} if "events" in section else {}
    endings = {f"before {target}": f"Before {mid_sentence(names[target])}" for target in targets}
    title = phrases.BEFORE(event=mid_sentence(names[chosen])) if chosen else phrases.BEFORE_ANY()
    patients = study.snapshot.value("SELECT count(*) FROM patients")
    return Result(
        patients, [PatternList(patterns, names | endings)], title, {"sections": sections, "applies": applies}
    )


def _may_be_listed(found: Found) -> bool:
    is_trite = says_a_thing_twice(event.partition(":")[0] for event in found.entry["episode"])
    return found.is_wanted and (found.entry["ratio"] or 0) > 1 and not is_trite


def _follow(study: Study, target: str) -> FollowUp:
    settings = study.settings
    events = searched_events(study.catalogue, settings["variables"], settings["treatments"])
    return follow_up(study.snapshot, target, [*events, *filter(None, map(settings.get, STEPS))])


def _before(
    study: Study, target: str, name: str, start: float, end: float
) -> tuple[dict[str, Any], list[Found]]:
    settings, fewest = study.settings, study.scope.fewest_patients
    study.run.progress(start, f"Following patients up to {name}")
    followed = _follow(study, target)
    section: dict[str, Any] = {"event": target, "name": name, "who": STARTS.get(target, phrases.FROM_VISIT)()}
    if len(followed.onsets) < fewest:
        say = phrases.NEVER_FOLLOWED if fewest == 1 else phrases.SELDOM_FOLLOWED
        study.notes.append(say(event=name, fewest=fewest))
        return section, []

    max_gap, asked = settings["max_gap"] or fitting_gap(followed), settings["min_support"]
    # The frame would drop rarer episodes, so they are not searched for.
    min_support = max(asked.count(len(followed.exits)) if asked else fitting_support(followed), fewest)
    least = exact(f"{settings['min_confidence']:f}%")
    criteria = Criteria(
        min_support, least, max_gap, f"{settings['decrease']:f}%", settings["max_size"], [target]
    )
    held_out = study.held_out(followed.patients)
    forerunners = Forerunners(followed, target, max_gap, ~held_out)
    candidates, rule_count = forerunners.candidates(criteria, study.control((start + end) / 2, end))
    sorts = ["single" if len(steps) == 1 else "sequence" for steps, _ in candidates]
    if named := tuple(filter(None, map(settings.get, STEPS))):
        candidates.append((named, max_gap * len(named)))
        sorts.append("named")
    controls, found = CaseControl(followed, held_out, target, max_gap), []
    for (steps, window), sort in zip(candidates, sorts, strict=True):
        study.run.check()
        entry = forerunners.measure(steps, window)
        if sort == "named" and not (entry and PatternList([entry], {}).kept(fewest)):
            study.notes.append(phrases.NAMED_UNSEEN(event=name))
        elif entry:
            is_wanted = sort != "named" and entry["cases"] >= max(min_support, least * entry["left_sides"])
            found.append(Found(entry | {"sort": sort}, controls.claim(steps, window), forerunners, is_wanted))
    return section | {
        "patients": len(followed.exits),
        "events": len(followed.onsets),
        "median": in_words(np.ceil(np.median(followed.onsets))),
        "max_gap": in_words(max_gap),
        "min_support": min_support,
        "rules_found": rule_count,
    }, found


def members(study: Study, pattern: Pattern) -> Members:
    """Those who had the earlier events, and whether the last one followed."""
    followed = _follow(study, pattern["episode"][-1])
    curve = Curves(followed.histories, pattern["max_gap_days"]).of(pattern["episode"])
    rows, cases = (
        np.unique(part.patients[part.widths <= pattern["window_days"]])
        for part in (curve.prefix, curve.whole)
    )
    ids = followed.patients.patient.to_numpy()[rows]
    return Members(ids.tolist(), np.isin(rows, cases).tolist(), looks_ahead=True)
