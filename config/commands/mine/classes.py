"""`cardiomine mine classes`: latent classes in the rows of a CSV file."""

from pathlib import Path

import click

from config.commands.base import terminal_bar
from config.commands.mine import options
from core.errors import UserError
from mining.algorithms.control import Control


@click.command()
@click.argument("file", type=options.INPUT_FILE)
@click.option(
    "--classes", "wanted", type=click.IntRange(1, 20), help="By default, the number with least BIC."
)
@click.option("--starts", type=click.IntRange(1, 1000), default=100, show_default=True, help="Random starts.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--number", "numbers", multiple=True, metavar="COLUMN", help="A Gaussian number. Repeatable.")
@click.option("--ignore", "ignored", multiple=True, metavar="COLUMN", help="Leave it out. Repeatable.")
@click.option("--rows", "wants_rows", is_flag=True, help="Add each row's chance of being in each class.")
@options.output("Where to write the JSON.")
@options.threads
def classes(
    file: Path,
    output: Path,
    wanted: int | None,
    starts: int,
    seed: int,
    threads: int,
    wants_rows: bool,
    **columns: tuple[str, ...],
) -> None:
    """Latent classes in a CSV file, whose columns are categories. Blanks are allowed."""
    options.refuse_to_overwrite(output, file)
    from mining.algorithms.classes.files import read_class_file
    from mining.algorithms.classes.fitting import choose_classes, fit_classes
    from mining.algorithms.writing import write_json

    table = read_class_file(file, **columns)
    if wanted and (needed := table.rows.free_parameters(wanted)) > len(table.rows):
        raise UserError(
            f"{wanted} classes have {needed:,} parameters, which {len(table.rows):,} rows cannot settle. "
            "Ask for fewer classes, or leave columns out."
        )
    with terminal_bar("Fitting") as progress:
        control = Control(threads, progress=progress)
        if wanted:
            tried = [fit := fit_classes(table.rows, wanted, starts, seed, control)]
        else:
            fit, tried = choose_classes(table.rows, starts=starts, seed=seed, control=control)
    document = table.document(fit, tried)
    if wants_rows:
        document["memberships"] = fit.model.memberships(table.rows).round(4).tolist()
    write_json(document, output)
    click.echo(f"Wrote {fit.classes} class{'' if fit.classes == 1 else 'es'} to {output}.", err=True)
