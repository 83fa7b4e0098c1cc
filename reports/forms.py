"""The forms that prepare a release, save a report and order the quarterly report."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from django import forms
from django.conf import settings

from accounts.models import User
from reports.audit.selection import Period
from reports.models import SavedReport

QUARTERS_OFFERED = 40


class ReleaseForm(forms.Form):
    title = forms.CharField(max_length=120, required=False, help_text="Blank names it after this month.")


class SaveForm(forms.Form):
    name = forms.CharField(max_length=120)
    frequency = forms.ChoiceField(
        label="Make its files", choices=SavedReport.Frequency.choices, required=False
    )
    readers = forms.TypedMultipleChoiceField(
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Each gets an email with a link and no figures, for as long as they may see the report.",
    )

    def __init__(self, data: Any, people: Iterable[User], initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        readers: Any = self.fields["readers"]
        readers.choices = [(person.pk, str(person)) for person in people]
        if not settings.SENDS_MAIL:
            readers.help_text = "This site has no mail server, so readers get no email until it has one."


class QuarterForm(forms.Form):
    period = forms.ChoiceField(label="Quarter")

    def __init__(self, data: Any, today: date, wanted: str) -> None:
        """It opens on the wanted quarter if that is on offer, and otherwise on the last that is over."""
        current = Period.around(today, "quarter")
        earlier = [current.shifted(-back) for back in range(1, QUARTERS_OFFERED)]
        choices = {current.name: f"{current.label} (so far)"} | {each.name: each.label for each in earlier}
        super().__init__(data, initial={"period": wanted if wanted in choices else earlier[0].name})
        period: Any = self.fields["period"]
        period.choices = choices
