"""Start an analysis, run it, and store its result."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

from django.db import transaction
from django.utils.module_loading import import_string

from core.errors import UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Scope, Use
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from mining.analyses.kind import MOST_PATTERNS_KEPT, Found
from mining.analyses.kinds import KINDS
from mining.analyses.order import Order
from mining.models import Analysis


def start_analysis(gate: Gate, order: Order, earlier: Analysis | None = None) -> Job:
    return analyse.submit(order.kind.title, **_job_fields(gate, order, earlier))


def run_analysis_here(gate: Gate, order: Order, watch: Callable[[Run], None] | None = None) -> Analysis:
    job = analyse.run_here(order.kind.title, watch=watch, **_job_fields(gate, order, None))
    return Analysis.objects.get(job_id=job.pk)


def repeat_analysis(gate: Gate, earlier: Analysis, changes: Mapping[str, Any]) -> Job:
    """On today's records, with some settings changed. A kind may reuse the earlier work."""
    order = Order(KINDS[earlier.kind], scope_of_result(gate, earlier), {**earlier.parameters, **changes})
    return start_analysis(gate, order, earlier)


def delete_analysis(gate: Gate, analysis: Analysis) -> None:
    audit(gate, "analysis.deleted", analysis.hospital_id, analysis=analysis.pk)
    analysis.delete()


def scope_of_result(gate: Gate, analysis: Analysis) -> Scope:
    return gate.scope(analysis.hospital_id, Use.ANALYSES)


def _job_fields(gate: Gate, order: Order, earlier: Analysis | None) -> dict[str, Any]:
    order.check()
    return {
        "owner": gate.user,
        "hospital_id": order.scope.hospital_id,
        "kind": order.kind.key,
        "parameters": order.parameters,
        "earlier_id": earlier.pk if earlier else None,
    }


@job_kind()
def analyse(run: Run, kind: str, parameters: dict[str, Any], earlier_id: int | None) -> dict[str, Any]:
    analysis = Analysis.objects.filter(job_id=run.job.pk).first()
    if analysis is None:
        gate = Gate.of_job(run.job)
        order = Order(KINDS[kind], gate.scope(run.job.hospital_id, Use.ANALYSES), parameters)
        order.check()
        earlier = get_or_not_found(Analysis.objects.visible_to(gate), pk=earlier_id) if earlier_id else None
        analysis = _search(run, order, earlier)
        with transaction.atomic():
            run.hold()
            analysis.save()
            audit(gate, "analysis.run", analysis.hospital_id, analysis=analysis.pk, kind=kind)
    return {"analysis": analysis.pk, "url": analysis.get_absolute_url()}


def _search(run: Run, order: Order, earlier: Analysis | None) -> Analysis:
    from mining.analyses.study import Study
    from patients.warehouse.snapshot import open_snapshot

    scope, cohort = order.scope, order.cohort_form.cohort
    run.progress(0, "Reading the records")
    with open_snapshot(scope, cohort, lambda share: run.progress(0.2 * share)) as snapshot:
        study = Study(run, order, snapshot, earlier)
        found: Found = import_string(order.kind.search)(study)
        outcome = study.outcome
    patterns, notes = found.patterns, study.notes
    # Patterns of uploaded documents rest on no patients, and say so with None.
    if scope.verified_only and found.summary["patients"] is not None:
        if found.summary["patients"] < scope.fewest_patients:
            raise UserError(
                f"An analysis from outside a hospital needs {scope.fewest_patients} patients or more."
            )
        patterns = [pattern for pattern in patterns if pattern["patients"] >= scope.fewest_patients]
    if len(patterns) > MOST_PATTERNS_KEPT:
        notes.append(f"Cut short: these are the first {MOST_PATTERNS_KEPT:,} of {len(patterns):,} patterns.")
    return Analysis(
        kind=order.kind.key,
        title=found.summary.get("title", order.kind.title),
        hospital=scope.hospital,
        verified_only=scope.verified_only,
        author=run.job.owner,
        job_id=run.job.pk,
        parameters=order.parameters,
        cohort_filters=cohort.to_json(),
        cohort_text=cohort.describe(snapshot.catalogue) if order.kind.has_cohort else "Uploaded files",
        outcome_fields=outcome.to_json() if outcome else None,
        data_version=study.data_version,
        program_version=version("cardiomine"),
        summary=found.summary | {"notes": notes + found.summary.get("notes", [])},
        patterns=patterns[:MOST_PATTERNS_KEPT],
    )
