"""Association rules. A transaction is what was known of one patient at one visit."""

import numpy as np

from core.errors import UserError
from core.words import mid_sentence
from mining.algorithms.frequent.itemsets import SUPPORT
from mining.algorithms.frequent.matching import Matcher
from mining.algorithms.frequent.rules import LEFT_SUPPORT, MEASURES, RIGHT_SUPPORT, mine_rules
from mining.algorithms.patterns import Collector
from mining.analyses import phrases
from mining.analyses.blocks import Result
from mining.analyses.rules.conditions import OUTCOME, Vocabulary
from mining.analyses.rules.forms import ANYTHING, EVENT
from mining.analyses.rules.matches import Matches
from mining.analyses.rules.readings import Readings
from mining.analyses.rules.rule import Rule
from mining.analyses.rules.selection import MOST_EXAMINED, Candidate, report, split, strength, strongest
from mining.analyses.study import Study
from patients.warehouse.findings import AGE_STEPS
from patients.warehouse.inputs import known_inputs
from patients.warehouse.outcomes import FIRST_VISIT

ABOUT_THE_PATIENT = ["sex=female", "sex=male", "age<50", *(f"age>={step}" for step in AGE_STEPS)]
_VISITS = {
    "first": "SELECT patient, hospital, sex, index_day, index_age AS age FROM patients ORDER BY patient",
    "latest": """SELECT patient, hospital, sex, day AS index_day, age FROM patients
        JOIN (SELECT patient, max(day) AS day, max(age) AS age FROM visits GROUP BY patient) USING (patient)
        ORDER BY patient""",
}


def prepare(study: Study) -> tuple[Matches, Readings]:
    snapshot, definition, event, left_out = study.snapshot, {"kind": "rules"}, "", {}
    sources = [
        "SELECT row, 'age' AS variable, age AS estimate FROM people WHERE age IS NOT NULL",
        "SELECT row, 'sex=' AS variable, sex AS level FROM people WHERE sex != 'unknown'",
    ]
    if study.settings["then"] == EVENT:
        patients, outcome, left_out = study.scored_rows, study.labels.outcome, study.labels.left_out
        known = known_inputs(snapshot, patients, outcome.event, courses=True)
        event = outcome.event_name(study.catalogue)
        if outcome.horizon_days or outcome.index == FIRST_VISIT:
            event += f" within {outcome.span}" if outcome.horizon_days else " at the same visit"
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
    readings = Readings(snapshot, vocabulary, len(patients))
    for source in sources:
        readings.add(source)
    matcher = Matcher(readings.rows_with, np.arange(len(patients)))
    return Matches(study, patients, matcher, vocabulary, definition, readings.rows_asked, left_out), readings


def search(study: Study) -> Result:
    settings, outcome_form = study.settings, study.form.outcome_form
    if settings["then"] != EVENT and outcome_form and outcome_form.cleaned_data["horizon_years"]:
        raise UserError(
            "Rules that end in a finding look at one visit, so they take no horizon. Leave it blank, or "
            "choose the finding as the event to see what comes before it."
        )
    matches, readings = prepare(study)
    vocabulary, (searched, support) = matches.vocabulary, split(matches, are_rules=True)
    fixed = {EVENT: [OUTCOME], ANYTHING: []}.get(settings["then"], [settings["then"]])
    items = readings.items([*fixed, *settings["conditions"]], ABOUT_THE_PATIENT, settings)
    rights = fixed or [key for key in items.keys if not vocabulary[key].is_age_or_sex]
    baskets, control, candidates = readings.baskets(items), study.control(0.3, 0.7), {}
    # Weights for short follow-up move confidence and lift either way, so then they are tested afterwards.
    is_weighted = "weight" in matches.patients and (matches.patients.weight != 1).any()
    for number, right in enumerate(rights):
        # Each right side is searched among those for whom it is known: a blank is not a "no".
        rows = np.flatnonzero(matches.comparison(right).among & searched)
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
        chosen = strongest(study, strengths, MOST_EXAMINED // len(rights), np.diff(rules.offsets) == 3)
        for (tokens, figures), score in zip(rules.take(chosen), strengths[chosen].tolist(), strict=True):
            rule = Rule.of([[items.keys[token] for token in tokens[:-2]]], right)
            candidates[rule] = Candidate(score, figures[SUPPORT], figures[LEFT_SUPPORT])
    title = phrases.GO_TOGETHER()
    if fixed:
        ending = study.outcome.describe(study.catalogue) if study.outcome else vocabulary[fixed[0]].label
        title = phrases.RULES_FOR(outcome=mid_sentence(ending))
    return report(matches, items, candidates, title)
