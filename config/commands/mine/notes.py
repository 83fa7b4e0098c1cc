"""`cardiomine mine notes`: the findings in each text of a file."""

from pathlib import Path

import click

from config.commands.mine import options


@click.command()
@click.argument("file", type=options.INPUT_FILE)
@options.output("Where to write the findings.")
def notes(file: Path, output: Path) -> None:
    """Findings in free text, from JSON lines with "id", "text" and optionally "terms"."""
    from mining.algorithms.writing import whole_file
    from patients.notes.json_lines import findings_by_line

    options.refuse_to_overwrite(output, file)
    count = 0
    with whole_file(output) as written:
        for line in findings_by_line(file):
            written.write(line.encode())
            count += 1
    click.echo(f"Wrote the findings of {count:,} note{'' if count == 1 else 's'} to {output}.", err=True)
