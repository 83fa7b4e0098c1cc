"""Sequential patterns and rules. A sequence is what was recorded of one patient on each day.

A rule's usual rate is a mean over the patients who meet its "if": of everybody who was followed until that
day, the share in whom the "then" came later, within the gap. With a gap, meeting the "if" again is a further
chance, in proportion to the time that it adds. Undated records are left out.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from core.errors import UserError
from core.words import mid_sentence
from mining.algorithms.control import LIMIT_IN_MEMORY
from mining.algorithms.frequent.matching import Matcher
from mining.algorithms.frequent.sequences import MEASURES, Sequences, mine_sequences
from mining.algorithms.patterns import Collector, Patterns, offsets_of
from mining.algorithms.thresholds import Support
from mining.analyses import phrases
from mining.analyses.blocks import Result
from mining.analyses.parts import each_part
from mining.analyses.rules.conditions import DEATH, HEART_ATTACK, Vocabulary
from mining.analyses.rules.forms import ANYTHING, NOTHING
from mining.analyses.rules.histories import Histories
from mining.analyses.rules.matches import Matches
from mining.analyses.rules.readings import Items, Readings, make_daily_results
from mining.analyses.rules.rule import Rule
from mining.analyses.rules.selection import MOST_EXAMINED, Candidate, report, split, strength, strongest
from mining.analyses.study import Study
from mining.analyses.wording import in_words
from patients.warehouse.outcomes import ANY_ATTACK, refuse_selection_on

_DAYS = """
    CREATE OR REPLACE TEMP TABLE days AS
    SELECT *, ($first_row + row_number() OVER (ORDER BY patient, day) - 1)::INTEGER AS row,
           day - min(day) OVER (PARTITION BY patient) AS elapsed
    FROM (SELECT patient, day FROM daily UNION SELECT patient, day FROM some_visits
          UNION SELECT patient, day FROM some_attacks
          UNION SELECT patient, death_day FROM some_patients) dated
    WHERE day >= (SELECT coalesce(index_day, day) FROM some_patients WHERE patient = dated.patient)"""
_PATIENTS = """SELECT patient, hospital, sex, index_age AS age, last_day - index_day AS followed
    FROM some_patients SEMI JOIN days USING (patient) ORDER BY patient"""
_SOURCES = [
    # A lasting answer, such as a diagnosis, happens when it is first given, not each time it is noted.
    """SELECT row, variable, estimate, comparator, level, grade, distance
    FROM daily JOIN days USING (patient, day) JOIN variables USING (variable)
    WHERE kind != 'number' AND carries_forward
    QUALIFY level IS DISTINCT FROM lag(level) OVER (PARTITION BY patient, variable ORDER BY day)""",
    """SELECT row, variable, estimate, comparator, level, grade, distance
    FROM daily JOIN days USING (patient, day) JOIN variables USING (variable)
    WHERE kind = 'number' OR NOT carries_forward""",
    """SELECT row, 'age' AS variable, age AS estimate
    FROM some_visits JOIN days USING (patient, day) WHERE age IS NOT NULL""",
    # A "no" on the first day marks those of whom it is known whether they had the event.
    """SELECT row, 'heart_attack=' AS variable, 'yes' AS level
        FROM some_attacks JOIN days USING (patient, day)
    UNION ALL SELECT row, 'death=', 'yes' FROM some_patients JOIN days USING (patient) WHERE day = death_day
    UNION ALL SELECT row, 'heart_attack=', 'no' FROM some_patients JOIN days USING (patient)
        WHERE elapsed = 0 AND attacks IS NOT NULL
        AND patient NOT IN (SELECT patient FROM some_attacks WHERE day IS NULL)
    UNION ALL SELECT row, 'death=', 'no' FROM some_patients JOIN days USING (patient)
        WHERE elapsed = 0 AND (NOT is_dead OR death_day IS NOT NULL)""",
]


def prepare(study: Study) -> tuple[Matches, Readings, np.ndarray]:
    """Also each visit's days since its patient's first."""
    snapshot, gap = study.snapshot, study.settings["max_gap"]
    vocabulary = Vocabulary(study.catalogue, study.scope.usual_units)
    readings, times, people = Readings(snapshot, vocabulary), [], []
    for _ in each_part(snapshot):
        study.run.check()
        make_daily_results(snapshot)
        snapshot.rows(_DAYS, first_row=readings.row_count)
        times.append(snapshot.frame("SELECT elapsed FROM days ORDER BY row").elapsed.to_numpy())
        people.append(snapshot.frame(_PATIENTS))
        readings.row_count += len(times[-1])
        for source in _SOURCES:
            readings.add(source, is_part=True)
    patients, elapsed = pd.concat(people, ignore_index=True), np.concatenate(times)
    owners = np.cumsum(elapsed == 0, dtype=np.int32) - 1
    undated = snapshot.value("SELECT count(*) FROM patients") - len(patients)
    if undated and patients.empty:
        raise UserError(phrases.NO_FOLLOW_UP())

    def rows_at_risk(key: str) -> np.ndarray:
        """Those who had a lasting condition from the start cannot come to it later."""
        rows, variable = readings.rows_asked(key), study.catalogue.get(key.partition(":")[0])
        if not (variable and variable.is_lasting):
            return rows
        holding = readings.rows_with(key)
        return rows[~np.isin(owners[rows], owners[holding[elapsed[holding] == 0]])]

    matches = Histories(
        study,
        patients,
        Matcher(readings.rows_with, owners, elapsed, gap),
        vocabulary,
        {"kind": "sequences"} | ({"max_gap": str(gap)} if gap else {}),
        rows_at_risk,
        left_out={phrases.NO_DATED_VISIT(): undated} if undated else {},
    )
    return matches, readings, elapsed


def search(study: Study) -> Result:
    settings = study.settings
    then = settings["then"]
    if then == HEART_ATTACK:
        refuse_selection_on(ANY_ATTACK, study.snapshot.cohort, study.catalogue)
    matches, readings, times = prepare(study)
    searched, support = split(matches, are_rules=then != NOTHING)
    fixed = [] if then in (ANYTHING, NOTHING) else [then]
    items = readings.items([*fixed, *settings["conditions"]], [HEART_ATTACK, DEATH], settings)
    owners = matches.matcher.owners
    day_counts = np.bincount(owners)

    def histories_of(chosen: np.ndarray) -> Sequences:
        rows = chosen[owners]
        return Sequences(readings.baskets(items, rows), offsets_of(day_counts[chosen]), times[rows])

    if (day_counts < 2).all():
        study.notes.append(phrases.ONE_DAY_EACH())
    if then == NOTHING:
        title = phrases.COMMON_SEQUENCES()
        candidates = _patterns(study, histories_of(searched), items, support)
    else:
        title = phrases.WHAT_FOLLOWS()
        candidates = _rules(study, matches, histories_of, items, searched, support)
    if fixed:
        title = phrases.BEFORE(event=mid_sentence(matches.vocabulary[then].label))
    if settings["max_gap"]:
        title = phrases.EACH_STEP_WITHIN(title=title, span=in_words(settings["max_gap"]))
    return report(matches, items, candidates, title)


def _mine(
    study: Study, histories: Sequences, items: Items, least: Support, start: float, **options: Any
) -> Patterns:
    """Patterns; or, with a `min_confidence`, rules that have one condition on the right."""
    are_rules, then = "min_confidence" in options, study.settings["then"]
    found = Collector(MEASURES if are_rules else 1)

    def keep_rules(batch: Patterns) -> None:
        ends = batch.offsets[1:]
        is_wanted = batch.tokens[ends - 3] == len(items.keys)
        if then != ANYTHING:
            is_wanted &= batch.tokens[ends - 2] == items.keys.index(then)
        found(batch.take(is_wanted))

    control = replace(study.control(0.3, 0.7), limit=LIMIT_IN_MEMORY).stage(start, start + 0.5)
    mine_sequences(
        histories,
        least,
        keep_rules if are_rules else found,
        control,
        max_size=study.settings["max_conditions"] + are_rules,
        max_gap=study.settings["max_gap"],
        relatives=items.relatives(),
        **options,
    )
    return found.patterns()


def _steps(tokens: tuple[int, ...], items: Items) -> list[list[str]]:
    steps: list[list[str]] = [[]]
    for token in tokens[:-1]:
        if token < len(items.keys):
            steps[-1].append(items.keys[token])
        else:
            steps.append([])
    return steps


def _patterns(study: Study, histories: Sequences, items: Items, least: Support) -> dict[Rule, Candidate]:
    found = _mine(study, histories, items, least, 0)
    found = found.take(strongest(study, found.measures[:, 0], MOST_EXAMINED))
    return {
        Rule.of(steps): Candidate(support, support, support)
        for tokens, (support,) in found
        if len(steps := _steps(tokens, items)) > 1
    }


def _rules(
    study: Study,
    matches: Matches,
    histories_of: Callable[[np.ndarray], Sequences],
    items: Items,
    searched: np.ndarray,
    least: Support,
) -> dict[Rule, Candidate]:
    """Confidence and lift are tested afterwards, among those for whom the right side is known."""
    then = study.settings["then"]
    if then == ANYTHING:
        found = _mine(study, histories_of(searched), items, least, 0, min_confidence=0)
        lefts = found.measures[:, 2]
    else:
        # Only those who came to the right side can support a rule. The others need only shorter patterns.
        comparison = matches.comparison(then)
        searched = searched & comparison.among
        least = Support.parse(least.count(int(searched.sum())))
        found = _mine(study, histories_of(searched & comparison.event), items, least, 0, min_confidence=0)
        supports = dict(_mine(study, histories_of(searched), items, least, 0.5) if len(found) else ())
        lefts = np.array([supports[tokens[:-3]][0] for tokens, _ in found], np.int64)
    rights = found.tokens[found.offsets[1:] - 2]
    totals = np.zeros(len(items.keys), np.int64)
    for token in np.unique(rights):
        totals[token] = (searched & matches.comparison(items.keys[token]).event).sum()
    strengths = strength(found.measures[:, 0], lefts, totals[rights], searched.sum())
    chosen = strongest(study, strengths, MOST_EXAMINED, np.diff(found.offsets) == 5)
    return {
        Rule.of(_steps(tokens[:-3], items), items.keys[tokens[-2]]): Candidate(score, figures[0], left)
        for (tokens, figures), left, score in zip(
            found.take(chosen), lefts[chosen].tolist(), strengths[chosen].tolist(), strict=True
        )
    }
