"""The subcommands of `analyse`: one for each registered kind of analysis, and two that make a model."""

from pathlib import Path
from typing import IO, Any

import click
from django.core.files.base import ContentFile

from config.commands.base import (
    hospital_named,
    hospital_option,
    json_option,
    open_database,
    print_json,
    progress_bar,
    saved_cohort_named,
)
from config.commands.form_options import parameters_of
from core.statistics.estimate import Estimate
from hospitals.gate import Gate, Scope, Use
from mining.analyses import export
from mining.analyses.kind import AnalysisForm, Kind
from mining.analyses.kinds import KINDS
from mining.analyses.model_test import ModelForm
from mining.analyses.services import run_analysis_here
from mining.analyses.uploads import receive_files
from mining.models import RiskModel
from mining.prediction.card import card_for
from mining.prediction.monitoring import recalibrate_here
from mining.prediction.serializers import ModelCardSerializer
from mining.prediction.services import train_here
from mining.prediction.stages import TrainingForm
from patients.forms.cohort import CohortForm, OutcomeForm

MODEL_FIGURES = {
    "auroc": "AUROC",
    "brier": "Brier score",
    "log_loss": "Log-loss",
    "slope": "Calibration slope",
    "observed_over_expected": "Observed / predicted",
}


def _read_options(hospital: str | None, options: dict[str, Any]) -> tuple[Gate, Scope, dict[str, Any]]:
    """Opens the database, and turns the names and paths of a command into the ids that a form takes."""
    open_database()
    gate = Gate.operator()
    scope = gate.scope(hospital_named(hospital).pk if hospital else None, Use.ANALYSES)
    fields = {name: value for name, value in options.items() if value not in (None, ())}
    for name, value in fields.items():
        values = value if isinstance(value, tuple) else (value,)
        if isinstance(values[0], Path):
            fields[name] = receive_files(gate, (ContentFile(path.read_bytes(), path.name) for path in values))
    if name := fields.get("saved_cohort", ""):
        fields["saved_cohort"] = saved_cohort_named(name, scope.hospital).pk
    return gate, scope, fields


def command_for(kind: Kind) -> click.Command:
    downloads = export.downloads_of(kind)
    parameters = parameters_of(CohortForm) if kind.has_cohort else []
    parameters += parameters_of(OutcomeForm, kind.form) if kind.has_outcome else parameters_of(kind.form)

    @click.command(kind.key, params=parameters, help=kind.explanation, short_help=f"{kind.title}.")
    @hospital_option
    @json_option
    @click.option(
        "-o",
        "--output",
        type=click.File("wb", atomic=True),
        help=f"Also write the result to this file: {', '.join(f'.{each}' for each in downloads)}.",
    )
    def run(hospital: str | None, as_json: bool, output: IO[bytes] | None, **options: Any) -> None:
        extension = Path(output.name).suffix.lower().removeprefix(".") if output else ""
        if output and extension not in downloads:
            raise click.BadParameter(f"End its name in one of: {', '.join(downloads)}.", param_hint="-o")
        gate, scope, fields = _read_options(hospital, options)
        with progress_bar() as watch:
            analysis = run_analysis_here(gate, AnalysisForm(kind, scope, fields), watch)
        if output:
            content, _, _ = export.download_analysis(gate, analysis, extension)
            output.write(content.encode() if isinstance(content, str) else content)
        if as_json:
            print_json(export.as_json(analysis))
        else:
            click.echo(export.as_text(analysis))

    return run


@click.command(params=parameters_of(TrainingForm, CohortForm, OutcomeForm))
@hospital_option
@click.option("--activate", is_flag=True, help="Use the model on patients' pages, if it beats guessing.")
@json_option
def prediction(hospital: str | None, activate: bool, as_json: bool, **options: Any) -> None:
    """Train a risk model, and test it by cross-validation."""
    gate, scope, fields = _read_options(hospital, options)
    with progress_bar() as watch:
        model = train_here(gate, scope.hospital_id, fields, activate, watch)
    _print_model(gate, model, as_json)


@click.command(params=parameters_of(ModelForm, CohortForm))
@hospital_option
@json_option
def recalibration(hospital: str | None, as_json: bool, **options: Any) -> None:
    """Make a new risk model from a stored one, with risks that fit a cohort."""
    gate, scope, fields = _read_options(hospital, options)
    with progress_bar() as watch:
        model = recalibrate_here(gate, scope.hospital_id, fields, watch)
    _print_model(gate, model, as_json)


def _print_model(gate: Gate, model: RiskModel, as_json: bool) -> None:
    if as_json:
        print_json(ModelCardSerializer(model, context={"gate": gate}).data)
        return
    click.echo(f"{model}\n{model.card['patients']:,} patients, {model.card['events']:,} with the event.")
    click.echo("Cross-validated, with 95% intervals:")
    for key, name in MODEL_FIGURES.items():
        if found := model.card["overall"][key]:
            click.echo(f"  {name:<22}{Estimate(**found, decimals=3)}")
    click.echo("AUROC on the same folds:")
    for rival in card_for(gate, model)["rivals"]:
        click.echo(f"  {rival['name']:<30}{rival['auroc']['value']:.3f}")
    if model.activated_at:
        click.echo("It is now in use.")
    elif model.beats_guessing:
        click.echo(f"To use it: cardiomine models activate {model.pk}")
    else:
        click.echo("It was no better than guessing, and is not in use.")


SUBCOMMANDS = {key: command_for(kind) for key, kind in KINDS.items()} | {
    "prediction": prediction,
    "recalibration": recalibration,
}
