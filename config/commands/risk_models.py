"""Commands for trained models: choosing which are in use, and scoring a hospital."""

import json
from typing import TYPE_CHECKING

import click

from config.commands.base import hospital_named, json_option, open_database, print_json, progress_bar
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
    """List, activate and withdraw risk models."""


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
@click.option("--hospital", required=True, metavar="NAME")
@click.option("--model", "model_id", type=MODEL_ID, help="The default is the hospital's leading model.")
@click.option("--top", default=1000, show_default=True, help="How many patients the work list keeps.")
@json_option
def score(hospital: str, model_id: int | None, top: int, as_json: bool) -> None:
    """Score a hospital's patients, and write those at highest risk as CSV."""
    gate = _operator(model_id)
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
