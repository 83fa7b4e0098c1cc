"""An invitation into a role."""

from django.conf import settings
from django.db import models

from accounts.models import SingleUseLink
from hospitals.models.hospital import Hospital, Role

SITE_ADMIN = "site_admin"


class Invitation(SingleUseLink):
    """The only way to gain a role, for a newcomer and for an existing account alike."""

    url_name = "join"

    hospital = models.ForeignKey(Hospital, null=True, on_delete=models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=20, choices=[*Role.choices, (SITE_ADMIN, "Site admin")])
    name = models.CharField(max_length=200, blank=True)
    invited_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+"
    )

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(role=SITE_ADMIN, hospital=None)
                | models.Q(role__in=Role.values, hospital__isnull=False),
                name="invitation_role_fits_hospital",
            )
        ]

    @property
    def post(self) -> str:
        """Such as "a doctor at Larkfen Hospital"."""
        role = f"a {self.get_role_display().lower()}"
        return f"{role} at {self.hospital}" if self.hospital else role
