from urllib.parse import parse_qs, urlsplit

from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret

from accounts import tokens
from accounts.models import Notice
from hospitals import invitations, recovery
from hospitals.gate import Gate
from hospitals.models import IdentityProvider
from tests.access.table import (
    ANY_STAFF,
    DOCTOR,
    EVERYBODY,
    HOSPITAL_ADMIN,
    OWN_STAFF,
    SIGNED_IN,
    SITE_ADMIN,
    Url,
)


def query_of(url):
    return {"key": parse_qs(urlsplit(url).fragment)["key"][0]}


def rows(cast):
    TOTP.activate(cast.doctor, generate_totp_secret())
    RecoveryCodes.activate(cast.doctor)
    tokens.create_token(Gate(cast.doctor), "Lab feed")
    [reset] = recovery.give_link(Gate(cast.site_admin), cast.colleague.email)
    _, [invitation] = invitations.invite(
        Gate(cast.hospital_admin), cast.hospital, "doctor", "new@example.org"
    )
    IdentityProvider.objects.create(hospital=cast.hospital, issuer="https://login.invalid", client_id="ours")
    notice = Notice.objects.create(user=cast.doctor, text="For the doctor alone")
    managers, here = HOSPITAL_ADMIN | SITE_ADMIN, {"hospital": cast.hospital.pk}
    return [
        Url("sso-settings", query=here, get=managers, post=managers, data={"turn_off": "yes"}),
        Url("sso-link", get=OWN_STAFF, post=OWN_STAFF),
        Url("sso-sign-in", get=EVERYBODY, post=EVERYBODY),
        Url("sso-join", post=EVERYBODY),
        Url("sso-callback", cast.hospital.pk, get=EVERYBODY),
        Url("second-factor-lost", post=EVERYBODY),
        Url("join-resume", get=SIGNED_IN),
        Url("sign-ins", get=SIGNED_IN, shows={notice.text: DOCTOR}),
        Url("sign-in-end", cast.doctor.sign_ins.create().pk, post=DOCTOR),
        Url("notice-dismiss", notice.pk, post=DOCTOR),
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
