"""The pages of feeds: their health, secrets and settings, unknown codes, and questions about patients."""

from typing import Any

from allauth.account.decorators import reauthentication_required
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from core.errors import NotFound, UserError
from core.lists import paginate, search
from core.views import reporting
from hospitals.gate import Use
from hospitals.models import Hospital
from hospitals.workplace import gate_of, hospital_of
from patients.catalogue.current import current_catalogue
from patients.exchange.columns import IGNORE
from patients.exchange.feeds import access, waiting
from patients.forms.feeds import CodeForm, FeedSettingsForm, NewFeedForm
from patients.models import Feed

_TONES = {"active": "good", "new": "info", "silent": "bad", "suspended": "bad"}


@require_http_methods(["GET", "HEAD", "POST"])
@reauthentication_required(allow_get=True)
def feed_list(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    hospital = _hospital_of(request)
    form = NewFeedForm(request.POST or None) if access.runs_feeds(gate, hospital) else None
    if request.method == "POST":
        if form is None:
            raise NotFound
        if form.is_valid():
            try:
                with transaction.atomic():
                    feed = access.create_feed(gate, hospital, **form.cleaned_data)
                    return _show(request, feed.pk, secret=access.issue_secret(gate, feed.pk))
            except UserError as refusal:
                form.add_error("name", str(refusal))
    feeds = access.feeds_of(gate).filter(hospital=hospital)
    rows = sorted(map(_health, feeds), key=lambda row: (bool(row["feed"].revoked_at), row["feed"].name))
    return render(request, "feeds/list.html", {"hospital": hospital, "rows": rows, "form": form})


@require_safe
def waiting_panel(request: HttpRequest) -> HttpResponse:
    """The feeds that need somebody, for the page that they land on."""
    feeds = access.feeds_of(gate_of(request)).filter(hospital=_hospital_of(request), revoked_at=None)
    rows = [row | {"held": row["counts"]["code"] + row["questions"]} for row in map(_health, feeds)]
    needy = [row for row in rows if row["held"] or row["feed"].is_silent]
    return render(request, "feeds/waiting.html", {"rows": needy})


def _hospital_of(request: HttpRequest) -> Hospital:
    try:
        return hospital_of(request, Use.MANAGING)
    except NotFound:
        return hospital_of(request, Use.RECORDS)


@require_safe
def feed_page(request: HttpRequest, feed_id: int) -> HttpResponse:
    return _show(request, feed_id)


def _health(feed: Feed) -> dict[str, Any]:
    counts = waiting.waiting_counts(feed)
    return {
        "feed": feed,
        "tone": _TONES.get(feed.state, "plain"),
        "counts": counts,
        "questions": counts["doubt"] + counts["refused"],
    }


def _show(request: HttpRequest, feed_id: int, **context: Any) -> HttpResponse:
    gate = gate_of(request)
    feed = access.open_feed(gate, feed_id)
    settings = {"enrol": feed.enrolment, "others": feed.others, "silent_after_hours": feed.silent_after_hours}
    shown = {
        "runs_feeds": access.runs_feeds(gate, feed.hospital),
        "sees_patients": feed.hospital in gate.workplaces(Use.RECORDS),
        "unknown_codes": waiting.unknown_codes(feed).count(),
        "form": FeedSettingsForm(initial=settings),
        "fhir_address": request.build_absolute_uri("/fhir/"),
    }
    return render(request, "feeds/feed.html", _health(feed) | shown | context)


@require_POST
def change(request: HttpRequest, feed_id: int) -> HttpResponse:
    feed, form = access.own_feed(gate_of(request), feed_id), FeedSettingsForm(request.POST)
    if not form.is_valid():
        return _show(request, feed_id, form=form)
    with reporting(request, "The settings are saved."):
        access.change_feed(gate_of(request), feed_id, **form.cleaned_data)
    return redirect(feed)


@require_POST
@reauthentication_required
def new_secret(request: HttpRequest, feed_id: int) -> HttpResponse:
    with reporting(request):
        return _show(request, feed_id, secret=access.issue_secret(gate_of(request), feed_id))
    return redirect("feed", feed_id)


@require_POST
def revoke(request: HttpRequest, feed_id: int) -> HttpResponse:
    deleted = access.revoke_feed(gate_of(request), feed_id)
    messages.success(request, f"The feed is revoked. Waiting messages deleted: {deleted:,}.")
    return redirect("feed", feed_id)


@require_http_methods(["GET", "HEAD", "POST"])
def codes(request: HttpRequest, feed_id: int) -> HttpResponse:
    gate = gate_of(request)
    feed = access.open_feed(gate, feed_id)
    may_map = access.maps_codes(gate, feed.hospital)
    if request.method == "POST":
        if not may_map:
            raise NotFound
        typed = request.POST.dict() | ({"variable": IGNORE} if "ignore" in request.POST else {})
        with reporting(request):
            if not (form := CodeForm(typed)).is_valid():
                raise UserError("Choose a variable of the catalogue, or ignore the code.")
            due = waiting.map_code(gate, feed_id, **form.cleaned_data)
            messages.success(request, f"{form.cleaned_data['code']} is saved. Messages to replay: {due:,}.")
        return redirect("feed-codes", feed_id)
    catalogue, text = current_catalogue(feed.hospital_id), request.GET.get("q", "")
    unknown = search(waiting.unknown_codes(feed), text, "code", "name")
    mapped = [
        {"code": code, "variable": catalogue.get(rule["to"]), "unit": rule["unit"]}
        for code, rule in sorted(feed.codes.items())
        if text.casefold() in code.casefold()
    ]
    variables = sorted(catalogue.recordable, key=lambda variable: variable.name.casefold())
    context = {"feed": feed, "page": paginate(request, unknown), "mapped": mapped, "variables": variables}
    return render(request, "feeds/codes.html", context | {"may_map": may_map})


@require_safe
def questions(request: HttpRequest, feed_id: int) -> HttpResponse:
    gate = gate_of(request)
    feed = access.open_feed(gate, feed_id)
    page = paginate(request, waiting.question_groups(gate, feed))
    context = {"feed": feed, "page": page, "questions": waiting.open_questions(gate, feed, list(page))}
    return render(request, "feeds/questions.html", context)


@require_POST
def settle(request: HttpRequest, feed_id: int, message_id: int) -> HttpResponse:
    gate = gate_of(request)
    gate.hospital(access.open_feed(gate, feed_id).hospital_id, Use.RECORDS)
    try:
        messages.success(request, waiting.settle(gate, feed_id, message_id, request.POST.get("answer", "")))
    except NotFound:
        messages.info(request, "That question was already settled.")
    except UserError as refusal:
        messages.error(request, str(refusal))
    return redirect("feed-questions", feed_id)
