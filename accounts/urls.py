"""The addresses of account pages. Sign-up and reset go by our own links, which also work without mail."""

from allauth.account import views as account
from allauth.mfa.base import views as second_factor
from allauth.mfa.recovery_codes import views as codes
from allauth.mfa.totp import views as totp
from django.urls import path

from accounts import views
from accounts.sessions import every_factor_required
from core.views import form_page

ALLAUTH_PAGES = {
    "account_login": ("login/", account.login),
    "account_logout": ("logout/", account.logout),
    "account_inactive": ("inactive/", account.account_inactive),
    "account_reauthenticate": ("reauthenticate/", account.reauthenticate),
    "account_change_password": ("password/change/", views.change_password),
    "mfa_index": ("2fa/", second_factor.index),
    "mfa_authenticate": ("2fa/authenticate/", second_factor.authenticate),
    "mfa_reauthenticate": ("2fa/reauthenticate/", second_factor.reauthenticate),
    "mfa_activate_totp": ("2fa/totp/activate/", totp.activate_totp),
    "mfa_deactivate_totp": ("2fa/totp/deactivate/", every_factor_required(totp.deactivate_totp)),
    "mfa_view_recovery_codes": ("2fa/recovery-codes/", codes.view_recovery_codes),
    "mfa_generate_recovery_codes": (
        "2fa/recovery-codes/generate/",
        every_factor_required(codes.generate_recovery_codes),
    ),
}

urlpatterns = [
    path("", views.account, name="account"),
    path("sign-ins/", views.sign_ins, name="sign-ins"),
    path("sign-ins/<int:sign_in_id>/end/", views.end_sign_in, name="sign-in-end"),
    path("notices/<int:notice_id>/dismiss/", views.dismiss_notice, name="notice-dismiss"),
    path("sign-out-elsewhere/", views.sign_out_elsewhere, name="sign-out-elsewhere"),
    path("tokens/", views.api_tokens, name="api-tokens"),
    path("tokens/<int:token_id>/revoke/", views.revoke_token, name="token-revoke"),
    path("password/choose/", views.choose_password, name="choose-password"),
    *(path(route, form_page(view), name=name) for name, (route, view) in ALLAUTH_PAGES.items()),
]
