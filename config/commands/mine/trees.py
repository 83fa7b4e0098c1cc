"""`cardiomine mine trees`: frequent subtrees."""

from pathlib import Path
from typing import Any

import click

from config.commands.mine import options
from mining.algorithms.control import Control
from mining.algorithms.subtrees.matching import SUPPORTS, Matching
from mining.algorithms.thresholds import Support


@click.command()
@options.min_support
@click.option("--unordered", is_flag=True, help="Ignore the order of siblings.")
@click.option("--induced", is_flag=True, help="Link only parents to children. The same as --max-embedding 1.")
@click.option(
    "--max-embedding", type=options.POSITIVE, metavar="L", help="The most levels that a link may span."
)
@click.option("--distance", is_flag=True, help="Tell nodes apart by how far below the root they lie.")
@click.option(
    "--support", type=click.Choice(SUPPORTS), default=SUPPORTS[0], show_default=True, help="What is counted."
)
@click.option(
    "--min-occurrences", type=options.POSITIVE, metavar="Y", help="For hybrid support: occurrences per tree."
)
@options.max_size
@click.option("--closed", is_flag=True, help="Leave out subtrees that a larger one equals in support.")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["zaki", "xml", "owl", "obo"]),
    help="By default .xml, .owl, .rdf and .obo files are what they say, and others are in Zaki's format.",
)
@click.option(
    "--split-level",
    type=click.IntRange(0, 1000),
    default=0,
    metavar="K",
    help="Take each subtree that starts K levels down as a tree, such as the records of one document.",
)
@click.option(
    "--test-on",
    type=options.INPUT_FILE,
    multiple=True,
    help="Add each subtree's support in this file. Repeatable.",
)
@options.miner
@click.argument("more_files", type=options.INPUT_FILE, nargs=-1)
def trees(
    file: Path,
    more_files: tuple[Path, ...],
    output: Path,
    control: Control,
    min_support: Support,
    induced: bool,
    max_size: int | None,
    closed: bool,
    file_format: str | None,
    split_level: int,
    test_on: tuple[Path, ...],
    **matching_options: Any,
) -> int:
    """Frequent subtrees of trees in Zaki's format, of XML documents or of ontologies."""
    from mining.algorithms.subtrees.files import read_forest, write_subtrees

    if induced:
        if matching_options["max_embedding"]:
            raise click.UsageError("Give --induced or --max-embedding, not both.")
        matching_options["max_embedding"] = 1
    matching = Matching(**matching_options)
    forest = read_forest([file, *more_files], file_format, split_level, control)
    others = read_forest(test_on, file_format, split_level, control) if test_on else None
    return write_subtrees(
        forest,
        output,
        min_support,
        matching,
        max_size=max_size,
        closed=closed,
        test_on=others,
        control=control,
    )
