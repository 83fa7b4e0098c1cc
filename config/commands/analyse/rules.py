from collections.abc import Mapping
from typing import Any

import click

from config.commands.analyse.frame import OUTCOME_OPTIONS, analysis_command
from config.commands.mine.options import INPUT_FILE

SUPPORT_OPTIONS = [
    click.option("--min-support", metavar="N|P%", help="The fewest patients: a count, or a percentage."),
    click.option(
        "--max-conditions", metavar="M", help="The most conditions, not counting a rule's right side."
    ),
    click.option("--leave-out", multiple=True, metavar="VARIABLE", help="A variable or group to ignore."),
    click.option(
        "--search-all", flag_value="true", default=None, help="Hold no patients out, and confirm nothing."
    ),
]
RULE_OPTIONS = [
    click.option(
        "--condition", "conditions", multiple=True, metavar="TEXT", help='Such as "LDL above 4.9 mmol/L".'
    ),
    click.option("--min-confidence", metavar="C", help="From 0 to 1. The default is 0."),
    click.option("--min-lift", metavar="L", help="The least lift."),
    *SUPPORT_OPTIONS,
]


def _describe(pattern: Mapping[str, Any]) -> str:
    figures = f"{pattern['patients']:,} patients"
    if "groups" in pattern:
        shares = (
            f"{each['label']} {each['share']:.0%}" for each in pattern["groups"] if each["share"] is not None
        )
        return f"{figures}; {', '.join(shares)}"
    if pattern.get("lift") is not None:
        figures += " of {left_patients:,}; confidence {confidence:.1%}, lift {lift:.2f}".format_map(pattern)
    return figures


rules = analysis_command(
    "rules",
    "Find if-then rules, with support, confidence and lift.",
    [
        click.option(
            "--then",
            metavar="RIGHT",
            help="event (the default), anything, or a finding such as diabetes:yes.",
        ),
        *OUTCOME_OPTIONS,
        *RULE_OPTIONS,
        click.option(
            "--visit", type=click.Choice(["latest", "first"]), help="For rules that end in a finding."
        ),
        click.option(
            "--itemsets", type=click.Choice(["all", "closed", "maximal"]), help="What rules are made from."
        ),
    ],
    _describe,
)
sequences = analysis_command(
    "sequences",
    "Find what follows what over each patient's visits.",
    [
        click.option(
            "--then",
            metavar="RIGHT",
            help="heart_attack=yes (the default), death=yes, a finding, anything or none.",
        ),
        click.option("--max-gap", metavar="DAYS", help="The longest step. No limit by default."),
        *RULE_OPTIONS,
    ],
    _describe,
)
star = analysis_command(
    "star",
    "Find the test results that are common in one group of patients and not in another.",
    [
        click.option("--group", type=click.Choice(["attack_type", "sex", "stage", "therapy", "none"])),
        click.option("--baseline", metavar="GROUP", help="The group that the others are compared with."),
        click.option("--stage", metavar="VARIABLE", help="A staging result, such as angiographic_disease."),
        click.option(
            "--stage-days", metavar="DAYS", help="How long it holds either side. The default is 500."
        ),
        click.option("--therapy", metavar="VARIABLE", help="A treatment, such as statin."),
        click.option("--count", type=click.Choice(["patients", "facts"]), help="What support counts."),
        click.option("--normal-results", flag_value="true", default=None, help="Include normal results."),
        *SUPPORT_OPTIONS,
    ],
    _describe,
)
retest = analysis_command(
    "retest",
    "Test the rules of an exported PMML or CSV file on a cohort.",
    [click.argument("file", type=INPUT_FILE, callback=lambda context, argument, path: (path,))],
    _describe,
)
