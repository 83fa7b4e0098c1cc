"""Pages that list, show, publish and withdraw releases."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from core.errors import NotFound, UserError
from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on, reporting
from hospitals.gate import Use
from hospitals.workplace import gate_of
from reports.export.files import order_file
from reports.forms import ReleaseForm
from reports.models import Release
from reports.releases import latest_release, prepare_release, publish_release, withdraw_release
from reports.tables import ReleaseTable


def _release(request: HttpRequest, release_id: int) -> Release:
    return get_or_not_found(Release.objects.visible_to(gate_of(request)), pk=release_id)


@form_page
def releases(request: HttpRequest) -> HttpResponse:
    """Site admins manage them here. Everybody else goes straight to the latest."""
    gate = gate_of(request)
    if request.method != "POST" and not gate.is_site_admin:
        latest = latest_release()
        return redirect(latest) if latest else render(request, "reports/no_release.html")
    gate.require_site_admin()
    form = ReleaseForm(posted(request))
    if form.is_valid():
        with refusal_on(form):
            return redirect(prepare_release(gate, form.cleaned_data["title"]))
    table = ReleaseTable.of(request, Release.objects.visible_to(gate).select_related("author"))
    return render(request, "reports/releases.html", {"form": form, "table": table})


@require_safe
def release(request: HttpRequest, release_id: int, topic: str = "overview") -> HttpResponse:
    from reports.pages import page_context
    from reports.selection import select_release

    gate, shown = gate_of(request), _release(request, release_id)
    try:
        figures, focus = select_release(gate, shown, request.GET)
    except UserError:
        raise NotFound from None
    if topic == "hospitals" and not gate.is_site_admin:
        figures.own_scopes = [gate.scope(own.pk, Use.CHARTS) for own in gate.workplaces(Use.CHARTS)]
    context = page_context(figures, focus, topic)
    others = Release.objects.visible_to(gate).published().exclude(pk=shown.pk)[:24]
    context |= {"release": shown, "others": others, "may_manage": gate.is_site_admin}
    return render(request, "reports/release.html", context)


@require_POST
def publish(request: HttpRequest, release_id: int) -> HttpResponse:
    draft = _release(request, release_id)
    with reporting(request, "Published. Everybody who signs in can see it now."):
        publish_release(gate_of(request), draft)
    return redirect(draft)


@require_POST
def withdraw(request: HttpRequest, release_id: int) -> HttpResponse:
    with reporting(request, "Done. No reader can see it."):
        withdraw_release(gate_of(request), _release(request, release_id))
    return redirect("releases")


@require_POST
def order(request: HttpRequest, release_id: int) -> HttpResponse:
    shown, file_format = _release(request, release_id), request.POST.get("format", "")
    try:
        return redirect(order_file(gate_of(request), shown, file_format, request.GET.urlencode()))
    except UserError as refusal:
        messages.error(request, str(refusal))
        return redirect(shown)
