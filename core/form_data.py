"""Binds and checks a page's forms for the API and commands, which send plain values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict

from core.errors import UserError


def as_query(fields: Mapping[str, Any]) -> "MultiValueDict[str, str]":
    """Plain values and lists, from JSON or a command, as a form takes them."""
    lists = {name: value if isinstance(value, list | tuple) else [value] for name, value in fields.items()}
    return MultiValueDict(
        {name: [str(one) for one in each if one is not None] for name, each in lists.items()}
    )


def check_forms(bound: Sequence[forms.Form], sent: Iterable[str] = ()) -> None:
    """Raise what a page would show beside the fields. A name that no form knows is refused, not ignored."""
    known = [name for form in bound for name in form.fields]
    for name in sent:
        if name not in known:
            raise UserError(f'There is no setting "{name[:60]}". The settings are: {", ".join(known)}.')
    faults = [
        f"{name}: {message}" if name in form.fields else str(message)
        for form in bound
        for name, messages in form.errors.items()
        for message in messages
    ]
    if faults:
        raise UserError(" ".join(faults))
