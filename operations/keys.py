"""The secret key has to be the registry's own on every machine, and a new data folder makes up another."""

from allauth.mfa.models import Authenticator
from cryptography.fernet import InvalidToken

from accounts.keys import cipher
from core.errors import UserError


def check_secret_key() -> None:
    newest = Authenticator.objects.filter(type=Authenticator.Type.TOTP).order_by("pk").last()
    try:
        if newest:
            cipher().decrypt(newest.data["secret"])
    except InvalidToken:
        raise UserError(
            "This machine's secret key is not the registry's. "
            "Copy secret.key from the web server's data folder, or set SECRET_KEY to it."
        ) from None
