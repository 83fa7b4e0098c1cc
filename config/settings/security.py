"""Keys, HTTPS, mail, sign-in, cookies and browser protections."""

import os
import secrets
import shlex
from urllib.parse import urlsplit

from csp.constants import NONE, SELF, UNSAFE_INLINE
from filelock import FileLock

from config.settings.environment import DEMO, HOME, env, service_url, whole_number
from core.errors import UserError

_THIS_MACHINE = ("127.0.0.1", "localhost", "::1")
_SHORTEST_KEY = 32


def _stored_keys() -> list[str]:
    """The key and then, if a restored backup had any, the earlier ones."""
    path = HOME / "secret.key"
    with FileLock(HOME / "secret.lock"):
        if not (path.exists() and path.stat().st_size):
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text().splitlines()


DEBUG = False
# Text is read from `os.environ`, because `env` takes a leading $ for the name of another variable.
_given_key = os.environ.get("SECRET_KEY", "")
SECRET_KEY_IS_FROM_ENVIRONMENT = bool(_given_key)
SECRET_KEY, *_earlier = [_given_key] if _given_key else _stored_keys()
if _given_key.startswith("$") and (HOME / "secret.key").exists():
    # Release 0.1.0 passed over such a key, and encrypted second factors with the stored one.
    _earlier = [key for key in _stored_keys() if key != _given_key]
if len(SECRET_KEY) < _SHORTEST_KEY:
    raise UserError(
        f"SECRET_KEY needs {_SHORTEST_KEY} random characters or more. "
        "If this one has been in use, move it to SECRET_KEY_FALLBACKS."
    )
SECRET_KEY_FALLBACKS = [*_earlier, *filter(None, os.environ.get("SECRET_KEY_FALLBACKS", "").split(","))]
IS_DEMO = DEMO
REQUIRES_SECOND_FACTOR = not DEMO

# The address that people type. Without one, the site is for this machine alone.
SITE_URL = "" if DEMO else os.environ.get("CARDIOMINE_URL", "").strip().rstrip("/").lower()
# The address that the TLS proxy connects from. Nobody else's forwarded headers are believed.
TRUSTED_PROXY = os.environ.get("CARDIOMINE_PROXY", "")
_host = urlsplit(SITE_URL).hostname
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *([_host] if _host else [])]
USES_HTTPS = SITE_URL.startswith("https://")
if USES_HTTPS:
    CSRF_TRUSTED_ORIGINS = [SITE_URL]
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "__Host-session", "__Host-csrf"
    SECURE_SSL_HOST = urlsplit(SITE_URL).netloc
    SECURE_REDIRECT_EXEMPT = [r"^health/$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

SESSION_COOKIE_AGE = 60 * whole_number("CARDIOMINE_IDLE_MINUTES", 30)
SESSION_EXPIRE_AT_BROWSER_CLOSE = True
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "patients.middleware.csrf_failure"

# Other backends would write links to a log or drop them, and `smtps` means two things.
_MAIL_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
_mail = service_url("EMAIL_URL", _MAIL_PORTS, "smtp+tls://user:password@host:587")
SENDS_MAIL = bool(_mail)
if SENDS_MAIL:
    _server = urlsplit(_mail)
    if _server.scheme == "smtp" and _server.password and _server.hostname not in _THIS_MACHINE:
        raise UserError(
            "EMAIL_URL would send its password unencrypted. Begin it with smtp+tls:// or smtp+ssl://."
        )
    vars().update(env.email_url_config(_mail))
    EMAIL_PORT = _server.port or _MAIL_PORTS[_server.scheme]
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = os.environ.get("CARDIOMINE_MAIL_FROM", f"CardioMine <cardiomine@{_host or 'localhost'}>")

SHARED_CACHE_TABLE = "shared_cache"
CACHES = {
    # Limits on signing in, and used one-time codes, have to hold across processes.
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": SHARED_CACHE_TABLE,
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    },
    "process": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}

AUTH_USER_MODEL = "accounts.User"
ACCESS_GATE = "hospitals.workplace.gate_of"
PATIENT_TRAIL = "patients.records.trail"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
_checks = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_checks}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {
        "NAME": f"{_checks}.UserAttributeSimilarityValidator",
        "OPTIONS": {"user_attributes": ["email", "name"]},
    },
    {"NAME": "accounts.password_validation.GuessablePasswordValidator"},
]
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "account_login"
ACCOUNT_ADAPTER = "accounts.adapters.AccountAdapter"
ACCOUNT_FORMS = {"change_password": "accounts.forms.ChangePasswordForm"}
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*", "password2*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"  # An account comes into being only through a link sent to its address.
ACCOUNT_EMAIL_NOTIFICATIONS = True
ACCOUNT_EMAIL_SUBJECT_PREFIX = "CardioMine: "
ACCOUNT_SESSION_REMEMBER = False
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]
# A whole hospital may share one IP address.
ACCOUNT_RATE_LIMITS = {
    "login": "120/m/ip",
    "login_failed": "30/m/ip,5/15m/key",
    "change_password": "20/m/user",
    "ask_for_link": "30/h/ip,5/h/key",
    "apply": "20/h/ip,5/h/key",
    "write_to_admin": "30/h/key",
    "invite": "60/h/key",
    "single_sign_on": "120/m/ip",
    "set_up_single_sign_on": "30/h/key",
}
PAGES_PER_MINUTE = 3_000
# If there are any, single sign-on connects to no other host.
SINGLE_SIGN_ON_HOSTS = os.environ.get("CARDIOMINE_SSO_HOSTS", "").lower().replace(",", " ").split()
# A command that reads a document on standard input, and exits with 0 if it is clean and 1 if it is not.
VIRUS_SCANNER = shlex.split(os.environ.get("CARDIOMINE_VIRUS_SCANNER", ""))
SOCIALACCOUNT_ADAPTER = "hospitals.single_sign_on.outbound.SocialAccountAdapter"
MFA_ADAPTER = "accounts.adapters.SecondFactorAdapter"
MFA_FORMS = {"activate_totp": "accounts.forms.ActivateTOTPForm"}
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_TOTP_ISSUER = "CardioMine"
MFA_TOTP_TOLERANCE = 1
MFA_RECOVERY_CODES_SHOW_ONCE = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        # Plotly writes inline styles, and draws heatmaps as data: or blob: images.
        "style-src": [SELF, UNSAFE_INLINE],
        "img-src": [SELF, "data:", "blob:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}
