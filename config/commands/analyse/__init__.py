"""`cardiomine analyse`. Its subcommands are made from forms, so Django is loaded only once one is wanted."""

import os
from tempfile import TemporaryDirectory

import click

from config.commands.base import load_django


class AnalysisGroup(click.Group):
    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        if not args or not set(args).isdisjoint(context.help_option_names):
            # Django's settings make a data folder and a key, and help should leave neither behind.
            os.environ["CARDIOMINE_HOME"] = context.with_resource(TemporaryDirectory())
            args = [*args[:1], "--help"] if args else []
        return super().parse_args(context, args)

    def list_commands(self, context: click.Context) -> list[str]:
        return sorted(_subcommands())

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return _subcommands().get(name)


def _subcommands() -> dict[str, click.Command]:
    load_django()
    from config.commands.analyse.subcommands import SUBCOMMANDS

    return SUBCOMMANDS


analyse = AnalysisGroup("analyse", help="Run an analysis on the records and store its result.")
