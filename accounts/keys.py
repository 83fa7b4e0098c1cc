"""Makes and hashes keys, encrypts secrets, and checks that this machine has the registry's secret key."""

import base64
import hashlib
import secrets
from collections.abc import Sequence
from contextlib import suppress

from allauth.mfa.models import Authenticator
from cryptography.exceptions import InvalidTag
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings
from django.utils.crypto import salted_hmac
from django.utils.encoding import force_bytes

from core.errors import UserError

_GCM = b"gcm_"  # Begins what is encrypted now. Release 0.1.0 wrote Fernet tokens.
_NONCE_BYTES = 12


def new_key() -> str:
    # Hexadecimal, because mail programs cut a "-" or "_" off the end of a link.
    return secrets.token_hex(24)


def key_hash(key: str) -> str:
    """Keys are random and long, so a quick hash without salt is enough."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


class Cipher:
    """AES-256-GCM, as text that fits in an address. The first secret encrypts, and any of them decrypts."""

    def __init__(self, secret_keys: Sequence[str]) -> None:
        self._secret_keys = secret_keys

    def encrypt(self, content: bytes) -> bytes:
        nonce, key = secrets.token_bytes(_NONCE_BYTES), self._keys("accounts.gcm")[0]
        return _GCM + base64.urlsafe_b64encode(nonce + AESGCM(key).encrypt(nonce, content, None))

    def decrypt(self, token: str | bytes) -> bytes:
        """Raises `InvalidToken`."""
        token = force_bytes(token, errors="replace")
        if not token.startswith(_GCM):
            earlier = map(base64.urlsafe_b64encode, self._keys("accounts.cipher"))
            return MultiFernet(map(Fernet, earlier)).decrypt(token)
        for key in self._keys("accounts.gcm"):
            with suppress(InvalidTag, ValueError):
                sealed = base64.urlsafe_b64decode(token.removeprefix(_GCM))
                return AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        raise InvalidToken

    def _keys(self, purpose: str) -> list[bytes]:
        return [salted_hmac(purpose, "", secret, algorithm="sha256").digest() for secret in self._secret_keys]


def cipher() -> Cipher:
    return Cipher([settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS])


def encrypt_text(text: str) -> str:
    return cipher().encrypt(text.encode()).decode()


def decrypt_text(token: str) -> str:
    return cipher().decrypt(token).decode()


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
