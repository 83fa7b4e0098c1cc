"""Commands for trained models: choosing and checking those in use, and scoring files or a hospital."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from config.commands.base import (
    hospital_named,
    json_option,
    open_database,
    print_json,
    progress_bar,
    terminal_bar,
)
from config.commands.importing import LINES_SHOWN
from config.commands.mapping_options import mapping_of, mapping_options
from core.errors import UserError

if TYPE_CHECKING:
    from hospitals.gate import Gate

MODEL_ID = click.IntRange(1, 2**63 - 1)


def _operator(model_id: int | None = None) -> "Gate":
    open_database()
    from hospitals.gate import Gate
    from mining.models import RiskModel

    if model_id and not RiskModel.objects.filter(pk=model_id).exists():
        raise UserError(f"There is no model {model_id}. See: cardiomine models list")
    return Gate.operator()


@click.group()
def models() -> None:
    """List, activate, withdraw and check risk models."""


@models.command("list")
@json_option
def list_models(as_json: bool) -> None:
    """Every model, the newest first."""
    gate = _operator()
    from mining.prediction.serializers import RiskModelSerializer
    from mining.prediction.services import managed_by

    if as_json:
        print_json(RiskModelSerializer(managed_by(gate), many=True).data)
        return
    for model in managed_by(gate):
        state = f"activated {model.activated_at:%Y-%m-%d %H:%M}" if model.activated_at else "not active"
        click.echo(f"{model} ({model.origin}, AUROC {model.auroc:.3f}, {state})")


@models.command()
@click.argument("model_id", type=MODEL_ID)
def activate(model_id: int) -> None:
    """Use a model for its outcome."""
    gate = _operator(model_id)
    from mining.prediction.services import activate_model

    click.echo(f"Activated. {activate_model(gate, model_id)}")


@models.command()
@click.argument("model_id", type=MODEL_ID)
def withdraw(model_id: int) -> None:
    """Go back to the model that was activated before this one."""
    gate = _operator(model_id)
    from mining.prediction.services import withdraw_model

    click.echo(f"Withdrawn. {withdraw_model(gate, model_id)}")


@models.command()
@click.argument("model_id", type=MODEL_ID)
@json_option
def check(model_id: int, as_json: bool) -> None:
    """Check now whether a model's risks still come true, wherever it is in use."""
    gate = _operator(model_id)
    from mining.prediction.monitoring import check_here
    from mining.prediction.serializers import CalibrationCheckSerializer

    with progress_bar() as watch:
        checks = check_here(gate, model_id, watch)
    if as_json:
        print_json(CalibrationCheckSerializer(checks, many=True).data)
        return
    for one in checks:
        found = one.figures
        click.echo(
            f"{one}. {found['observed']['value']:.1%} of {found['patients']:,} patients had the event, "
            f"against {found['expected']:.1%} predicted."
            if "patients" in found
            else f"{one}."
        )


@models.command("export-starter")
@click.argument("name")
@click.argument("model_id", type=MODEL_ID)
def export_starter(name: str, model_id: int) -> None:
    """Write a model, refitted on a public table, as the file of the starter NAME."""
    gate = _operator(model_id)
    from mining.prediction import starters
    from mining.prediction.services import managed_by

    fitted = starters.export_starter(managed_by(gate).get(pk=model_id), name)
    click.echo(json.dumps(fitted, separators=(",", ":")))


@click.command()
@click.argument(
    "files", metavar="[FILE]...", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--hospital", metavar="NAME", help="For files, the default is the model's own, if it has one.")
@click.option("--model", "model_id", type=MODEL_ID, help="The default is the hospital's leading model.")
@click.option("--top", default=1000, show_default=True, help="How many patients the work list keeps.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Where the risks of the files go."
)
@click.option(
    "--at-the-time", is_flag=True, help="Also score those who have since gone home, had the event or died."
)
@mapping_options
@json_option
def score(
    files: tuple[Path, ...],
    hospital: str | None,
    model_id: int | None,
    top: int,
    as_json: bool,
    **for_files: Any,
) -> None:
    """Score the patients of files without importing them, or list a hospital's highest risks, as CSV."""
    gate = _operator(model_id)
    if files:
        _score_files(gate, files, hospital, model_id, as_json, **for_files)
    elif hospital and not any(for_files.values()):
        _score_hospital(gate, hospital, model_id, top, as_json)
    else:
        raise UserError(
            "Name a FILE to score, or list the highest risks with --hospital NAME and no file options."
        )


def _score_files(
    gate: "Gate",
    files: tuple[Path, ...],
    hospital: str | None,
    model_id: int | None,
    as_json: bool,
    output: Path | None,
    at_the_time: bool,
    **stated: Any,
) -> None:
    from mining.prediction.file_scoring import score_files_here
    from mining.prediction.services import managed_by, scoring_model
    from mining.prediction.wording import INTENDED_USE

    if as_json and not output:
        raise UserError("With --json, name a file for the risks with -o.")
    if output and output.exists() and any(map(output.samefile, files)):
        raise UserError(f"{output} is a file to score. Name another for the risks.")
    place = hospital_named(hospital) if hospital else None
    if place:
        model = scoring_model(gate, place, model_id)
    elif model_id:
        model = managed_by(gate).get(pk=model_id)
        place = None if model.is_shared else model.hospital
    else:
        raise UserError("Name the model with --model ID. See: cardiomine models list")
    with terminal_bar("Reading") as move:
        found = score_files_here(model, place, files, mapping_of(place, **stated), at_the_time, move)
    if output:
        output.write_bytes(found.csv)
    else:
        click.echo(found.csv, nl=False)
    counts = found.counts
    if as_json:
        print_json({"model": model.pk, **counts, "warnings": found.warnings, "intended_use": INTENDED_USE})
        return
    lines = [f"{model}. {counts['scored']:,} of {found.patients:,} patients have a risk."]
    lines += [f"{count:>9,}  {reason}" for reason, count in found.reasons.items()]
    for line in [*lines, *found.warnings[:LINES_SHOWN], INTENDED_USE]:
        click.echo("".join(filter(str.isprintable, line)), err=True)


def _score_hospital(gate: "Gate", hospital: str, model_id: int | None, top: int, as_json: bool) -> None:
    from core.csv_files import csv_text
    from mining.prediction.serializers import WorkListEntrySerializer, WorkListSerializer
    from mining.prediction.services import read_work_list, score_here
    from mining.prediction.wording import INTENDED_USE

    with progress_bar() as watch:
        work_list = score_here(gate, hospital_named(hospital).pk, model_id, top, watch)
    entries = WorkListEntrySerializer(read_work_list(gate, work_list)[:top], many=True).data
    if as_json:
        print_json({**WorkListSerializer(work_list).data, "entries": entries})
        return
    rows = [(entry | {"reasons": "; ".join(entry["reasons"])}).values() for entry in entries]
    click.echo(csv_text([WorkListEntrySerializer.Meta.fields, *map(list, rows)]), nl=False)
    click.echo(f"{work_list.model}. {work_list.scored:,} patients scored. {INTENDED_USE}", err=True)
