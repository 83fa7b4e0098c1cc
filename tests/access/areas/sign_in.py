from urllib.parse import parse_qs, urlsplit

from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret

from accounts import tokens
from hospitals import invitations, password_links
from hospitals.gate import Gate
from tests.access.table import ANY_STAFF, DOCTOR, EVERYBODY, SIGNED_IN, Url


def query_of(url):
    return {"key": parse_qs(urlsplit(url).query)["key"][0]}


def rows(cast):
    TOTP.activate(cast.doctor, generate_totp_secret())
    RecoveryCodes.activate(cast.doctor)
    tokens.create_token(Gate(cast.doctor), "Lab feed")
    [reset] = password_links.give_link(Gate(cast.site_admin), cast.colleague.email)
    _, [invitation] = invitations.invite(
        Gate(cast.hospital_admin), cast.hospital, "doctor", "new@example.org"
    )
    return [
        *[
            Url(name, get=EVERYBODY, post=EVERYBODY)
            for name in (
                "account_login",
                "account_logout",
                "account_signup",
                "account_reset_password",
                "mfa_authenticate",
            )
        ],
        *[
            Url(name, get=SIGNED_IN, post=SIGNED_IN)
            for name in (
                "account",
                "account_change_password",
                "account_reauthenticate",
                "mfa_activate_totp",
                "mfa_generate_recovery_codes",
                "mfa_reauthenticate",
            )
        ],
        Url("account_inactive", get=EVERYBODY),
        Url("choose-password", query=query_of(reset.url), get=EVERYBODY, post=EVERYBODY),
        Url("join", query=query_of(invitation.url), get=EVERYBODY, post=EVERYBODY),
        Url("sign-out-elsewhere", post=SIGNED_IN),
        Url("mfa_index", get=SIGNED_IN),
        Url("mfa_deactivate_totp", get=DOCTOR, post=DOCTOR),
        Url("mfa_view_recovery_codes", get=DOCTOR),
        Url("api-tokens", get=ANY_STAFF, post=ANY_STAFF, shows={"Lab feed": DOCTOR}),
        Url("token-revoke", cast.doctor.api_tokens.get().pk, post=DOCTOR),
    ]
