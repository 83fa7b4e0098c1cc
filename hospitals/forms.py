"""Forms for applications, a hospital's details, single sign-on, invitations and messages."""

from typing import Any

from django import forms

from hospitals.models import Application, Hospital, Role
from hospitals.models.hospital import time_zones
from hospitals.tickets import FIRST_BYTES, LARGEST_MB, LONGEST_MESSAGE


class ManyFilesInput(forms.FileInput):
    allow_multiple_selected = True


class DocumentsField(forms.FileField):
    def __init__(self, label: str, *, required: bool = False) -> None:
        super().__init__(
            label=label,
            required=required,
            help_text=f"PDF, PNG or JPEG, up to {LARGEST_MB} MB each. Only site admins can open them.",
            widget=ManyFilesInput({"accept": ",".join(FIRST_BYTES)}),
        )

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [upload for one in data or [None] if (upload := clean_one(one))]


def _time_zone_field(**attributes: str) -> forms.ChoiceField:
    return forms.ChoiceField(
        choices=lambda: [("", "Choose one"), *((zone, zone.replace("_", " ")) for zone in time_zones())],
        help_text="It decides the date of a result that arrives with a time.",
        widget=forms.Select(attributes),
    )


def _text_field(label: str, help_text: str = "", rows: int = 3) -> forms.CharField:
    widget = forms.Textarea({"rows": rows})
    return forms.CharField(label=label, help_text=help_text, max_length=LONGEST_MESSAGE, widget=widget)


class HospitalApplicationForm(forms.ModelForm):
    subject = forms.CharField(label="Hospital name", max_length=200)
    licence_number = forms.CharField(max_length=100, help_text="As issued by your health authority.")
    city = forms.CharField(max_length=100)
    country = forms.CharField(max_length=100)
    time_zone = _time_zone_field(**{"data-own-time-zone": ""})
    name = forms.CharField(label="Your full name", max_length=200)
    email = forms.EmailField(
        label="Your email address", max_length=254, help_text="You will sign in with it."
    )
    documents = DocumentsField("Supporting documents")

    class Meta:
        model = Application
        fields = [
            "subject",
            "licence_number",
            "address",
            "city",
            "country",
            "time_zone",
            "name",
            "email",
            "phone",
        ]


class DoctorApplicationForm(HospitalApplicationForm):
    subject = forms.CharField(
        label="Name of your practice", max_length=200, required=False, help_text="If blank, we use your name."
    )
    licence_number = forms.CharField(label="Medical licence number", max_length=100)
    documents = DocumentsField("Copy of your medical licence", required=True)


class HospitalForm(forms.ModelForm):
    time_zone = _time_zone_field()

    class Meta:
        model = Hospital
        fields = [
            "name",
            "licence_number",
            "address",
            "city",
            "country",
            "phone",
            "contact_email",
            "time_zone",
        ]


class NewHospitalForm(forms.Form):
    name = forms.CharField(label="Hospital name", max_length=200)
    city = forms.CharField(max_length=100, required=False)
    country = forms.CharField(max_length=100, required=False)
    time_zone = _time_zone_field(**{"data-own-time-zone": ""})
    run_by = forms.ChoiceField(
        label="Who is its admin?",
        choices=[
            ("doctor", "I am, and I also keep its records as a doctor"),
            ("admin", "I am, and I see no patient"),
            ("other", "Somebody else"),
        ],
        widget=forms.RadioSelect,
    )
    admin_email = forms.EmailField(
        label="If somebody else, their email address", max_length=254, required=False
    )

    def clean(self) -> dict[str, Any]:
        run_by, is_given = self.cleaned_data.get("run_by"), bool(self.cleaned_data.get("admin_email"))
        if run_by and "admin_email" not in self.errors and is_given != (run_by == "other"):
            advice = "Choose “Somebody else”, or leave this blank." if is_given else "Give their address."
            self.add_error("admin_email", advice)
        return self.cleaned_data


class IdentityProviderForm(forms.Form):
    issuer = forms.CharField(max_length=300, help_text="A public address, such as https://login.example.org.")
    client_id = forms.CharField(label="Client ID", max_length=300)
    client_secret = forms.CharField(
        max_length=1000,
        required=False,
        help_text="Stored encrypted, and never shown again. Leave it blank to keep the one that is stored.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


class ProviderChoiceForm(forms.Form):
    hospital = forms.ModelChoiceField(
        Hospital.objects.filter(identity_provider__isnull=False), label="Your hospital", empty_label=None
    )


class InvitationForm(forms.Form):
    people = forms.CharField(
        label="Email addresses",
        max_length=100_000,
        help_text="One, or a pasted list. A name may come before each address.",
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
    )
    role = forms.ChoiceField(
        choices=[
            (Role.DOCTOR.value, "Doctor: keeps and analyses the hospital's records"),
            (Role.NURSE.value, "Nurse or audit clerk: enters and imports records, and sees the audit"),
            (Role.RESEARCHER.value, "Researcher: runs analyses and takes the research table, with no names"),
            (Role.ADMIN.value, "Hospital admin: manages staff, and sees no patient"),
        ],
        initial=Role.DOCTOR.value,
        widget=forms.RadioSelect,
    )


class MessageForm(forms.Form):
    text = _text_field("Message", "Leave out anything that identifies a patient.")
    documents = DocumentsField("More documents")


class ProblemForm(forms.Form):
    subject = forms.CharField(max_length=200)
    text = _text_field("What happened?", "Leave out anything that identifies a patient.", rows=5)


class DecisionForm(forms.Form):
    name = forms.CharField(max_length=200, required=False)
    text = forms.CharField(required=False)
