from collections.abc import Mapping
from typing import Any

import click

from config.commands.analyse.frame import analysis_command
from config.commands.mine.options import INPUT_FILE
from mining.algorithms.subtrees.matching import SUPPORTS

SUBTREE_OPTIONS = [
    click.option("--min-support", metavar="N|P%", help="By default it fits the data."),
    click.option(
        "--max-size", metavar="M", help="The most nodes. Without it, only closed subtrees are found."
    ),
    click.option("--links", type=click.Choice(["induced", "embedded"]), help="The default is induced."),
    click.option("--max-embedding", metavar="L", help="The most levels that a link may span."),
    click.option(
        "--distance", is_flag=True, default=None, help="Tell nodes apart by their distance from the root."
    ),
    click.option(
        "--order", type=click.Choice(["ordered", "unordered"]), help="Unordered for several sources."
    ),
    click.option("--support", type=click.Choice(SUPPORTS)),
    click.option("--min-occurrences", metavar="Y", help="For hybrid support: occurrences per tree."),
]


def _describe(pattern: Mapping[str, Any]) -> str:
    figures = f"support {pattern['support']:,} ({pattern['share']:.0%})"
    if pattern["test_share"] is not None:
        figures += f"; in the test {pattern['test_support']:,} ({pattern['test_share']:.0%})"
    return figures


trees = analysis_command(
    "trees",
    "Find the branches of diseases, findings, causes and treatments that patients share.",
    [
        click.option(
            "--variable", "variables", multiple=True, metavar="KEY", help="Only this variable or group."
        ),
        click.option(
            "--hierarchy", type=click.Choice(["ontology", "catalogue"]), help="What groups the diseases."
        ),
        *SUBTREE_OPTIONS,
    ],
    _describe,
)
documents = analysis_command(
    "documents",
    "Find the subtrees that XML documents, ontologies or files in Zaki's format share.",
    [
        click.argument("documents", nargs=-1, required=True, type=INPUT_FILE),
        click.option(
            "--test-on", "test_documents", multiple=True, type=INPUT_FILE, help="Count them here too."
        ),
        click.option("--split-level", metavar="K", help="Trees start K levels down."),
        *SUBTREE_OPTIONS,
    ],
    _describe,
    has_cohort=False,
)
