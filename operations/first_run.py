"""What the site admin of a new installation has left to do after the first steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.models import User
from hospitals.workplace import gate_of
from operations.backups.encryption import is_key_unkept
from operations.first_steps import FINISHED
from reports.releases import latest_release


class Step(NamedTuple):
    title: str
    advice: str
    url_name: str  # Empty for a step that is not taken on a page.
    is_done: Callable[[], bool]
    is_optional: bool = False


STEPS = [
    Step(
        "Publish the first figures",
        "Wait for a few dozen patients, since counts of 1 to 10 are hidden. Until then, viewers see nothing "
        "and hospitals cannot compare themselves.",
        "releases",
        lambda: latest_release() is not None,
    ),
    Step(
        "Invite a second site admin",
        "Then either of you can let the other back in.",
        "people",
        lambda: User.objects.filter(is_site_admin=True, is_active=True).count() > 1,
        is_optional=True,
    ),
    Step(
        "Connect a mail server",
        "Set EMAIL_URL and restart. Until then, you pass each link on yourself.",
        "",
        lambda: settings.SENDS_MAIL,
        is_optional=True,
    ),
    Step(
        "Open the site to other machines",
        "Put it behind an HTTPS proxy, set CARDIOMINE_URL to its address, and restart.",
        "",
        lambda: settings.USES_HTTPS,
        is_optional=True,
    ),
]


# Listed only while backups depend on it.
KEEP_THE_BACKUP_KEY = Step(
    "Keep a copy of the backup key",
    "Without one, no backup can be opened once the server is lost. Run “cardiomine backup-key” on the "
    "server, and follow what it says.",
    "status",
    lambda: False,
)


def steps_to_show(request: HttpRequest) -> list[dict[str, Any]]:
    """Empty once only optional steps are left."""
    listed = [KEEP_THE_BACKUP_KEY] if is_key_unkept() else []
    if FINISHED in request.user.milestones:  # type: ignore[union-attr]
        listed += STEPS
    steps = [
        step._asdict() | {"is_done": step.is_done()}
        for step in sorted(listed, key=lambda step: step.is_optional)
    ]
    return [] if all(step["is_done"] or step["is_optional"] for step in steps) else steps


@require_safe
def checklist(request: HttpRequest) -> HttpResponse:
    """A panel of the queue."""
    gate_of(request).require_site_admin()
    if not (steps := steps_to_show(request)):
        return HttpResponse()
    return render(request, "operations/first_run.html", {"steps": steps})
