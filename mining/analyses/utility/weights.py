"""Each finding's utility: from the catalogue, or learned."""

import numpy as np

from core.errors import UserError
from mining.algorithms.confirmation import Holders
from mining.analyses.study import Study
from patients.warehouse.inputs import Findings, features_at

POINTS_PER_LOG_ODDS = 20
FEWEST_TO_LEARN_FROM = 10


def utilities_of(
    study: Study, findings: Findings, holders: Holders, may_learn_from: np.ndarray
) -> np.ndarray:
    variables = [name.split(":")[0] for name in findings.names]
    if study.settings["weights"] == "catalogue":
        return np.array([study.catalogue[key].weight for key in variables], np.int64) * findings.distances
    return _learned(study, variables, holders, may_learn_from)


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
