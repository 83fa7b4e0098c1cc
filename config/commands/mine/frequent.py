"""The miners that count support: itemsets, rules, sequences and stars."""

from pathlib import Path
from typing import Any

import click

from config.commands.mine.options import (
    INPUT_FILE,
    ITEMS,
    POSITIVE,
    PROPORTION,
    RATIO,
    max_size,
    min_support,
    miner,
)
from mining.algorithms.control import Control

closed = click.option("--closed", is_flag=True, help="Only itemsets with no superset of equal support.")
maximal = click.option("--maximal", is_flag=True, help="Only itemsets with no frequent superset.")
taxonomy = click.option("--taxonomy", type=INPUT_FILE, help="A file with a child,parent pair on each line.")


def _kind(options: dict[str, Any]) -> Any:
    """Takes the flags --closed and --maximal out of a command's options."""
    given = [kind for kind in ("closed", "maximal") if options.pop(kind)]
    if len(given) > 1:
        raise click.UsageError("Give --closed or --maximal, not both.")
    return given[0] if given else "all"


@click.command()
@min_support
@closed
@maximal
@max_size
@miner
def itemsets(file: Path, output: Path, control: Control, **criteria: Any) -> int:
    """Frequent itemsets. FILE has one transaction on each line."""
    from mining.algorithms.frequent.baskets import read_baskets
    from mining.algorithms.frequent.itemsets import itemset_format, mine_itemsets
    from mining.algorithms.reading import read_item_names
    from mining.algorithms.writing import text_file

    kind, baskets = _kind(criteria), read_baskets(file, control)
    with text_file(output, itemset_format(baskets).with_names(read_item_names(file))) as sink:
        return mine_itemsets(baskets, sink=sink, control=control, kind=kind, **criteria)


@click.command()
@min_support
@click.option("--min-confidence", type=PROPORTION, required=True, metavar="C", help="From 0 to 1.")
@click.option("--min-lift", type=RATIO, default="0", metavar="L", help="The least lift. 0 by default.")
@taxonomy
@click.option(
    "--consequent", help="Fix the right side. Repeat it for a right side of several items.", **ITEMS
)
@closed
@maximal
@max_size
@miner
def rules(file: Path, output: Path, control: Control, taxonomy: Path | None, **criteria: Any) -> int:
    """Association rules. FILE has one transaction on each line."""
    from mining.algorithms.frequent.baskets import read_baskets
    from mining.algorithms.frequent.rules import mine_rules, rule_format
    from mining.algorithms.frequent.taxonomy import read_taxonomy
    from mining.algorithms.reading import read_item_names
    from mining.algorithms.writing import text_file

    kind, baskets, relatives = _kind(criteria), read_baskets(file, control), None
    if taxonomy:
        hierarchy = read_taxonomy(taxonomy)
        baskets = hierarchy.extend(baskets)
        relatives = hierarchy.relatives(baskets.items)
    with text_file(output, rule_format(baskets).with_names(read_item_names(file))) as sink:
        return mine_rules(baskets, sink=sink, control=control, kind=kind, relatives=relatives, **criteria)


@click.command()
@min_support
@click.option("--min-confidence", type=PROPORTION, metavar="C", help="Write rules instead of patterns.")
@click.option(
    "--max-gap", type=POSITIVE, metavar="G", help="The longest step between itemsets: 1 is the very next."
)
@taxonomy
@max_size
@miner
def sequences(file: Path, output: Path, control: Control, taxonomy: Path | None, **criteria: Any) -> int:
    """Sequential patterns or rules. In FILE, -1 closes an itemset and -2 a line."""
    from mining.algorithms.frequent.sequences import mine_sequences, read_sequences, sequence_format
    from mining.algorithms.frequent.taxonomy import read_taxonomy
    from mining.algorithms.reading import read_item_names
    from mining.algorithms.writing import text_file

    histories, relatives = read_sequences(file, control), None
    if taxonomy:
        hierarchy = read_taxonomy(taxonomy)
        histories = histories.extended(hierarchy)
        relatives = hierarchy.relatives(histories.visits.items)
    text_format = sequence_format(histories, rules=criteria["min_confidence"] is not None)
    with text_file(output, text_format.with_names(read_item_names(file))) as sink:
        return mine_sequences(histories, sink=sink, control=control, relatives=relatives, **criteria)


def _dimensions(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Path]:
    files = {}
    for text in given:
        key, _, file = text.partition("=")
        if not (key and file) or key in files:
            raise click.BadParameter(f"{text!r}: write KEY=FILE.csv, once for each key.")
        files[key] = Path(str(INPUT_FILE.convert(file, option, context)))
    return files


@click.command()
@click.option(
    "--dimension",
    "dimensions",
    multiple=True,
    callback=_dimensions,
    metavar="KEY=FILE.csv",
    help="A dimension, and the column that it shares with the facts. Repeat it for each.",
)
@min_support
@click.option("--count-by", metavar="KEY", help="Count the distinct values of this key, not the facts.")
@click.option("--group", metavar="COLUMN", help="Write what tells this column's groups from the baseline.")
@click.option("--baseline", metavar="VALUE", help="The group that the others are compared with.")
@max_size
@miner
def star(
    file: Path,
    output: Path,
    control: Control,
    dimensions: dict[str, Path],
    count_by: str | None,
    group: str | None,
    baseline: str | None,
    **criteria: Any,
) -> int:
    """Patterns in a star schema. FILE is the fact table, as CSV."""
    from mining.algorithms.frequent.star import Star, discriminate, mine_star, star_format, write_groups
    from mining.algorithms.tables import read_table
    from mining.algorithms.writing import text_file

    if (group is None) != (baseline is None):
        raise click.UsageError("Give --group and --baseline together.")
    tables = {key: read_table(path, [key]) for key, path in dimensions.items()}
    schema = Star.of(read_table(file, dimensions), tables, count_by=count_by, group=group)
    if baseline is not None:
        return write_groups(
            schema, discriminate(schema.split(), baseline, control=control, **criteria), output
        )
    with text_file(output, star_format(schema)) as sink:
        return mine_star(schema, sink=sink, control=control, **criteria)
