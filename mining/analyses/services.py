"""Starts an analysis, runs it as a job, and stores its result under the small-count rule."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeVar

from django.db import transaction
from django.db.models import Model
from django.urls import reverse
from django.utils.module_loading import import_string

from core.errors import NotFound, UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Scope, Use
from hospitals.workplace import ALL_HOSPITALS
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from mining.analyses import phrases
from mining.analyses.blocks import Pattern, PatternList, Result, room_for, without_small_counts
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.models import Analysis
from patients.warehouse.cohort_counts import count_steps_in
from patients.warehouse.cohorts import EVERYBODY

if TYPE_CHECKING:
    from mining.analyses.study import Study

Stored = TypeVar("Stored", bound=Model)


def form_url(kind: str, hospital_id: int | None, settings: Mapping[str, Any]) -> str:
    """Of the page that starts an analysis, with these settings filled in."""
    return reverse("analysis-new", args=[kind], query={"hospital": hospital_id or ALL_HOSPITALS, **settings})


def start_analysis(gate: Gate, form: AnalysisForm, earlier: Analysis | None = None) -> Job:
    return analyse.submit_once(
        form.kind.title, kind=form.kind.key, earlier_id=earlier and earlier.pk, **form.job_fields(gate)
    )


def run_analysis_here(gate: Gate, form: AnalysisForm, watch: Callable[[Run], None] | None = None) -> Analysis:
    job = analyse.run_here(
        form.kind.title, watch=watch, kind=form.kind.key, earlier_id=None, **form.job_fields(gate)
    )
    return Analysis.objects.get(job_id=job.pk)


def repeat_analysis(gate: Gate, earlier: Analysis, changes: Mapping[str, Any]) -> Job:
    """On today's records, with some settings changed. A kind may reuse the earlier work."""
    form = AnalysisForm(
        KINDS[earlier.kind], scope_of_result(gate, earlier), {**earlier.parameters, **changes}
    )
    return start_analysis(gate, form, earlier)


def may_delete(gate: Gate, analysis: Analysis) -> bool:
    """Its author may. One whose author is gone, or that the system made, is for any doctor or site admin."""
    if gate.is_operator or analysis.author == gate.user:
        return True
    is_orphan = not Analysis.objects.visible_to(Gate(analysis.author)).filter(pk=analysis.pk).exists()
    return is_orphan and (analysis.verified_only or analysis.hospital in gate.workplaces(Use.MODELS))


def delete_analysis(gate: Gate, analysis: Analysis) -> None:
    if not may_delete(gate, analysis):
        raise NotFound
    audit(gate, "analysis.deleted", analysis.hospital_id, analysis=analysis.pk)
    analysis.delete()


def scope_of_result(gate: Gate, analysis: Analysis) -> Scope:
    return gate.scope(analysis.hospital_id, Use.ANALYSES)


def store_once(
    run: Run, model: type[Stored], compute: Callable[[], Stored], on_saved: Callable[[Stored], object]
) -> Stored:
    """Computes and saves a job's result, unless an earlier attempt did. `model` has a unique `job_id`.

    `on_saved` runs in the same transaction, for the audit entry and for rows that belong to the result.
    """
    result = model._default_manager.filter(job_id=run.job.pk).first()
    if result is None:
        result = compute()
        with transaction.atomic():
            run.hold()
            result.save()
            on_saved(result)
    return result


@job_kind(
    settings_url=lambda job: form_url(job.parameters["kind"], job.hospital_id, job.parameters["parameters"])
)
def analyse(run: Run, kind: str, parameters: dict[str, Any], earlier_id: int | None) -> dict[str, Any]:
    gate = Gate.of_job(run.job)
    form = AnalysisForm(KINDS[kind], gate.scope(run.job.hospital_id, Use.ANALYSES), parameters)
    earlier = get_or_not_found(Analysis.objects.visible_to(gate), pk=earlier_id) if earlier_id else None
    patterns: list[Pattern] = []

    def compute() -> Analysis:
        analysis, patterns[:] = _search(run, form, earlier)
        return analysis

    def on_saved(analysis: Analysis) -> None:
        analysis.add_patterns((each, form.kind.word(analysis.summary, each)["text"]) for each in patterns)
        audit(gate, "analysis.run", analysis.hospital_id, analysis=analysis.pk, kind=kind)

    analysis = store_once(run, Analysis, compute, on_saved)
    return {"analysis": analysis.pk, "url": analysis.get_absolute_url()}


def _included(study: "Study") -> list[list[Any]]:
    """All patients on record, and those who remain after each step of the cohort."""
    cohort = study.snapshot.cohort
    steps = count_steps_in(study.snapshot, study.scope, EVERYBODY)
    if cohort != EVERYBODY:
        steps += count_steps_in(study.snapshot, study.scope, cohort)
    return [list(step) for step in dict.fromkeys((step.text, step.patients) for step in steps)]


def _search(run: Run, form: AnalysisForm, earlier: Analysis | None) -> tuple[Analysis, list[Pattern]]:
    """The result and its patterns, not yet saved. What may not leave a hospital is never stored."""
    from mining.analyses.study import open_study  # It loads pandas, which pages do without.

    with open_study(run, form, earlier) as study:
        result: Result = import_string(form.kind.search)(study)
        included = _included(study) if form.kind.has_cohort else []
    scope, cohort, title = form.scope, form.cohort_form.cohort, result.title or form.kind.title
    fewest = 1 if result.patients is None else scope.fewest_patients
    if fewest > 1 and (result.patients or 0) < fewest:
        raise UserError(f"An analysis from outside a hospital needs {fewest} patients or more.")
    summary = result.summary | {"title": title, "patients": result.patients, "notes": study.notes}
    summary |= {"included": included, "methods": result.methods}
    patterns = []
    if listed := next((block for block in result.blocks if isinstance(block, PatternList)), None):
        patterns = listed.kept(fewest)
        if (kept := room_for(patterns)) < len(patterns):
            study.notes.append(phrases.CUT_SHORT(kept=kept, found=len(patterns)))
            del patterns[kept:]
        summary |= listed.item_summary(patterns)
        summary["no_score"] = study.no_score if form.kind.has_cohort else ""
        summary["record_versions"] = sorted(study.snapshot.versions.items())
    return Analysis(
        kind=form.kind.key,
        title=title[:300],
        hospital=scope.hospital,
        verified_only=scope.verified_only,
        author=run.job.owner,
        job_id=run.job.pk,
        parameters=form.parameters,
        cohort_filters=cohort.to_json(),
        cohort_text=cohort.describe(study.catalogue) if form.kind.has_cohort else "Uploaded files",
        outcome_fields=study.outcome.to_json() if study.outcome else None,
        data_version=study.data_version,
        program_version=version("cardiomine"),
        summary=without_small_counts(summary, fewest),
        blocks=[block.stored(fewest) for block in result.blocks],
    ), without_small_counts(patterns, fewest)
