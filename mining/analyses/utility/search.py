"""High-utility patterns of a cohort's findings: found in one part of the patients, confirmed in the other."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from core.errors import UserError
from mining.algorithms.confirmation import Holders, adds_nothing, repeats_stronger, weigh_evidence
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.result import RESERVE, mine_utility
from mining.algorithms.utility.transactions import Transactions
from mining.analyses.blocks import MOST_PATTERNS_KEPT, Entry, Measure, Pattern, PatternList, Result
from mining.analyses.study import Study
from mining.analyses.utility.definition import WEIGHTS
from mining.analyses.utility.reuse import Searched, mine_reusing
from patients.warehouse.inputs import Findings, features_at, findings_at

# With fewer events than this in the part that is searched, all its patients are searched.
FEWEST_EVENTS = 5
FINDINGS_RANKED = 15
FINDINGS_OVERLAPPED = 8
POINTS_PER_LOG_ODDS = 20
FEWEST_TO_LEARN_FROM = 10


def search(study: Study) -> Result:
    labels, settings, catalogue = study.labels, study.settings, study.catalogue
    rows, outcome = labels.rows, labels.outcome
    findings = findings_at(study.snapshot, rows, without=outcome.event)
    holders = Holders(findings.items, findings.offsets, len(findings.names))
    held_out = study.held_out(rows)
    searched = ~held_out
    if settings["among"] == "events":
        if (searched & rows.event).sum() >= FEWEST_EVENTS:
            searched &= rows.event.to_numpy()
        else:
            study.notes.append("Few patients had the event, so these are the patterns of all patients.")

    variables = [name.split(":")[0] for name in findings.names]
    if settings["weights"] == "catalogue":
        utilities = np.array([catalogue[key].weight for key in variables], np.int64) * findings.distances
    else:
        utilities = _learned(study, variables, holders, ~held_out)
    query = _query(study, findings.names, utilities)
    transactions = Transactions.from_arrays(findings.items, utilities[findings.items], findings.offsets)
    result, reuse = mine_reusing(
        study,
        Searched(findings.names, utilities, rows.patient.to_numpy()[searched], transactions.take(searched)),
        query,
    )
    mined = result.patterns
    if len(mined) > MOST_PATTERNS_KEPT:
        study.notes.append(
            f"Cut short: the {MOST_PATTERNS_KEPT:,} weightiest of {len(mined):,} patterns were tested."
        )
    weight_of: dict[tuple[int, ...], int | None] = {
        items: utility for items, (utility,) in mined.head(min(len(mined), MOST_PATTERNS_KEPT))
    }
    # Single findings are always tested too, so that a pattern has to add something to them.
    for item in query.required or sorted({item for items in weight_of for item in items}):
        weight_of.setdefault((item,), None)

    if "heart_attack" in outcome.event and study.snapshot.value(
        "SELECT count(*) FROM attacks WHERE type = 'mi_or_coronary_death'"
    ):
        study.notes.append(
            "Heart attacks here include coronary deaths outside hospital: the source counts both."
        )

    summary = {
        "event": outcome.event_name(catalogue),
        "events": int(rows.event.sum()),
        "rate": labels.rate,
        "left_out": labels.left_out,
        "searched": int(searched.sum()),
        "held_out": int(held_out.sum()),
        "weights": WEIGHTS[settings["weights"]],
        "threshold": result.threshold,
        "heaviest": int(mined.measures[0, 0]) if len(mined) else 1,
        "reuse": reuse,
        **_single_findings(study, findings, holders),
    }
    names = {name: study.catalogue.finding_label(name) for name in findings.names}
    patterns = PatternList(_tested(study, findings, holders, held_out, weight_of), names)
    return Result(len(rows), [patterns], f"Findings that go with {outcome.describe(catalogue)}", summary)


def _query(study: Study, names: list[str], utilities: np.ndarray) -> UtilityQuery:
    settings = study.settings
    for finding in set(settings["required"]) - set(names):
        raise UserError(f"No patient of this cohort has {study.catalogue.finding_label(finding)}.")
    required = {names.index(finding) for finding in settings["required"]}
    unwanted = {
        item for item, name in enumerate(names) if name in settings["excluded"] or not utilities[item]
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
    study: Study,
    findings: Findings,
    holders: Holders,
    held_out: np.ndarray,
    weight_of: dict[tuple[int, ...], int | None],
) -> list[Pattern]:
    """Confirmed patterns first, and the strongest evidence first among them."""
    progress = study.progress("Checking the patterns on other patients", 0.8, 1)

    def members() -> Iterator[np.ndarray]:
        for done, items in enumerate(weight_of):
            progress(done / len(weight_of))
            yield holders.rows_with(items)

    evidence = weigh_evidence(study.labels.rows, held_out, members())
    labels = [study.catalogue.finding_label(name) for name in findings.names]
    evidence = evidence.assign(
        folded=adds_nothing([frozenset(items) for items in weight_of], evidence, study.run.check),
        utility=pd.array(list(weight_of.values()), "Int64"),
        items=[[findings.names[item] for item in items] for items in weight_of],
        text=[" + ".join(labels[item] for item in items) for items in weight_of],
    )
    best_first = evidence.sort_values(["confirmed", "strength", "text"], ascending=[False, False, True])
    short_list, itemsets = best_first.index[best_first.confirmed & ~best_first.folded], list(weight_of)
    listed, event = (holders.rows_with(itemsets[row]) for row in short_list), study.labels.rows.event
    best_first.loc[short_list, "folded"] = np.array(repeats_stronger(listed, event.to_numpy(bool)), bool)
    stored = best_first.drop(columns="text").rename(columns={"confirmed": "verdict"})
    return json.loads(stored.to_json(orient="records", double_precision=6))


def _single_findings(study: Study, findings: Findings, holders: Holders) -> dict[str, Any]:
    """The commonest findings of the patients who had the event, and how many of them had each two."""
    event = study.labels.rows.event.to_numpy(bool)
    had_event = np.repeat(event, np.diff(findings.offsets))
    with_event, without = (
        np.bincount(findings.items[which], minlength=len(findings.names)) for which in (had_event, ~had_event)
    )
    ranked = np.argsort(-with_event, kind="stable")[:FINDINGS_RANKED]
    commonest = {item: int(with_event[item]) for item in ranked if with_event[item]}
    first = list(commonest)[:FINDINGS_OVERLAPPED]

    def counted(count: Any) -> Measure:
        return Measure(int(count), int(count))

    def entry(item: int) -> Entry:
        name = study.catalogue.finding_label(findings.names[item])
        return Entry([name, commonest[item], counted(without[item])], commonest[item])

    def overlap(one: int) -> Entry:
        both = {other: counted(event[holders.rows_with([one, other])].sum()) for other in first}
        return Entry([Entry(both[other], commonest[other]) for other in first], commonest[one])

    return {"commonest": list(map(entry, commonest)), "overlap": list(map(overlap, first))}


def warm_up() -> None:
    """Load or compile the miner before anybody waits for it."""
    mine_utility(
        Transactions.from_rows([{1: 1, 2: 1, 3: 1}] * 2), UtilityQuery(top=5, max_size=4), reserve=RESERVE
    )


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
    features = features_at(study.snapshot, rows, without=study.labels.outcome.event)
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
