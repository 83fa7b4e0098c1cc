"""The pages that allauth provides. Sign-up and reset go by our own links, which also work without mail."""

from allauth.account import views as account
from allauth.mfa.base import views as second_factor
from allauth.mfa.recovery_codes import views as codes
from allauth.mfa.totp import views as totp
from django.urls import path
from django.views.decorators.http import require_http_methods

PAGES = {
    "account_login": ("login/", account.login),
    "account_logout": ("logout/", account.logout),
    "account_inactive": ("inactive/", account.account_inactive),
    "account_reauthenticate": ("reauthenticate/", account.reauthenticate),
    "account_change_password": ("password/change/", account.password_change),
    "mfa_index": ("2fa/", second_factor.index),
    "mfa_authenticate": ("2fa/authenticate/", second_factor.authenticate),
    "mfa_reauthenticate": ("2fa/reauthenticate/", second_factor.reauthenticate),
    "mfa_activate_totp": ("2fa/totp/activate/", totp.activate_totp),
    "mfa_deactivate_totp": ("2fa/totp/deactivate/", totp.deactivate_totp),
    "mfa_view_recovery_codes": ("2fa/recovery-codes/", codes.view_recovery_codes),
    "mfa_generate_recovery_codes": ("2fa/recovery-codes/generate/", codes.generate_recovery_codes),
}

urlpatterns = [
    path(route, require_http_methods(["GET", "HEAD", "POST"])(view), name=name)
    for name, (route, view) in PAGES.items()
]
