"""Testing a stored risk model on a cohort, as a kind of analysis. `mining.prediction` works it out."""

from typing import Any

from django import forms
from django.db.models import Q

from mining.analyses.forms import SettingsForm
from mining.analyses.kind import Kind
from mining.models import RiskModel


class ModelForm(SettingsForm):
    """The job asks the gate for the model, so the operator can also name one that a page does not offer."""

    heading = "The model"
    prominent = ("model",)
    command_line = {"model": "--model ID  The stored model. See: cardiomine models list"}

    model = forms.IntegerField(min_value=1, max_value=2**63 - 1, widget=forms.Select)

    def offer(self, fields: dict[str, Any]) -> None:
        models = RiskModel.objects.able_to_score(self.scope.hospital).defer("card", "scorecard_data")
        is_own = Q(verified_only=False) | Q(activated_at__isnull=False)
        offered = models.filter(Q(verified_only=True) if self.scope.verified_only else is_own)
        fields["model"].required = True
        fields["model"].widget.choices = [(model.pk, str(model)) for model in offered]


VALIDATION = Kind(
    "validation",
    "Does a risk model hold in these patients?",
    "Test a stored model on a later year, another hospital or any cohort, and recalibrate it there.",
    "External validation: AUROC with DeLong's interval, observed over predicted, the calibration slope, and "
    "calibration, ROC and decision curves, weighted for follow-up that ended early.",
    "mining.prediction.external_validation.search",
    ModelForm,
    json_keys=("model", "overall", "overlap"),
    template="prediction/validation.html",
)
