"""The rules of an exported file, measured on another cohort. Nothing is searched for."""

import numpy as np

from core.errors import UserError
from mining.analyses.blocks import Result
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.analyses.rules import associations, sequences
from mining.analyses.rules.files import read_rule_file
from mining.analyses.rules.population import Population, measure, result_of
from mining.analyses.rules.rule import Rule
from mining.analyses.star import search as star
from mining.analyses.study import Study
from mining.models import Upload

KIND_MODULES = {"rules": associations, "sequences": sequences, "star": star}


def search(study: Study) -> Result:
    name, content = Upload.objects.named_content(study.settings["file"][0])
    definition, loaded = read_rule_file(name, content)
    settings = {key: value for key, value in definition.items() if key != "kind"}
    try:
        form = AnalysisForm(KINDS[definition["kind"]], study.scope, settings)
        form.check()
    except UserError as refusal:
        raise UserError(f"The settings in {name} do not fit here. {refusal}") from None
    original = Study(study.run, form, study.snapshot, None)
    population = KIND_MODULES[definition["kind"]].prepare(original)[0]
    if population.definition.get("group") != definition.get("group"):
        raise UserError(f"{name} compares groups, and these patients do not fall into two of them.")

    usable, faults = {}, []
    for rule, earlier in loaded:
        try:
            usable[_as_known_here(population, rule)] = earlier
        except UserError as fault:
            faults.append(str(fault))
    if not usable:
        raise UserError(f"No rule of {name} can be tested here. {faults[0]}")
    if faults:
        study.notes.append(f"{len(faults):,} of the {len(loaded):,} rules cannot be tested here. {faults[0]}")

    # None of these patients was searched, so all of them can confirm.
    measured = measure(study, population, list(usable), np.ones(len(population.patients), np.bool_))
    patterns = [
        pattern | {"folded": earlier["folded"], "earlier": earlier}
        for pattern, earlier in zip(measured, usable.values(), strict=True)
    ]
    study.notes.append("This is a fair test only if these patients had no part in finding the rules.")
    study.notes += original.notes
    return result_of(population, patterns, {}, f"Test of {name}", file=name)


def _as_known_here(population: Population, rule: Rule) -> Rule:
    vocabulary = population.vocabulary
    if (len(rule.steps) > 1 and not population.is_sequential) or (
        population.is_star and rule.right and not population.groups
    ):
        raise UserError(f'"{rule.notation[:80]}" is not of the kind that the file says it holds.')
    steps = ([vocabulary[key].key for key in step] for step in rule.steps)
    return Rule.of(steps, rule.right and vocabulary[rule.right].key)
