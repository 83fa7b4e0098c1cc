"""What the `analyse` commands share. An option's name is that of its field on the page."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from config.commands.base import (
    hospital_named,
    hospital_option,
    json_option,
    open_database,
    print_json,
    progress_bar,
    saved_cohort_named,
)

if TYPE_CHECKING:
    from hospitals.gate import Scope

Decorator = Callable[[Any], Any]
PATTERNS_PRINTED = 20

COHORT_OPTIONS: list[Decorator] = [
    click.option("--cohort", "saved_cohort", metavar="NAME", help="A saved cohort."),
    click.option("--from", "date_from", metavar="DATE", help="Only patients seen on or after this day."),
    click.option("--until", "date_to", metavar="DATE", help="Only patients seen on or before this day."),
    click.option("--age-min", metavar="N", help="Only patients seen at this age or older."),
    click.option("--age-max", metavar="N", help="Only patients seen at this age or younger."),
    click.option("--sex", metavar="SEX", help="female, male, other or unknown."),
    click.option(
        "--finding", "findings", multiple=True, metavar="VARIABLE:LEVEL", help="Only patients with it."
    ),
]
OUTCOME_OPTIONS: list[Decorator] = [
    click.option(
        "--event",
        metavar="EVENT",
        help="heart_attack (a first), any_heart_attack, death or a yes/no variable.",
    ),
    click.option(
        "--horizon", "horizon_years", metavar="YEARS", help="The default is 10; 0 is the same visit."
    ),
    click.option(
        "--index", metavar="INDEX", help="Count from the first_visit (default) or the first_attack."
    ),
]


def choose(hospital: str | None, fields: dict[str, Any]) -> tuple["Scope", dict[str, Any]]:
    """The scope and the fields of a form, which takes ids where a command takes names."""
    from hospitals.gate import Gate, Use

    scope = Gate.operator().scope(hospital_named(hospital).pk if hospital else None, Use.ANALYSES)
    if name := fields.get("saved_cohort"):
        fields = fields | {"saved_cohort": saved_cohort_named(name, scope.hospital).pk}
    return scope, fields


def command_with(
    options: list[Decorator], name: str, summary: str, run: Callable[..., None]
) -> click.Command:
    for add_option in reversed(options):
        run = add_option(run)
    return click.command(name, help=summary)(run)


def analysis_command(
    kind: str,
    summary: str,
    options: list[Decorator],
    describe: Callable[[Mapping[str, Any]], str],
    has_cohort: bool = True,
) -> click.Command:
    """`describe` gives the figures that follow a pattern's text in plain output."""

    def run(hospital: str | None, as_json: bool, **fields: Any) -> None:
        open_database()
        from django.core.files.base import ContentFile

        from hospitals.gate import Gate
        from mining.analyses.api import AnalysisResultSerializer
        from mining.analyses.kind import AnalysisForm
        from mining.analyses.kinds import KINDS
        from mining.analyses.listing import PatternFilter
        from mining.analyses.services import run_analysis_here
        from mining.analyses.uploads import receive_files

        gate = Gate.operator()
        scope, fields = choose(hospital, fields)
        for name, paths in fields.items():
            if isinstance(paths, tuple) and paths and isinstance(paths[0], Path):
                fields[name] = receive_files(
                    gate, (ContentFile(path.read_bytes(), path.name) for path in paths)
                )
        with progress_bar() as watch:
            analysis = run_analysis_here(gate, AnalysisForm(KINDS[kind], scope, fields), watch)
        if as_json:
            print_json(AnalysisResultSerializer(analysis).data)
            return
        listing = PatternFilter(analysis, {})
        patterns = listing.patterns()
        click.echo(f"{analysis.title}\n{analysis.cohort_text}, {scope}")
        for note in analysis.summary["notes"] + ["No pattern was confirmed."] * listing.nothing_confirmed:
            click.echo(note)
        click.echo()
        for pattern in patterns[:PATTERNS_PRINTED]:
            click.echo(f"{pattern['text']}\n    {describe(pattern)}")
        shown = min(len(patterns), PATTERNS_PRINTED)
        click.echo(
            f"\n{shown} of {len(analysis.patterns):,} patterns. All are at {analysis.get_absolute_url()}"
        )

    every_option = [hospital_option, *COHORT_OPTIONS * has_cohort, *options, json_option]
    return command_with(every_option, kind, summary, run)
