"""Rules as CSV, and reading an exported file of either format."""

import math
from typing import Any
from urllib.parse import parse_qsl, urlencode

from core.csv_files import UnreadableFile, csv_text, decode, read_rows, unguard
from core.errors import UserError
from mining.analyses.blocks import Pattern
from mining.analyses.line_notes import LINE_COLUMNS
from mining.analyses.rules.marks import with_marks
from mining.analyses.rules.pmml import read_pmml
from mining.analyses.rules.rule import Rule, RuleFile
from mining.models import Analysis

COLUMNS = {
    "text": "In words",
    "patients": "Patients",
    "left_patients": "Patients with the left side",
    "facts": "Results",
    "support": "Support",
    "confidence": "Confidence",
    "confidence_low": "Confidence, low",
    "confidence_high": "Confidence, high",
    "lift": "Lift",
    "lift_low": "Lift, low",
    "lift_high": "Lift, high",
    **LINE_COLUMNS,
    "q": "q-value",
    "confirmed": "Confirmed",
    "folded": "Redundant",
    "mark": "Mark",
    "rule": "Rule",
}
FIGURES = ("support", "confidence", "lift")
MOST_MEGABYTES = 20
MOST_RULES = 20_000
MOST_CONDITIONS = 20


def write_csv(analysis: Analysis, patterns: list[Pattern]) -> str:
    summary, patterns = analysis.summary, with_marks(analysis, patterns)
    keys = [key for key in COLUMNS if not patterns or key in patterns[0]]
    earlier = FIGURES if "file" in summary else ()
    headings = [COLUMNS[key] for key in keys] + [f"{COLUMNS[key]} in the file" for key in earlier]
    headings += [f"Share of {group['label']}" for group in summary["groups"]]
    rows = (
        [
            *(pattern.get(key) for key in keys),
            *(pattern["earlier"][key] for key in earlier),
            *(group["share"] for group in pattern.get("groups", [])),
            urlencode(summary["definition"]),
        ]
        for pattern in patterns
    )
    return "\ufeff" + csv_text([[*headings, "Settings"], *rows])


def read_rule_file(name: str, content: bytes) -> RuleFile:
    if len(content) > MOST_MEGABYTES * 2**20:
        raise UserError(f"{name} is larger than {MOST_MEGABYTES} MB, which no export of rules is.")
    text = decode(content).lstrip("\ufeff")
    definition, rules = read_pmml(name, content) if text.lstrip().startswith("<") else _read_csv(name, text)
    if not rules:
        raise UserError(f"{name} holds no rules. Load the PMML or CSV download of a result that has some.")
    if definition.get("kind") not in ("rules", "sequences", "star"):
        raise UserError(f"{name} does not say which analysis made it. Load a file that CardioMine exported.")
    if len(rules) > MOST_RULES:
        raise UserError(f"{name} holds over {MOST_RULES:,} rules. Split it.")
    for rule, _ in rules:
        if not (rule.steps and all(rule.steps) and len(rule.keys) <= MOST_CONDITIONS):
            raise UserError(
                f"{name} has a rule with an empty side, or with over {MOST_CONDITIONS} conditions."
            )
    return definition, [(rule, _earlier_figures(cells)) for rule, cells in rules]


def _earlier_figures(cells: dict[str, Any]) -> dict[str, Any]:
    is_folded = cells.get("folded", "").casefold() == "true"
    return {key: _figure(cells.get(key)) for key in FIGURES} | {"folded": is_folded}


def _figure(text: Any) -> float | None:
    """Earlier figures are only shown, so one that cannot be read is left blank."""
    try:
        number = float(text.replace(",", "."))
    except (AttributeError, ValueError):
        return None
    return number if math.isfinite(number) else None


def _read_csv(name: str, text: str) -> RuleFile:
    key_of = {heading.casefold(): key for key, heading in COLUMNS.items()} | {"settings": "settings"}
    for delimiter in ",;\t":
        reader = read_rows(text, delimiter, by_line=True, verbatim=True)
        keys: list[str] = []
        try:
            while not {"rule", "settings"} <= set(keys):
                keys = [key_of.get(cell.strip().casefold(), "") for cell in next(reader)[1]]
            rows = [(line, dict(zip(keys, map(str.strip, row), strict=False))) for line, row in reader]
            break
        except (StopIteration, UnreadableFile):
            continue
    else:
        raise UserError(f"{name} is neither PMML nor a CSV file with the columns Rule and Settings.")
    rows = [(line, cells) for line, cells in rows if any(cells.values())]
    settings = next((cells.get("settings", "") for _, cells in rows), "")
    for line, cells in rows:
        if not cells.get("rule") or cells.get("settings") != settings:
            raise UserError(
                f"{name}, line {line}: each row needs a Rule, and the same Settings as the first."
            )
    return dict(parse_qsl(settings)), [(Rule.read(unguard(cells["rule"])), cells) for _, cells in rows]
