"""A site admin prepares a release, looks at it, publishes it, and may withdraw it."""

from typing import Any

from django.db import transaction
from django.forms import model_to_dict
from django.utils import timezone

from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from reports.models import Release, ReportFile


def latest_release() -> Release | None:
    return Release.objects.published().defer("tables", "variables", "memory").first()


def _last_seen_by_readers() -> Release | None:
    """A withdrawn release counts: somebody may have kept a copy."""
    return (
        Release.objects.filter(published_at__isnull=False).defer("tables").order_by("-published_at").first()
    )


def prepare_release(gate: Gate, title: str = "", *, and_publish: bool = False) -> Job:
    gate.require_site_admin()
    title = title.strip() or f"Registry report, {timezone.localdate():%B %Y}"
    return freeze_release.submit(f"Prepare “{title}”", owner=gate.user, name=title, and_publish=and_publish)


@job_kind()
def freeze_release(run: Run, name: str, and_publish: bool = False) -> dict[str, Any]:
    from patients.warehouse.snapshot import open_snapshot
    from reports.protection import freeze, read_memory, write_memory
    from reports.tallies import case_mix, fatality

    gate = Gate.of_job(run.job)
    if not gate.is_site_admin:
        raise UserError("Only a site admin can prepare a release.")
    follows = _last_seen_by_readers()
    earlier = read_memory(bytes(follows.memory) if follows else b"")
    scope = gate.scope(None, Use.CHARTS)
    with open_snapshot(
        scope, progress=lambda share: run.progress(share / 3, "Reading the records")
    ) as snapshot:
        frozen = freeze(
            snapshot, earlier, lambda share: run.progress((1 + 2 * share) / 3, "Protecting the figures")
        )
        has_enough_deaths = frozen.total(fatality.case_fatality(case_mix.FUNNEL_DAYS))["deaths"]
        model = case_mix.fit(snapshot) if has_enough_deaths else {}
    with transaction.atomic():
        run.hold()
        release = Release.objects.create(
            title=name,
            author=gate.user,
            follows=follows,
            format=Release.FORMAT,
            tables={tally: list(cells.items()) for tally, cells in frozen.published.items()},
            variables=[model_to_dict(variable) for variable in snapshot.catalogue.values()],
            case_mix=model,
            memory=write_memory(earlier | frozen.tables),
        )
        audit(gate, "release.prepared", title=name)
        if and_publish:
            publish_release(gate, release)
    return {"url": release.get_absolute_url(), "release": release.pk}


@transaction.atomic
def publish_release(gate: Gate, release: Release) -> None:
    gate.require_site_admin()
    # Locking every release makes two admins take turns.
    states = dict(Release.objects.select_for_update().order_by("pk").values_list("pk", "state"))
    if states.get(release.pk) != Release.State.DRAFT:
        raise UserError("Only a draft can be published. Prepare a new release.")
    last = _last_seen_by_readers()
    if release.follows_id != (last.pk if last else None):
        raise UserError(
            "Another release was published after this draft was prepared, and comparing the two could "
            "reveal a few patients. Prepare a new draft."
        )
    Release.objects.filter(pk=release.pk).update(state=Release.State.PUBLISHED, published_at=timezone.now())
    Release.objects.filter(pk=release.follows_id or 0).update(memory=b"")
    audit(gate, "release.published", title=release.title)


@transaction.atomic
def withdraw_release(gate: Gate, release: Release) -> None:
    """A draft is discarded. A published release stays on record, for site admins alone.

    The files that readers made of it go. A hospital's own reports stay, also where they quote it.
    """
    gate.require_site_admin()
    this = Release.objects.filter(pk=release.pk)
    if this.filter(state=Release.State.DRAFT).delete()[0]:
        audit(gate, "release.discarded", title=release.title)
    elif this.published().update(state=Release.State.WITHDRAWN):
        ReportFile.objects.filter(release=release).delete()
        audit(gate, "release.withdrawn", title=release.title)
    else:
        raise UserError("This release has been withdrawn already.")
