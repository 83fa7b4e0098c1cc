"""Association rules. A transaction is what was known of one patient at one visit."""

import numpy as np

from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.frequent.itemsets import SUPPORT
from mining.algorithms.frequent.matching import Matcher
from mining.algorithms.frequent.rules import LEFT_SUPPORT, MEASURES, RIGHT_SUPPORT, mine_rules
from mining.algorithms.patterns import Collector
from mining.analyses.blocks import Result
from mining.analyses.rules.conditions import OUTCOME, Vocabulary
from mining.analyses.rules.forms import ANYTHING, EVENT
from mining.analyses.rules.population import Population
from mining.analyses.rules.readings import Readings
from mining.analyses.rules.rule import Rule
from mining.analyses.rules.selection import MOST_EXAMINED, Candidate, report, split, strength, strongest
from mining.analyses.study import Study
from mining.analyses.wording import mid_sentence
from patients.warehouse.inputs import known_inputs

ABOUT_THE_PATIENT = ["sex=female", "sex=male", "age<50", "age>=50", "age>=60", "age>=70"]
_VISITS = {
    "first": "SELECT patient, hospital, sex, index_day, index_age AS age FROM patients ORDER BY patient",
    "latest": """SELECT patient, hospital, sex, day AS index_day, age FROM patients
        JOIN (SELECT patient, max(day) AS day, max(age) AS age FROM visits GROUP BY patient) USING (patient)
        ORDER BY patient""",
}


def prepare(study: Study) -> tuple[Population, Readings]:
    snapshot, definition, event, left_out = study.snapshot, {"kind": "rules"}, "", {}
    sources = [
        "SELECT row, 'age' AS variable, age AS estimate FROM people WHERE age IS NOT NULL",
        "SELECT row, 'sex=' AS variable, sex AS level FROM people WHERE sex != 'unknown'",
    ]
    if study.settings["then"] == EVENT:
        patients, outcome, left_out = study.labels.rows, study.labels.outcome, study.labels.left_out
        known = known_inputs(snapshot, patients, outcome.event)
        timing = f"within {outcome.span}" if outcome.horizon_days else "at the same visit"
        event = f"{outcome.event_name(study.catalogue)} {timing}"
        definition |= {
            "event": outcome.event,
            "index": outcome.index,
            "horizon_years": f"{outcome.horizon_years:g}",
        }
        sources.append("SELECT row, 'outcome=' AS variable, if(event, 'yes', 'no') AS level FROM people")
    else:
        patients = snapshot.frame(_VISITS[study.settings["visit"]])
        known = f"FROM ({snapshot.known_at('people')}) JOIN (SELECT patient, row FROM people) USING (patient)"
        definition |= {"then": ANYTHING, "visit": study.settings["visit"]}
    snapshot.sql.register(
        "people", patients.astype({"index_day": "Int32"}).assign(row=np.arange(len(patients)))
    )
    sources.append(
        f"""SELECT row, variable, estimate, comparator, level, grade, distance, index_day - day AS days_old
        FROM ({known})"""
    )
    vocabulary = Vocabulary(study.catalogue, study.scope.usual_units, event)
    readings = Readings(snapshot, vocabulary, len(patients), sources)
    matcher = Matcher(readings.rows_with, np.arange(len(patients)))
    population = Population(patients, matcher, vocabulary, definition, readings.rows_asked, left_out=left_out)
    return population, readings


def search(study: Study) -> Result:
    settings = study.settings
    population, readings = prepare(study)
    vocabulary, (searched, support) = population.vocabulary, split(study, population, are_rules=True)
    fixed = {EVENT: [OUTCOME], ANYTHING: []}.get(settings["then"], [settings["then"]])
    items = readings.items([*fixed, *settings["conditions"]], ABOUT_THE_PATIENT, settings["leave_out"])
    rights = fixed or [key for key in items.keys if not vocabulary[key].is_age_or_sex]
    baskets, control, candidates = readings.baskets(items), study.control(), {}
    # Weights for short follow-up move confidence and lift either way, so then they are tested afterwards.
    is_weighted = population.is_weighted
    for number, right in enumerate(rights):
        # Each right side is searched among those for whom it is known: a blank is not a "no".
        rows = np.flatnonzero(population.around(right)[0] & searched)
        found = Collector(MEASURES)
        mine_rules(
            baskets.take(rows),
            support,
            0 if is_weighted else settings["min_confidence"],
            found,
            control.stage(number / len(rights), (number + 1) / len(rights)),
            min_lift=0 if is_weighted else settings["min_lift"],
            kind=settings["itemsets"],
            max_size=settings["max_conditions"] + 1,
            consequent=[items.keys.index(right)],
            relatives=items.relatives(apart_from=vocabulary[right]),
        )
        rules = found.patterns()
        counts = rules.measures.T
        strengths = strength(counts[SUPPORT], counts[LEFT_SUPPORT], counts[RIGHT_SUPPORT], len(rows))
        chosen = strongest(study, strengths, MOST_EXAMINED // len(rights))
        for (tokens, figures), score in zip(rules.take(chosen), strengths[chosen].tolist(), strict=True):
            rule = Rule.of([[items.keys[token] for token in tokens[:-2]]], right)
            candidates[rule] = Candidate(score, figures[SUPPORT], figures[LEFT_SUPPORT])
    title = f"Rules for {mid_sentence(vocabulary[fixed[0]].label)}" if fixed else "Findings that go together"
    if study.outcome:
        title = f"Rules for {study.outcome.describe(study.catalogue)}"
    return report(study, population, items, searched, candidates, title)


def warm_up() -> None:
    """Load or compile the miner before anybody waits for it."""
    mine_rules(Baskets.of([[1, 2]]), 1, 0, Collector(MEASURES), kind="closed")
