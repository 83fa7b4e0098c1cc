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
from mining.analyses.kind import MOST_PATTERNS_KEPT, Found, Pattern
from mining.analyses.study import Study
from mining.analyses.utility.definition import WEIGHTS
from mining.analyses.utility.reuse import Searched, mine_reusing
from mining.analyses.utility.weights import utilities_of
from patients.warehouse.inputs import Findings, findings_at

# With fewer events than this in the part that is searched, all its patients are searched.
FEWEST_EVENTS = 5
FINDINGS_RANKED = 15
FINDINGS_OVERLAPPED = 8


def search(study: Study) -> Found:
    labels, settings = study.labels, study.settings
    rows, outcome = labels.rows, labels.outcome
    findings = findings_at(study.snapshot, rows, without=outcome.event)
    holders = Holders(findings.items, findings.offsets, len(findings.names))
    held_out = study.held_out(rows)
    if held_out.all():
        held_out[:] = False
    searched = ~held_out
    if settings["among"] == "events":
        if (searched & rows.event).sum() >= FEWEST_EVENTS:
            searched &= rows.event.to_numpy()
        else:
            study.notes.append("Few patients had the event, so these are the patterns of all patients.")

    utilities = utilities_of(study, findings, holders, ~held_out)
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
    for item in sorted(
        {item for items in weight_of for item in items} if not query.required else query.required
    ):
        weight_of.setdefault((item,), None)

    summary = {
        "title": f"Findings that go with {outcome.describe(study.catalogue)}",
        "event": outcome.event_name(study.catalogue),
        "patients": len(rows),
        "events": int(rows.event.sum()),
        "rate": labels.rate,
        "left_out": labels.left_out,
        "searched": int(searched.sum()),
        "held_out": int(held_out.sum()),
        "weights": WEIGHTS[settings["weights"]],
        "threshold": result.threshold,
        "heaviest": int(mined.measures[0, 0]) if len(mined) else 1,
        "reuse": reuse,
        "notes": _notes_on_events(study),
        **_single_findings(study, findings, holders),
    }
    return Found(_tested(study, findings, holders, held_out, weight_of), summary)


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
        labels=[[labels[item] for item in items] for items in weight_of],
        text=[" + ".join(labels[item] for item in items) for items in weight_of],
    )
    best_first = evidence.sort_values(["confirmed", "strength", "text"], ascending=[False, False, True])
    short_list, itemsets = best_first.index[best_first.confirmed & ~best_first.folded], list(weight_of)
    best_first.loc[short_list, "folded"] = np.array(
        repeats_stronger(
            (holders.rows_with(itemsets[row]) for row in short_list), study.labels.rows.event.to_numpy(bool)
        ),
        bool,
    )
    return json.loads(best_first.to_json(orient="records", double_precision=6))


def _single_findings(study: Study, findings: Findings, holders: Holders) -> dict[str, Any]:
    """The commonest findings of the patients who had the event, and how many of them had each two."""
    event = study.labels.rows.event.to_numpy(bool)
    had_event = np.repeat(event, np.diff(findings.offsets))
    with_event, without = (
        np.bincount(findings.items[which], minlength=len(findings.names)) for which in (had_event, ~had_event)
    )
    fewest = study.scope.fewest_patients
    commonest = [
        item
        for item in np.argsort(-with_event, kind="stable")[:FINDINGS_RANKED]
        if with_event[item] >= fewest
    ]
    first = commonest[:FINDINGS_OVERLAPPED]

    def shown(count: Any) -> int | None:
        return None if 0 < count < fewest else int(count)

    return {
        "commonest": [
            [study.catalogue.finding_label(findings.names[item]), int(with_event[item]), shown(without[item])]
            for item in commonest
        ],
        "overlap": [
            [shown(event[holders.rows_with([one, other])].sum()) for other in first] for one in first
        ],
    }


def _notes_on_events(study: Study) -> list[str]:
    has_coronary_deaths = study.snapshot.value(
        "SELECT count(*) FROM attacks WHERE type = 'mi_or_coronary_death'"
    )
    if has_coronary_deaths and "heart_attack" in study.labels.outcome.event:
        return ["Heart attacks here include coronary deaths outside hospital: the source counts both."]
    return []


def warm_up() -> None:
    """Load or compile the miner before anybody waits for it."""
    mine_utility(
        Transactions.from_rows([{1: 1, 2: 1, 3: 1}] * 2), UtilityQuery(top=5, max_size=4), reserve=RESERVE
    )
