from typing import Any, ClassVar

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac


class UserManager(BaseUserManager["User"]):
    def create_user(self, email: str, password: str | None = None, **fields: Any) -> "User":
        """A user whose address is already known to be theirs."""
        user = self.model(email=email.strip().lower(), **fields)
        user.set_password(password)
        user.save()
        EmailAddress.objects.create(user=user, email=user.email, verified=True, primary=True)
        return user


class User(AbstractBaseUser):
    """Everybody is a viewer. Memberships add the hospital roles."""

    email = models.EmailField(unique=True)
    name = models.CharField("full name", max_length=200, blank=True)
    is_active = models.BooleanField(default=True)
    is_site_admin = models.BooleanField(default=False)
    joined_at = models.DateTimeField(default=timezone.now)
    sign_in_epoch = models.PositiveIntegerField(default=0, help_text="Raising it ends every sign-in.")

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "email"
    EMAIL_FIELD = "email"

    def __str__(self) -> str:
        return self.name or self.email

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        signed = f"{self.password}:{self.sign_in_epoch}"
        return salted_hmac("accounts.sign-in", signed, secret, algorithm="sha256").hexdigest()

    @property
    def has_second_factor(self) -> bool:
        return Authenticator.objects.filter(user_id=self.pk, type=Authenticator.Type.TOTP).exists()
