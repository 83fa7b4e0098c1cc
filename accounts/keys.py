"""Secrets that are handed out once and stored hashed, and secrets that are stored encrypted."""

import base64
import hashlib
import secrets

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac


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
