"""Encrypts the secrets that last for years again, so that an earlier secret key can be given up."""

from typing import NamedTuple

from allauth.mfa.models import Authenticator
from cryptography.fernet import InvalidToken
from django.db import transaction

from accounts.keys import cipher
from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import IdentityProvider
from patients.models import HeldMessage
from patients.models.feed import blind


class Reencrypted(NamedTuple):
    secrets: int
    messages_left: int  # Held by feeds, and found by hashes under an earlier key.


@transaction.atomic
def reencrypt() -> Reencrypted:
    keys = cipher()

    def renewed(sealed: str) -> str:
        return keys.encrypt(keys.decrypt(sealed)).decode()

    factors = list(Authenticator.objects.select_for_update())
    providers = list(IdentityProvider.objects.select_for_update())
    try:
        for factor in factors:
            factor.data |= {name: renewed(factor.data[name]) for name in {"secret", "seed"} & {*factor.data}}
            factor.save(update_fields=["data"])
        for provider in providers:
            provider.encrypted_secret = renewed(provider.encrypted_secret)
            provider.save(update_fields=["encrypted_secret"])
        held = HeldMessage.objects.select_related("feed").iterator()
        left = sum(each.content_hash != blind(each.feed.hospital_id, each.content) for each in held)
    except InvalidToken:
        raise UserError(
            "Some secrets are under a key that this machine lacks. Add it to SECRET_KEY_FALLBACKS."
        ) from None
    audit(Gate.operator(), "secrets.reencrypted", secrets=len(factors) + len(providers))
    return Reencrypted(len(factors) + len(providers), left)
