"""Rules as PMML 4.4: an AssociationModel, or a SequenceModel. An item's value is its condition's key."""

import re
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from core.errors import UserError
from core.small_counts import FEWEST_PATIENTS
from mining.algorithms.documents.xml import parse_xml
from mining.analyses.blocks import Pattern
from mining.analyses.rules.rule import Rule, RuleFile
from mining.models import Analysis

NAMESPACE = "http://www.dmg.org/PMML-4_4"
EXTENDER = "CardioMine"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LIMITS = ("confidence_low", "confidence_high", "lift_low", "lift_high")
_LATER = {"delimiter": "acrossTimeWindows", "gap": "unknown"}


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    given = {name: _NOT_XML.sub(" ", str(value)) for name, value in attributes.items() if value is not None}
    return SubElement(parent, tag, given)


def _numbered(prefix: str, things: Iterable[Any]) -> dict[Any, str]:
    return {thing: f"{prefix}{number}" for number, thing in enumerate(dict.fromkeys(things), 1)}


def write_pmml(analysis: Analysis, patterns: list[Pattern]) -> bytes:
    summary, is_sequential = analysis.summary, analysis.summary["definition"]["kind"] == "sequences"
    rules = {Rule.read(each["rule"]): each for each in patterns if each["patients"] >= FEWEST_PATIENTS}
    root = Element("PMML", xmlns=NAMESPACE, version="4.4")
    header = _add(root, "Header", description=f"{analysis.title}. {analysis.cohort_text}.")
    for name, value in summary["definition"].items():
        _add(header, "Extension", extender=EXTENDER, name=name, value=value)
    _add(header, "Application", name=EXTENDER, version=analysis.program_version)
    annotation = _add(header, "Annotation")
    annotation.text = f"Rules that rest on fewer than {FEWEST_PATIENTS} patients are left out."
    usages = {"patient": "group", **({"day": "order"} if is_sequential else {}), "condition": "active"}
    dictionary = _add(root, "DataDictionary", numberOfFields=len(usages))
    for name in usages:
        optype, data_type = ("continuous", "integer") if name == "day" else ("categorical", "string")
        _add(dictionary, "DataField", name=name, optype=optype, dataType=data_type)
    if rules:
        model = _add(root, "SequenceModel" if is_sequential else "AssociationModel", modelName=analysis.title)
        schema = _add(model, "MiningSchema")
        for name, usage in usages.items():
            _add(schema, "MiningField", name=name, usageType=usage)
        (_write_sequences if is_sequential else _write_associations)(model, summary, rules)
    indent(root)
    return tostring(root, "UTF-8", xml_declaration=True)


def _write_itemsets(
    model: Element, summary: dict[str, Any], rules: dict[Rule, Pattern]
) -> dict[Any, Element]:
    items = _numbered("item", (key for rule in rules for key in rule.keys))
    for key, item_id in items.items():
        _add(model, "Item", id=item_id, value=key, mappedValue=summary["item_labels"].get(key))
    sets = (keys for rule in rules for keys in (*rule.steps, (rule.right,)) if keys != ("",))
    itemsets = {}
    for keys, set_id in _numbered("set", sets).items():
        itemsets[keys] = _add(model, "Itemset", id=set_id, numberOfItems=len(keys))
        for key in keys:
            _add(itemsets[keys], "ItemRef", itemRef=items[key])
    return itemsets


def _extend(element: Element, pattern: Pattern) -> None:
    """With what PMML has no attribute for."""
    values = {name: str(pattern[name]) for name in _LIMITS if pattern.get(name) is not None}
    values |= {"redundant": "true"} if pattern["folded"] else {}
    element[:0] = [Element("Extension", extender=EXTENDER, name=name, value=values[name]) for name in values]


def _write_associations(model: Element, summary: dict[str, Any], rules: dict[Rule, Pattern]) -> None:
    itemsets = _write_itemsets(model, summary, rules)
    for rule, pattern in rules.items():
        element = itemsets[rule.steps[0]]
        if rule.right:
            figures = {name: pattern[name] for name in ("support", "confidence", "lift")}
            sides = {"antecedent": element.get("id"), "consequent": itemsets[rule.right,].get("id")}
            element = _add(model, "AssociationRule", **sides, **figures)
        else:
            element.set("support", str(pattern["support"]))
        _extend(element, pattern)
    totals = {
        "functionName": "associationRules",
        "numberOfTransactions": summary["patients"],
        "minimumSupport": min(pattern["support"] for pattern in rules.values()),
        "minimumConfidence": min(pattern.get("confidence", 0) for pattern in rules.values()),
        "numberOfItems": len(model.findall("Item")),
        "numberOfItemsets": len(itemsets),
        "numberOfRules": len(model.findall("AssociationRule")),
    }
    model.attrib |= {name: str(value) for name, value in totals.items()}


