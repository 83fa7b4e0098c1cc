"""Users, their sign-ins and notices, single-use links, API tokens and waiting emails."""

from contextlib import suppress
from datetime import timedelta
from typing import Any, ClassVar, Self

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import OperationalError, models
from django.utils import timezone
from django.utils.crypto import salted_hmac

from accounts.addresses import full_url, link_path
from accounts.keys import key_hash, new_key
from core.errors import UserError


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
    milestones = models.JSONField(default=list, help_text="What the guides for newcomers have seen done.")

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "email"
    EMAIL_FIELD = "email"

    def __str__(self) -> str:
        return self.name or self.email

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        signed = f"{self.password}:{self.sign_in_epoch}"
        return salted_hmac("accounts.sign-in", signed, secret, algorithm="sha256").hexdigest()

    def reach(self, milestone: str) -> None:
        if milestone not in self.milestones:
            self.milestones = [*self.milestones, milestone]
            with suppress(OperationalError):  # A full disk must not stop a read.
                self.save(update_fields=["milestones"])

    @property
    def has_second_factor(self) -> bool:
        return Authenticator.objects.filter(user_id=self.pk, type=Authenticator.Type.TOTP).exists()

    @property
    def has_lost_access(self) -> bool:
        return self.notices.filter(about__startswith=Notice.LOST_ACCESS).exists()


class SignIn(models.Model):
    """One browser's sign-in. Its session holds this row's id, and the row holds nothing that opens it."""

    # The first that matches counts, because most browsers also name those that they descend from.
    BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrom": "Chrome", "CriOS": "Chrome", "Safari": "Safari"}
    SYSTEMS = {
        "Android": "Android",
        "iPhone": "iPhone",
        "iPad": "iPad",
        "Windows": "Windows",
        "Mac OS": "Mac",
        "Linux": "Linux",
    }

    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="sign_ins")
    started_at = models.DateTimeField(default=timezone.now)
    seen_at = models.DateTimeField(default=timezone.now)
    address = models.CharField(max_length=60, blank=True)
    user_agent = models.CharField(max_length=300, blank=True)
    ended_because = models.CharField(max_length=400, blank=True, help_text="Its browser is shown this.")

    class Meta:
        ordering = ["-seen_at"]

    def __str__(self) -> str:
        browser = next((name for mark, name in self.BROWSERS.items() if mark in self.user_agent), "A browser")
        system = next((name for mark, name in self.SYSTEMS.items() if mark in self.user_agent), "")
        return f"{browser} on {system}" if system else browser


class Notice(models.Model):
    """Something that a person has to know. It stands above each of their pages until they dismiss it."""

    LOST_ACCESS = "lost_access"

    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="notices")
    about = models.CharField(max_length=60, blank=True, help_text="Lets a later event take the notice back.")
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    pinned_until = models.DateTimeField(default=timezone.now, help_text="It cannot be dismissed before then.")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.text

    @property
    def is_pinned(self) -> bool:
        return self.pinned_until > timezone.now()


class LinkQuerySet(models.QuerySet[Any]):
    def unanswered(self) -> Self:
        return self.filter(used_at=None, withdrawn_at=None)

    def withdraw(self) -> int:
        return self.unanswered().update(withdrawn_at=timezone.now())

    def void(self) -> None:
        """Their keys stop working, but they stay listed, as expired, to be sent again."""
        for link in self.unanswered():
            self.filter(pk=link.pk).update(key_hash=key_hash(new_key()), expires_at=timezone.now())

    def with_key(self, key: str) -> Any:
        return self.filter(key_hash=key_hash(key)).first()


class SingleUseLink(models.Model):
    """Whoever holds its key has shown that they can be reached at its address."""

    url_name: ClassVar[str]

    email = models.EmailField()
    key_hash = models.CharField(max_length=64, unique=True)
    sent_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)
    withdrawn_at = models.DateTimeField(null=True)

    objects = LinkQuerySet.as_manager()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.email

    @property
    def state(self) -> str:
        if self.used_at:
            return "used"
        if self.withdrawn_at:
            return "withdrawn"
        return "open" if timezone.now() < self.expires_at else "expired"

    def issue(self, lifetime: timedelta) -> str:
        """Save the link under a new key, which voids any earlier one, and return its address."""
        key = new_key()
        self.key_hash, self.sent_at = key_hash(key), timezone.now()
        self.expires_at = self.sent_at + lifetime
        self.save(update_fields=["key_hash", "sent_at", "expires_at"] if self.pk else None)
        return full_url(link_path(self.url_name, key))

    def use(self) -> None:
        """A conditional UPDATE, so that of two requests only one goes on."""
        now = timezone.now()
        unused = type(self).objects.unanswered().filter(key_hash=self.key_hash, expires_at__gt=now)
        if not unused.update(used_at=now):
            raise UserError("This link no longer works. Ask for a new one.")


class PasswordLink(SingleUseLink):
    """Lets its holder choose a password: for a new viewer's account, or for the account that it names."""

    url_name = "choose-password"

    user = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.CASCADE, related_name="+")


class ApiToken(models.Model):
    """Lets a program act as its owner. Revoking one deletes it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100)
    key_hash = models.CharField(max_length=64, unique=True)
    may_write = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    last_used_on = models.DateField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()


class Letter(models.Model):
    """An email that is waiting to go. Its body may hold a link, so the row is deleted once it has gone."""

    to = models.EmailField()
    subject = models.CharField(max_length=300)
    body = models.TextField()
    sent_by = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        null=True,
        on_delete=models.SET_NULL,
        related_name="+",
        help_text="Who is told if the mail server does not take it.",
    )
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.subject
