"""What the site admin of a new installation has left to do."""

from collections.abc import Callable
from typing import NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.addresses import full_url
from accounts.models import User
from hospitals.models import Hospital, Membership, Role
from hospitals.workplace import gate_of
from operations.backups.encryption import is_key_unkept
from reports.releases import latest_release


class Step(NamedTuple):
    title: str
    advice: str  # {site} is the site's address.
    url_name: str  # Empty for a step that is not taken on a page.
    is_done: Callable[[], bool]
    is_optional: bool = False


STEPS = [
    Step(
        "Approve the first hospital",
        "Send its contact to {site}/apply/hospital/, or fill in the form for your own hospital.",
        "apply-hospital",
        lambda: Hospital.objects.exists(),
    ),
    Step(
        "Bring in its first doctor",
        "The hospital's admin invites doctors. So can you: open the hospital, then Staff.",
        "directory",
        lambda: Membership.objects.filter(role=Role.DOCTOR).exists(),
    ),
    Step(
        "Publish the first figures",
        "Once doctors have entered or imported records. Until then, viewers see nothing and hospitals "
        "cannot compare themselves.",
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


@require_safe
def checklist(request: HttpRequest) -> HttpResponse:
    """A panel of the queue, until only optional steps are left."""
    gate_of(request).require_site_admin()
    listed = [KEEP_THE_BACKUP_KEY, *STEPS] if is_key_unkept() else STEPS
    steps = [
        step._asdict() | {"is_done": step.is_done(), "advice": step.advice.format(site=full_url("/")[:-1])}
        for step in sorted(listed, key=lambda step: step.is_optional)
    ]
    if all(step["is_done"] or step["is_optional"] for step in steps):
        return HttpResponse()
    return render(request, "operations/first_run.html", {"steps": steps})
