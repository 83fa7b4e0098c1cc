"""Forms for an address, a password, a name, a second factor and an API token."""

from typing import Any

from allauth.account import forms as account_forms
from allauth.account.adapter import get_adapter
from allauth.core import context
from allauth.mfa.totp import forms as totp_forms
from allauth.mfa.totp.internal.auth import SECRET_SESSION_KEY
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


class ChangePasswordForm(account_forms.ChangePasswordForm):
    def clean_oldpassword(self) -> str:
        """A wrong one counts towards the same lock-out as on the sign-in page."""
        if not get_adapter().reauthenticate(self.user, self.cleaned_data["oldpassword"]):
            raise get_adapter().validation_error("enter_current_password")
        return self.cleaned_data["oldpassword"]


class ActivateTOTPForm(totp_forms.ActivateTOTPForm):
    """Keeps its key over a reload, because the phone may have scanned it already."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        session = context.request.session
        shown = session.get(SECRET_SESSION_KEY)
        super().__init__(*args, **kwargs)
        if shown:
            self.secret = session[SECRET_SESSION_KEY] = shown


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
