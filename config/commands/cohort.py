"""`cardiomine cohort`."""

from typing import Any

import click

from config.commands.base import (
    hospital_named,
    hospital_option,
    json_option,
    load_django,
    open_database,
    print_json,
    saved_cohort_named,
)


class CohortCommand(click.Command):
    """Its options are made from the cohort's form, so Django is loaded only once it is wanted."""

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        load_django()
        from config.commands.form_options import parameters_of
        from patients.forms.cohort import CohortForm

        own = [each for each in self.params if each.name not in CohortForm.base_fields]
        self.params = [*parameters_of(CohortForm), *own]
        return super().make_context(*arguments, **options)


@click.command(cls=CohortCommand)
@hospital_option
@click.option("--save", metavar="NAME", help="Keep it under this name, for --cohort and the pages.")
@click.option("--replace", is_flag=True, help="Replace the saved cohort that has that name.")
@json_option
def cohort(hospital: str | None, save: str | None, replace: bool, as_json: bool, **options: Any) -> None:
    """Count what remains of a cohort after each condition, and save it."""
    open_database()
    from core.errors import UserError
    from core.form_data import as_query, check_forms
    from hospitals.gate import Gate, Use
    from patients.forms.cohort import CohortForm, CohortNameForm
    from patients.warehouse.cohort_counts import count_steps
    from patients.warehouse.saved_cohorts import NameTaken, save_cohort

    gate = Gate.operator()
    scope = gate.scope(hospital_named(hospital).pk if hospital else None, Use.CHARTS)
    if name := options["saved_cohort"]:
        options["saved_cohort"] = saved_cohort_named(name, scope.hospital).pk
    form, naming = CohortForm(scope, as_query(options)), CohortNameForm({"name": save})
    check_forms([form] if save is None else [form, naming])
    steps = count_steps(scope, form.cohort)
    if save is not None:
        try:
            save_cohort(gate, scope, naming.cleaned_data["name"], form.cohort, replace=replace)
        except NameTaken as taken:
            raise UserError(f"{taken} Choose another name, or add --replace.") from None
    if as_json:
        rows = [step._asdict() | {"condition": step.condition and str(step.condition)} for step in steps]
        print_json({"filters": form.cohort.to_json(), "steps": rows})
        return
    for step in steps:
        group = f"  {step.condition.group}: " if step.condition else ""
        click.echo(f"{group}{step.text}  [{step.remaining(form.cohort)}]")
    if save is not None:
        click.echo(f'Saved as "{naming.cleaned_data["name"]}".')
