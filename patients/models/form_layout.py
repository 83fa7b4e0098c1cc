"""How a hospital's form for one occasion differs from the default."""

from django.db import models


class Occasion(models.TextChoices):
    CLINIC_VISIT = "clinic_visit", "Clinic visit"
    ARRIVAL = "arrival", "Arrival"
    REPERFUSION = "reperfusion", "Reperfusion"
    STAY = "stay", "Stay"
    DISCHARGE = "discharge", "Discharge"
    FOLLOW_UP = "follow_up", "Follow-up contact"


class FormLayout(models.Model):
    """Only the differences are kept, so that a later change to the default reaches every hospital."""

    hospital = models.ForeignKey("hospitals.Hospital", on_delete=models.CASCADE, related_name="+")
    occasion = models.CharField(max_length=20, choices=Occasion)
    added = models.JSONField(default=list, help_text="Keys of variables.")
    hidden = models.JSONField(default=list, help_text="Keys of variables.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["hospital", "occasion"], name="form_layout_unique")]

    def __str__(self) -> str:
        return self.get_occasion_display()
