"""The command `ontology`."""

from pathlib import Path

import click

from config.commands.base import open_database


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def ontology(file: Path) -> None:
    """Load a disease ontology (OBO, or OWL in RDF/XML) in place of the present one."""
    open_database()
    from django.core.files import File

    from hospitals.gate import Gate
    from mining.ontology.terms import load_ontology

    with file.open("rb") as content:
        job = load_ontology(Gate.operator(), File(content, file.name), here=True)
    click.echo(f"Loaded {job.result['terms']:,} terms.")
