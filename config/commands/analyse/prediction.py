from typing import Any

import click

from config.commands.analyse.frame import COHORT_OPTIONS, OUTCOME_OPTIONS, choose, command_with
from config.commands.base import (
    hospital_option,
    json_option,
    open_database,
    print_json,
    progress_bar,
)

OPTIONS = [
    hospital_option,
    *COHORT_OPTIONS,
    *OUTCOME_OPTIONS,
    click.option("--activate", is_flag=True, help="Use the model on patients' pages, if it beats guessing."),
    json_option,
]
FIGURES = {
    "auroc": "AUROC",
    "brier": "Brier score",
    "log_loss": "Log-loss",
    "slope": "Calibration slope",
    "observed_over_expected": "Observed / predicted",
}


def _train(hospital: str | None, activate: bool, as_json: bool, **options: Any) -> None:
    open_database()
    from hospitals.gate import Gate
    from mining.prediction.serializers import ModelCardSerializer
    from mining.prediction.services import read_choice, train_here

    gate = Gate.operator()
    scope, options = choose(hospital, options)
    with progress_bar() as watch:
        choice = read_choice(scope, options)
        model = train_here(gate, scope.hospital_id, *choice, activate=activate, watch=watch)
    if as_json:
        print_json(ModelCardSerializer(model, context={"gate": gate}).data)
        return
    click.echo(f"{model}\n{model.card['patients']:,} patients, {model.card['events']:,} with the event.")
    click.echo("Cross-validated, with 95% intervals:")
    for key, name in FIGURES.items():
        if found := model.card["overall"][key]:
            click.echo(f"  {name:<22}{found['value']:.3f} ({found['low']:.3f} to {found['high']:.3f})")
    click.echo("AUROC on the same folds:")
    for rival in model.card["rivals"]:
        click.echo(f"  {rival['name']:<30}{rival['auroc']['value']:.3f}")
    if model.activated_at:
        click.echo("It is now in use.")
    elif model.beats_guessing:
        click.echo(f"To use it: cardiomine models activate {model.pk}")
    else:
        click.echo("It was no better than guessing, and is not in use.")


prediction = command_with(
    OPTIONS, "prediction", "Train a risk model, and test it by cross-validation.", _train
)
