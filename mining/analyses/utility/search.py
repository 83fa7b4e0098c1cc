"""High-utility patterns of a cohort's findings: found in one part of the patients, confirmed in the other.

A finding's utility is its variable's weight times its distance from normal: 1 to 3 grades, or 1 for an
answer. Age counts 1 from 50, 2 from 70 and 3 from 80. A learned utility is 20 times the finding's mean
contribution to the Naive Bayes log-odds. A pattern holds at most one threshold of each variable.
"""

from typing import Any

import numpy as np

from core.errors import UserError
from mining.algorithms.confirmation import Claim, Holders
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.transactions import Transactions
from mining.analyses import phrases
from mining.analyses.blocks import MOST_PATTERNS_KEPT, Entry, Measure, Pattern, PatternList, Result
from mining.analyses.evidence import judge
from mining.analyses.kind import Members
from mining.analyses.study import Study
from mining.analyses.utility.reuse import Searched, mine_reusing
from patients.warehouse.findings import Finding, says_a_thing_twice
from patients.warehouse.inputs import Findings, courses_at, features_at, findings_at, rows_by_finding

# With fewer events than this in the part that is searched, all its patients are searched.
FEWEST_EVENTS = 5
FINDINGS_RANKED = 15
FINDINGS_OVERLAPPED = 8
POINTS_PER_LOG_ODDS = 20
FEWEST_TO_LEARN_FROM = 10


def search(study: Study) -> Result:
    labels, settings, catalogue = study.labels, study.settings, study.catalogue
    rows, outcome = labels.rows, labels.outcome
    findings = findings_at(study.snapshot, rows, without=outcome.event, treatments=settings["treatments"])
    holders = Holders(findings.items, findings.offsets, len(findings.names))
    held_out = study.comparison.held_out
    searched = ~held_out
    if settings["among"] == "events":
        if (searched & rows.event).sum() >= FEWEST_EVENTS:
            searched &= rows.event.to_numpy()
        else:
            study.notes.append(phrases.FEW_EVENTS())

    variables = [Finding.read(name).variable for name in findings.names]
    if settings["weights"] == "catalogue":
        weights = [catalogue[key].weight if key in catalogue else 1 for key in variables]
        utilities = np.array(weights, np.int64) * findings.distances
    else:
        utilities = _learned(study, variables, holders, ~held_out)
    # What everybody has tells nobody apart.
    utilities[np.bincount(findings.items, minlength=len(variables)) == len(rows)] = 0
    query = _query(study, findings.names, utilities)
    transactions = Transactions.from_arrays(findings.items, utilities[findings.items], findings.offsets)
    mined, threshold, reuse = mine_reusing(
        study,
        Searched(findings.names, utilities, rows.patient.to_numpy()[searched], transactions.take(searched)),
        query,
    )
    if len(mined) > MOST_PATTERNS_KEPT:
        study.notes.append(phrases.WEIGHTIEST(kept=MOST_PATTERNS_KEPT, found=len(mined)))
    weight_of: dict[tuple[int, ...], int | None] = {
        items: utility for items, (utility,) in mined.head(min(len(mined), MOST_PATTERNS_KEPT))
    }
    # A finding that is too rare to weigh much can still mark a high risk, so each is tested by itself too.
    for item in query.required or sorted(set(range(len(variables))) - set(query.excluded)):
        weight_of.setdefault((item,), None)

    if "heart_attack" in outcome.event and study.snapshot.value(
        "SELECT count(*) FROM attacks WHERE type = 'mi_or_coronary_death'"
    ):
        study.notes.append(phrases.CORONARY_DEATHS())

    summary = {
        "event": outcome.event_name(catalogue),
        "events": int(rows.event.sum()),
        "rate": labels.rate,
        "left_out": labels.left_out,
        "searched": int(searched.sum()),
        "held_out": int(held_out.sum()),
        "weights": settings["weights"],
        "threshold": threshold,
        "score": study.score_name,
        "heaviest": int(mined.measures[0, 0]) if len(mined) else 1,
        "reuse": reuse,
        **_single_findings(study, findings, holders),
    }
    names = {name: _label(study, name) for name in findings.names}
    patterns = PatternList(_tested(study, findings.names, holders, weight_of), names)
    return Result(len(rows), [patterns], phrases.GOES_WITH(outcome=outcome.describe(catalogue)), summary)


def _label(study: Study, code: str) -> str:
    return Finding.read(code).label(study.catalogue, study.scope.usual_units)


