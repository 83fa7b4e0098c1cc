"""The forms that upload files, say how to read them, and choose an export's format."""

from dataclasses import replace
from typing import Any

from django import forms

from core.csv_files import ENCODINGS
from hospitals.models import Hospital
from patients.exchange.exporting import FORMATS
from patients.exchange.mapping import DATE_STYLES, DECIMAL_MARKS, Mapping, profiles
from patients.models import SavedMapping


class MultipleFileInput(forms.FileInput):
    allow_multiple_selected = True


class UploadForm(forms.Form):
    upload = forms.Field(
        label="Files",
        widget=MultipleFileInput({"class": "form-control"}),
        help_text="CSV, Excel, OpenDocument, SPSS, Stata, FHIR or HL7 v2. Choose related files together.",
        error_messages={"required": "Choose at least one file."},
    )
    profile = forms.ChoiceField(label="Mapping", required=False)

    def __init__(self, hospital: Hospital, *arguments: Any) -> None:
        super().__init__(*arguments)
        saved = SavedMapping.objects.filter(hospital=hospital).values_list("name", "name")
        field: Any = self.fields["profile"]
        field.choices = [
            ("", "Match the columns by their headings"),
            *([("Saved", list(saved))] if saved else []),
            ("Public data sets", [(name, profile.title) for name, profile in profiles().items()]),
        ]


class FileFormatForm(forms.Form):
    """What holds for a whole file."""

    dates = forms.ChoiceField(required=False, choices=[("", "As the file shows"), *DATE_STYLES.items()])
    decimal_mark = forms.ChoiceField(
        required=False, choices=[("", "As the file shows"), *DECIMAL_MARKS.items()]
    )
    encoding = forms.ChoiceField(required=False, choices=[("", "Detect"), *ENCODINGS.items()])
    missing = forms.CharField(
        label="Also means not recorded", required=False, max_length=200, help_text="Such as 999; ND"
    )
    number_rows = forms.BooleanField(label="The file has no record numbers: number its rows", required=False)

    def __init__(self, mapping: Mapping, posted: Any) -> None:
        super().__init__(posted, initial=mapping.to_json() | {"missing": "; ".join(mapping.missing)})

    def applied_to(self, mapping: Mapping) -> Mapping:
        missing = [word.strip() for word in self.cleaned_data["missing"].split(";") if word.strip()]
        return replace(replace(mapping, **self.cleaned_data), missing=missing)


class ExportForm(forms.Form):
    file_format = forms.ChoiceField(choices=[(key, kind.label) for key, kind in FORMATS.items()])
