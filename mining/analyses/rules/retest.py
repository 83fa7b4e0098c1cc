"""Applies rules that were found before: an exported file's to another cohort, and one to its patients."""

import numpy as np

from core.errors import UserError
from mining.algorithms.confirmation import confirm
from mining.analyses import phrases
from mining.analyses.blocks import Pattern, Result
from mining.analyses.evidence import stored_number
from mining.analyses.kind import AnalysisForm, Members
from mining.analyses.kinds import KINDS
from mining.analyses.rules import associations, sequences
from mining.analyses.rules.files import read_rule_file
from mining.analyses.rules.matches import Matches
from mining.analyses.rules.rule import Rule
from mining.analyses.rules.selection import describe, result_of
from mining.analyses.star import search as star
from mining.analyses.study import Study
from mining.models import Upload

KIND_MODULES = {"rules": associations, "sequences": sequences, "star": star}


def search(study: Study) -> Result:
    name, content = Upload.objects.named_content(study.settings["file"][0])
    definition, loaded = read_rule_file(name, content)
    try:
        original = _as_defined(study, definition)
    except UserError as refusal:
        raise UserError(f"The settings in {name} do not fit here. {refusal}") from None
    matches = KIND_MODULES[definition["kind"]].prepare(original)[0]
    if matches.definition.get("group") != definition.get("group"):
        raise UserError(f"{name} compares groups, and these patients do not fall into two of them.")

    usable, faults = {}, []
    for rule, earlier in loaded:
        try:
            usable[_as_known_here(matches, rule)] = earlier
        except UserError as fault:
            faults.append(str(fault))
    if not usable:
        raise UserError(f"No rule of {name} can be tested here. {faults[0]}")
    if faults:
        study.notes.append(phrases.UNTESTABLE(count=len(faults), loaded=len(loaded), reason=faults[0]))

    # None of these patients was searched, so all of them can confirm.
    matches.held_out = np.ones(len(matches.patients), np.bool_)
    patterns = describe(matches, list(usable), study.progress("Measuring the rules", 0.3, 0.6))
    for rule, earlier in usable.items():
        patterns[rule] |= {"folded": earlier["folded"], "earlier": earlier}
    rules = [rule for rule in usable if rule.right]
    evidence = confirm(list(map(matches.claim, rules)), study.progress("Checking the rules", 0.6, 1))
    for rule, each in zip(rules, evidence, strict=True):
        patterns[rule] |= {"q": stored_number(each.q), "verdict": each.verdict}
    study.no_score = ""  # No lines are chosen here.
    study.notes += [phrases.FAIR_TEST(), *original.notes]
    return result_of(matches, list(patterns.values()), {}, phrases.TEST_OF(file=name), file=name)


def _as_defined(study: Study, definition: dict[str, str]) -> Study:
    """The same patients, with the settings that the rules were found with."""
    settings = {key: value for key, value in definition.items() if key != "kind"}
    form = AnalysisForm(KINDS[definition["kind"]], study.scope, settings)
    form.check()
    return Study(study.run, form, study.snapshot, None, study.keeps_lost)


def _as_known_here(matches: Matches, rule: Rule) -> Rule:
    matches.check(rule)
    steps = ([matches.vocabulary[key].key for key in step] for step in rule.steps)
    return Rule.of(steps, rule.right and matches.vocabulary[rule.right].key)


def members(study: Study, pattern: Pattern) -> Members:
    """Those who meet a rule's "if", or have a sequence or a star pattern."""
    assert study.earlier is not None
    definition = study.earlier.summary["definition"]
    if study.earlier.kind != (kind := definition["kind"]):  # A test of exported rules has their file's.
        study = _as_defined(study, definition)
    matches, rule = KIND_MODULES[kind].prepare(study)[0], Rule.read(pattern["rule"])
    left, both = matches.holders(rule)
    has_event = bool(rule.right) and kind != "star"
    rows = left if has_event else both
    return Members(
        matches.patients.patient.to_numpy()[rows].tolist(),
        np.isin(rows, both).tolist() if has_event else [],
        looks_ahead="event" not in definition and definition.get("visit") != "first",
    )
