"""Keys, sign-in, cookies and browser protections."""

import secrets

from csp.constants import NONE, SELF, UNSAFE_INLINE
from filelock import FileLock

from config.settings.environment import DEMO, HOME, env


def _stored_secret_key() -> str:
    path = HOME / "secret.key"
    with FileLock(HOME / "secret.lock"):
        if not path.exists():
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()


DEBUG = False
SECRET_KEY = env.str("SECRET_KEY", "") or _stored_secret_key()
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
IS_DEMO = DEMO

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
LOGIN_REDIRECT_URL = "home"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*", "password2*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "mandatory"

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        # Plotly writes inline styles, and draws downloads through data: and blob: images.
        "style-src": [SELF, UNSAFE_INLINE],
        "img-src": [SELF, "data:", "blob:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}
