"""The forms that prepare a release and save a report."""

from django import forms

from reports.models import SavedReport


class ReleaseForm(forms.Form):
    title = forms.CharField(max_length=120, required=False, help_text="Blank names it after this month.")


class SaveForm(forms.ModelForm):
    class Meta:
        model = SavedReport
        fields = ["name", "is_monthly"]
