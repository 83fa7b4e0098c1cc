"""Creates and revokes API tokens. Only a page makes one, so a stolen token cannot renew itself."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.keys import key_hash, new_key
from accounts.models import ApiToken
from accounts.signals import audit_own_account
from core.access import Access
from core.errors import NotFound, UserError
from core.shortcuts import get_or_not_found

LONGEST_DAYS = 365
MOST_TOKENS = 20


def own_tokens(gate: Access) -> QuerySet[ApiToken]:
    if not gate.user or not gate.is_staff:
        raise NotFound
    return gate.user.api_tokens.all()


@transaction.atomic
def create_token(gate: Access, name: str, *, days: int = 90, may_write: bool = False) -> str:
    """Returns the token, which is never shown again."""
    tokens = own_tokens(gate)
    if tokens.count() >= MOST_TOKENS:
        raise UserError(f"You have {MOST_TOKENS} tokens. Revoke one first.")
    if not 1 <= days <= LONGEST_DAYS:
        raise UserError(f"A token lasts between 1 and {LONGEST_DAYS} days.")
    key = f"cm_{new_key()}"
    expires_at = timezone.now() + timedelta(days=days)
    token = tokens.create(
        user=gate.user, name=name, key_hash=key_hash(key), may_write=may_write, expires_at=expires_at
    )
    audit_own_account("token.created", token.user, token=name, days=days, may_write=may_write)
    return key


@transaction.atomic
def revoke_token(gate: Access, token_id: int) -> None:
    token = get_or_not_found(own_tokens(gate), pk=token_id)
    token.delete()
    audit_own_account("token.revoked", token.user, token=token.name)