def _write_sequences(model: Element, summary: dict[str, Any], rules: dict[Rule, Pattern]) -> None:
    model.attrib |= {"functionName": "sequences", "numberOfTransactionGroups": str(summary["patients"])}
    gap = summary["definition"].get("max_gap")
    _add(model, "Constraints", maximumItemsetSeparationTime=gap, maximumAntConsSeparationTime=gap)
    itemsets, sequences = _write_itemsets(model, summary, rules), {}
    sides = (steps for rule in rules for steps in (rule.steps, ((rule.right,),)) if steps != (("",),))
    for steps, sequence_id in _numbered("sequence", sides).items():
        sequences[steps] = _add(model, "Sequence", id=sequence_id, numberOfSets=len(steps))
        for number, keys in enumerate(steps):
            if number:
                _add(sequences[steps], "Delimiter", **_LATER)
            _add(sequences[steps], "SetReference", setId=itemsets[keys].get("id"))
    for number, (rule, pattern) in enumerate(rules.items(), 1):
        element = sequences[rule.steps]
        if rule.right:
            figures = {name: pattern[name] for name in ("confidence", "lift")}
            element = _add(
                model, "SequenceRule", id=f"rule{number}", numberOfSets=len(rule.steps) + 1, **figures
            )
            left, right = (sequences[steps].get("id") for steps in (rule.steps, ((rule.right,),)))
            _add(_add(element, "AntecedentSequence"), "SequenceReference", seqId=left)
            _add(element, "Delimiter", **_LATER)
            _add(_add(element, "ConsequentSequence"), "SequenceReference", seqId=right)
        element.attrib |= {"occurrence": str(pattern["patients"]), "support": str(pattern["support"])}
        _extend(element, pattern)


def read_pmml(name: str, content: bytes) -> RuleFile:
    root = parse_xml(content, name)
    extensions = root.iterfind(f"{{*}}Header/{{*}}Extension[@extender='{EXTENDER}']")
    definition = {each.get("name", ""): each.get("value", "") for each in extensions}

    def referred(known: dict[Any, Any], element: Element, attribute: str) -> Any:
        if element.get(attribute) not in known:
            raise UserError(
                f'{name} refers to "{element.get(attribute, "")[:40]}", which it does not define.'
            )
        return known[element.get(attribute)]

    def gather(tag: str, part: str, attribute: str, known: dict[Any, Any]) -> dict[Any, Any]:
        return {
            whole.get("id"): [referred(known, each, attribute) for each in whole.iterfind(f"{{*}}{part}")]
            for whole in found(tag)
        }

    def found(tag: str) -> list[Element]:
        return root.findall(f"*/{{*}}{tag}")

    def rule_of(steps: list[list[str]], right: list[list[str]]) -> Rule:
        if [len(keys) for keys in right] != [1]:
            raise UserError(f"{name} has a rule without exactly one condition on its right side.")
        return Rule.of(steps, right[0][0])

    itemsets = gather(
        "Itemset", "ItemRef", "itemRef", {item.get("id"): item.get("value", "") for item in found("Item")}
    )
    sequences = gather("Sequence", "SetReference", "setId", itemsets)
    rules = [
        (rule_of([referred(itemsets, each, "antecedent")], [referred(itemsets, each, "consequent")]), each)
        for each in found("AssociationRule")
    ]
    for each in found("SequenceRule"):
        sides = [referred(sequences, side, "seqId") for side in each.iterfind("*/{*}SequenceReference")]
        rules.append((rule_of(*sides) if len(sides) == 2 else rule_of([], []), each))
    rules = (
        rules
        or [(Rule.of(sequences[each.get("id")]), each) for each in found("Sequence")]
        or [(Rule.of([itemsets[each.get("id")]]), each) for each in found("Itemset")]
    )
    folded = "{*}Extension[@name='redundant']"
    return definition, [
        (rule, {**each.attrib, "folded": str(each.find(folded) is not None)}) for rule, each in rules
    ]
