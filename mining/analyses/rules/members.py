"""The patients who meet a rule's "if", or have a sequence or a star pattern."""

import numpy as np

from mining.analyses.blocks import Pattern
from mining.analyses.kind import AnalysisForm, Members
from mining.analyses.kinds import KINDS
from mining.analyses.rules.retest import KIND_MODULES
from mining.analyses.rules.rule import Rule
from mining.analyses.study import Study


def members(study: Study, pattern: Pattern) -> Members:
    assert study.earlier is not None
    settings = dict(study.earlier.summary["definition"])
    kind = settings.pop("kind")
    if study.earlier.kind != kind:  # A test of exported rules takes its settings from their file.
        form = AnalysisForm(KINDS[kind], study.scope, settings)
        form.check()
        study = Study(study.run, form, study.snapshot, None, study.keeps_lost)
    matches, rule = KIND_MODULES[kind].prepare(study)[0], Rule.read(pattern["rule"])
    left, both = matches.holders(rule)
    has_event = bool(rule.right) and kind != "star"
    rows = left if has_event else both
    return Members(
        matches.patients.patient.to_numpy()[rows].tolist(),
        np.isin(rows, both).tolist() if has_event else [],
        looks_ahead="event" not in settings and settings.get("visit") != "first",
    )
