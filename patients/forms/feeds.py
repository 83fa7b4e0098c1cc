"""The forms that make or change a feed, and map one of its codes."""

from django import forms

from patients.models import Feed, HeldCode


class FeedSettingsForm(forms.Form):
    enrol = forms.ChoiceField(
        label="Whose messages it keeps",
        choices=Feed.Enrol,
        initial=Feed.Enrol.CARDIAC,
        widget=forms.RadioSelect,
    )
    others = forms.ChoiceField(
        label="A message about anybody else",
        choices=Feed.Others,
        initial=Feed.Others.REFUSE,
        widget=forms.RadioSelect,
    )
    silent_after_hours = forms.IntegerField(
        label="Report it after this many hours of silence",
        min_value=0,
        max_value=24 * 366,
        initial=24,
        help_text="The hospital's admins get an email. 0 means never.",
    )


class NewFeedForm(FeedSettingsForm):
    name = forms.CharField(max_length=100, help_text="The system that sends, such as Laboratory.")
    field_order = ["name"]


class CodeForm(forms.Form):
    code = forms.CharField(max_length=HeldCode.LONGEST)
    variable = forms.CharField(max_length=120)
    unit = forms.CharField(max_length=30, required=False)
