"""A hospital's OpenID Connect provider, and the accounts that people have linked to it."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from accounts.keys import decrypt_text
from hospitals.models.hospital import Hospital


class IdentityProvider(models.Model):
    hospital = models.OneToOneField(Hospital, on_delete=models.CASCADE, related_name="identity_provider")
    issuer = models.CharField(max_length=300)
    client_id = models.CharField(max_length=300)
    encrypted_secret = models.TextField()

    def __str__(self) -> str:
        return self.issuer

    @property
    def client_secret(self) -> str:
        return decrypt_text(self.encrypted_secret)


class LinkedIdentity(models.Model):
    """Who a person is at the provider. It is found by the provider's `sub` claim, never by an address."""

    provider = models.ForeignKey(IdentityProvider, on_delete=models.CASCADE, related_name="identities")
    subject = models.CharField(max_length=255)
    user = models.OneToOneField(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="identity")
    linked_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["provider", "subject"], name="linked_identity_unique")]

    def __str__(self) -> str:
        return f"{self.user} at {self.provider}"
