"""Makes and hashes keys, encrypts secrets, and checks that this machine has the registry's secret key."""

import base64
import hashlib
import secrets

from allauth.mfa.models import Authenticator
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from core.errors import UserError


def new_key() -> str:
    # Hexadecimal, because mail programs cut a "-" or "_" off the end of a link.
    return secrets.token_hex(24)


def key_hash(key: str) -> str:
    """Keys are random and long, so a quick hash without salt is enough."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def cipher() -> MultiFernet:
    digests = [
        salted_hmac("accounts.cipher", "", secret, algorithm="sha256").digest()
        for secret in [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    ]
    return MultiFernet(Fernet(base64.urlsafe_b64encode(digest)) for digest in digests)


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
