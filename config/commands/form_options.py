"""Makes a command's options from the fields of Django forms.

The field `max_size` becomes `--max-size`, with the field's label, help text, choices and default. The form
checks the values, as it does for a page. Where the command line needs other words, the form says so::

    command_line = {
        "findings": "--finding VARIABLE:LEVEL",  # The option's name, and how its value is written.
        "conditions": "--condition TEXT...",  # It may be repeated.
        "then": "--then EVENT  Its second event.",  # After two spaces, help in place of the label.
        "file": "FILE",  # An argument, not an option.
        "hospitals": "",  # Not offered.
    }
"""

from typing import Any

import click
from django import forms
from django.forms.utils import pretty_name

from config.commands.mine.options import INPUT_FILE


def parameters_of(*form_classes: type[forms.Form]) -> list[click.Parameter]:
    """Each parameter has its field's name. It needs no database, so that help works without one."""
    parameters = []
    for form in form_classes:
        usages: dict[str, str] = {}
        for parent in reversed(form.__mro__):
            usages |= vars(parent).get("command_line", {})
        for name, field in form.base_fields.items():
            if usage := usages.get(name, f"--{name.replace('_', '-')}"):
                parameters.append(_parameter(name, field, usage))
    return parameters


def _parameter(name: str, field: forms.Field, usage: str) -> click.Parameter:
    usage, _, own_help = usage.partition("  ")
    flag, _, metavar = usage.removesuffix("...").partition(" ")
    repeats = usage.endswith("...") or isinstance(field, forms.MultipleChoiceField)
    is_file = field.widget.needs_multipart_form
    if not flag.startswith("-"):
        return click.Argument([name], True, type=INPUT_FILE if is_file else str, nargs=-1 if repeats else 1)
    details: dict[str, Any] = {"multiple": repeats}
    if is_file:
        details = {"multiple": True, "type": INPUT_FILE}
    elif metavar:
        details["metavar"] = metavar
    elif choices := _fixed_choices(field):
        details["type"] = click.Choice(choices)
    elif isinstance(field, forms.BooleanField):
        details = {"flag_value": "true", "default": None}
    else:
        details["metavar"] = "N" if isinstance(field, forms.IntegerField) else "VALUE"
    return click.Option([flag, name], help=own_help or _help(name, field), **details)


def _fixed_choices(field: forms.Field) -> list[str]:
    """Those written in the form's class. Choices that come from the database are left to the form."""
    choices = getattr(field.widget, "choices", None)
    if not isinstance(choices, list) or any(isinstance(label, list) for _, label in choices):
        return []
    return [str(value) for value, _ in choices if value != ""]


def _help(name: str, field: forms.Field) -> str:
    sentences = [f"{field.label or pretty_name(name)}.", str(field.help_text)]
    if field.initial is not None:
        sentences.append(f"The default is {field.initial}.")
    return " ".join(filter(None, sentences))