def _query(study: Study, names: list[str], utilities: np.ndarray) -> UtilityQuery:
    settings = study.settings
    for finding in set(settings["required"]) - set(names):
        raise UserError(f"No patient of this cohort has {_label(study, finding)}.")
    required = {names.index(finding) for finding in settings["required"]}
    # Whoever leaves out a threshold leaves out those beyond it too.
    left_out = [Finding.read(code) for code in settings["excluded"]]
    beyond = {(each.variable, level) for each in left_out for level in each.levels(study.catalogue)}
    unwanted = {
        item
        for item, (variable, _, level) in enumerate(map(Finding.read, names))
        if (variable, level) in beyond or not utilities[item]
    }
    return UtilityQuery(
        min_utility=settings["min_utility"],
        top=None if settings["min_utility"] else settings["top"],
        max_size=settings["max_size"],
        required=required,
        excluded=unwanted - required,
        strategy=settings["strategy"],
    )


def _tested(
    study: Study, names: list[str], holders: Holders, weight_of: dict[tuple[int, ...], int | None]
) -> list[Pattern]:
    item_of = {name: item for item, name in enumerate(names)}
    variables = [Finding.read(name).variable for name in names]

    def match(parts: tuple[str, ...]) -> np.ndarray:
        return holders.rows_with([item_of[name] for name in parts])

    itemsets = sorted(weight_of, key=lambda items: (len(items), items))
    claims = [
        Claim(study.comparison, tuple(names[i] for i in items), tuple(variables[i] for i in items), match)
        for items in itemsets
    ]
    lists = [None if says_a_thing_twice(claim.variables) else 0 for claim in claims]
    patterns = [
        {"items": list(claims[number].parts), "utility": weight_of[itemsets[number]], **figures}
        for number, figures in judge(study, claims, lists)
    ]
    if study.comparison.event.all():  # No pattern is stronger than another, so the weightiest lead.
        patterns.sort(key=lambda pattern: -(pattern["utility"] or 0))
    return patterns


def _single_findings(study: Study, findings: Findings, holders: Holders) -> dict[str, Any]:
    """The commonest findings of the patients who had the event, and how many of them had each two."""
    event = study.labels.rows.event.to_numpy(bool)
    had_event = np.repeat(event, np.diff(findings.offsets))
    with_event, without = (
        np.bincount(findings.items[which], minlength=len(findings.names)) for which in (had_event, ~had_event)
    )
    # A variable is shown once, at its commonest step.
    by_variable: dict[str, int] = {}
    for item in np.argsort(-with_event, kind="stable").tolist():
        by_variable.setdefault(Finding.read(findings.names[item]).variable, item)
    ranked = list(by_variable.values())[:FINDINGS_RANKED]
    commonest = {item: int(with_event[item]) for item in ranked if with_event[item]}
    first = list(commonest)[:FINDINGS_OVERLAPPED]

    def entry(item: int) -> Entry:
        name = _label(study, findings.names[item])
        return Entry([name, commonest[item], Measure.count(without[item])], commonest[item])

    def overlap(one: int) -> Entry:
        both = {other: Measure.count(event[holders.rows_with([one, other])].sum()) for other in first}
        return Entry([Entry(both[other], commonest[other]) for other in first], commonest[one])

    return {"commonest": list(map(entry, commonest)), "overlap": list(map(overlap, first))}


def _learned(study: Study, variables: list[str], holders: Holders, training: np.ndarray) -> np.ndarray:
    """A finding's mean effect on the log-odds of those who have it. Held-out patients stay unseen."""
    from mining.algorithms.bayes import NaiveBayes

    rows = study.labels.rows
    if min(rows.event[training].sum(), (~rows.event[training]).sum()) < FEWEST_TO_LEARN_FROM:
        raise UserError(
            f"Learning weights needs about {2 * FEWEST_TO_LEARN_FROM} patients with the event and as many "
            "without. Use the catalogue's weights, or widen the cohort."
        )
    study.progress("Learning the weights", 0.2, 0.3)
    features = features_at(
        study.snapshot, rows, study.labels.outcome.event, treatments=study.settings["treatments"]
    ).join(courses_at(study.snapshot, rows))
    model = NaiveBayes().fit(features[training], rows.event[training], sample_weight=rows.weight[training])
    contributions = model.scorecard_.explain(features).contributions
    utilities = np.zeros(len(variables), np.int64)
    for item, key in enumerate(variables):
        members = holders.rows_with([item])
        if key in contributions and len(members := members[training[members]]):
            utilities[item] = max(
                0, round(POINTS_PER_LOG_ODDS * contributions[key].to_numpy()[members].mean())
            )
    return utilities


def members(study: Study, pattern: Pattern) -> Members:
    """The patients who have a pattern."""
    rows = study.labels.rows
    matching = rows[rows_by_finding(study.snapshot, rows, pattern["items"]).all(axis=1)]
    return Members(matching.patient.tolist(), matching.event.tolist())
