"""Forms for an address, a password, a name and an API token."""

from typing import Any

from django import forms
from django.contrib.auth.password_validation import validate_password

from accounts.models import User


class EmailForm(forms.Form):
    email = forms.EmailField(
        label="Email address", max_length=254, widget=forms.EmailInput({"autocomplete": "email"})
    )


def _password_field(label: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=help_text, max_length=256, strip=False, widget=widget)


class PasswordForm(forms.Form):
    """A new password and, for a new account, its owner's name."""

    name = forms.CharField(
        label="Full name", max_length=200, widget=forms.TextInput({"autocomplete": "name"})
    )
    password = _password_field("Password", "At least 12 characters. A few unrelated words work well.")
    password_again = _password_field("Password again")

    def __init__(self, data: Any, user: User) -> None:
        super().__init__(data, initial={"name": user.name})
        self.user = user
        if user.pk:
            del self.fields["name"]

    def clean_password(self) -> str:
        validate_password(self.cleaned_data["password"], self.user)
        return self.cleaned_data["password"]

    def clean_password_again(self) -> str:
        again = self.cleaned_data["password_again"]
        if again != self.cleaned_data.get("password", again):
            raise forms.ValidationError("The two passwords differ.")
        return again


class NameForm(forms.Form):
    name = forms.CharField(label="Full name", max_length=200, help_text="As colleagues see it.")


class TokenForm(forms.Form):
    name = forms.CharField(label="What will use it?", max_length=100)
    days = forms.TypedChoiceField(
        label="Expires after",
        choices=[(7, "7 days"), (30, "30 days"), (90, "90 days"), (365, "A year")],
        coerce=int,
        initial=90,
    )
    may_write = forms.BooleanField(label="May also add and change things", required=False)
