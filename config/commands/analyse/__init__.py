"""`cardiomine analyse`. Its subcommands are made from forms, so Django is loaded only once one is wanted."""

import click

from config.commands.base import load_django


class AnalysisGroup(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return sorted(_subcommands())

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return _subcommands().get(name)


def _subcommands() -> dict[str, click.Command]:
    load_django()
    from config.commands.analyse.subcommands import SUBCOMMANDS

    return SUBCOMMANDS


analyse = AnalysisGroup("analyse", help="Run an analysis on the records and store its result.")
