"""Runs the episode analysis: for each event of interest, on the patients who were at risk of it."""

from typing import Any

import numpy as np

from mining.algorithms.episodes.histories import Histories
from mining.algorithms.episodes.miner import Criteria, mine_episodes
from mining.analyses.blocks import Pattern, PatternList, Result
from mining.analyses.episodes.definition import STEPS
from mining.analyses.episodes.follow_up import follow_up
from mining.analyses.episodes.forerunners import Forerunners, fitting_gap, fitting_support
from mining.analyses.episodes.vocabulary import (
    DEATH,
    FIRST_ATTACK,
    SECOND_ATTACK,
    event_names,
    followed_variables,
)
from mining.analyses.study import Study
from mining.analyses.wording import in_words, mid_sentence

STARTS = {
    FIRST_ATTACK: "with no heart attack at their first visit",
    SECOND_ATTACK: "followed after a first heart attack",
}


def search(study: Study) -> Result:
    names, chosen = event_names(study.catalogue), study.settings["consequent"]
    targets = [chosen] if chosen else [FIRST_ATTACK, SECOND_ATTACK, DEATH]
    sections, patterns = [], []
    for number, target in enumerate(targets):
        start, end = 0.2 + 0.8 * np.array([number, number + 1]) / len(targets)
        section, entries = _before(study, target, mid_sentence(names[target]), start, end)
        sections.append(section | {"label": names[target]})
        patterns += entries
    # The lists take turns, so that the best of each is on the first page.
    patterns.sort(key=lambda pattern: (pattern["sort"] != "named", pattern["rank"]))
    endings = {f"before {target}": f"Before {mid_sentence(names[target])}" for target in targets}
    subject = mid_sentence(names[chosen]) if chosen else "a heart attack or death"
    patients = study.snapshot.value("SELECT count(*) FROM patients")
    listed = PatternList(patterns, names | endings)
    return Result(patients, [listed], f"What comes before {subject}", {"sections": sections})


def _before(
    study: Study, target: str, name: str, start: float, end: float
) -> tuple[dict[str, Any], list[Pattern]]:
    settings, fewest = study.settings, study.scope.fewest_patients
    steps = [settings[step] for step in STEPS if settings[step]]
    variables = settings["variables"] or [variable.key for variable in followed_variables(study.catalogue)]
    study.run.progress(start, f"Following patients up to {name}")
    followed = follow_up(study.snapshot, target, [*variables, *(step.partition(":")[0] for step in steps)])
    section: dict[str, Any] = {
        "event": target,
        "name": name,
        "who": STARTS.get(target, "followed from their first visit"),
    }
    if len(followed.onsets) < fewest:
        how_many = "No record shows" if fewest == 1 else f"Fewer than {fewest} records show"
        study.notes.append(f"{how_many} {name} during dated follow-up.")
        return section, []

    max_gap, asked = settings["max_gap"] or fitting_gap(followed), settings["min_support"]
    # The frame would drop rarer episodes, so they are not searched for.
    min_support = max(asked.count(len(followed.exits)) if asked else fitting_support(followed), fewest)
    criteria = Criteria(
        min_support,
        f"{settings['min_confidence']:f}%",
        max_gap,
        f"{settings['decrease']:f}%",
        settings["max_size"],
        [target],
    )
    forerunners = Forerunners(followed, target, criteria, study.control((start + end) / 2, end))
    rules, rule_count = forerunners.rules()
    entries = {"single": forerunners.single_events(), "sequence": rules}
    if steps:
        entries["named"] = list(filter(None, [forerunners.named(steps)]))
        if not PatternList(entries["named"], {}).kept(fewest):
            study.notes.append(
                f"The episode that you named was not seen, or too seldom to show, before {name}."
            )
    section |= {
        "patients": len(followed.exits),
        "events": len(followed.onsets),
        "median": in_words(np.ceil(np.median(followed.onsets))),
        "max_gap": in_words(max_gap),
        "min_support": min_support,
        "rules_found": rule_count,
        "rules_kept": len(rules),
    }
    return section, [
        entry
        | {"sort": sort, "rank": rank, "folded": not entry["verdict"] and sort != "named"}
        | {"items": [*entry["episode"][:-1], f"before {target}"]}
        for sort, listed in entries.items()
        for rank, entry in enumerate(listed, 1)
    ]


def warm_up() -> None:
    """Load or compile the miner before anybody waits for it."""
    criteria = Criteria(min_support=1, min_confidence=0, max_gap=1, decrease=1)
    mine_episodes(Histories.of([(1, 0, "a"), (1, 1, "b")]), criteria)
