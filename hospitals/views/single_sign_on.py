"""The pages that set up single sign-on, link an account to it, and sign in through it."""

import time
from typing import Any

from allauth.account.decorators import reauthentication_required
from allauth.account.utils import get_next_redirect_url, perform_login
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.utils.encoding import iri_to_uri
from django.views.decorators.http import require_GET, require_POST

from accounts.addresses import link_path
from accounts.rate_limits import count_against_limit
from accounts.sessions import every_factor_required
from core.access import access_of
from core.errors import UserError
from core.views import form_page, posted, refusal_on, reporting
from hospitals.audit import audit
from hospitals.forms import IdentityProviderForm, ProviderChoiceForm
from hospitals.gate import Gate, Use
from hospitals.models import IdentityProvider, Invitation, LinkedIdentity
from hospitals.single_sign_on import identities, protocol
from hospitals.workplace import gate_of, hospital_of

ATTEMPT = "single_sign_on_attempt"
ATTEMPT_SECONDS = 10 * 60
OUT_OF_DATE = "This sign-in took too long, or was begun in another browser. Try again."


@form_page
@reauthentication_required
def settings_page(request: HttpRequest) -> HttpResponse:
    gate, hospital = gate_of(request), hospital_of(request, Use.MANAGING)
    here = reverse("sso-settings", query={"hospital": hospital.pk})
    if "turn_off" in request.POST:
        with reporting(
            request, "Single sign-on is off. Anybody with no password can ask for a link to set one."
        ):
            identities.turn_off(gate, hospital)
        return redirect(here)
    provider = IdentityProvider.objects.filter(hospital=hospital).first()
    known = {"issuer": provider.issuer, "client_id": provider.client_id} if provider else {}
    form = IdentityProviderForm(posted(request), initial=known)
    if form.is_valid():
        with refusal_on(form):
            gone = identities.set_up(gate, hospital, **form.cleaned_data)
            again = f" {gone} {pluralize(gone, 'person has,people have')} to link it again." if gone else ""
            messages.success(request, f"The provider answered, and is saved.{again}")
            return redirect(here)
    page = {
        "hospital": hospital,
        "provider": provider,
        "form": form,
        "callback": protocol.callback_url(hospital),
    }
    return render(request, "hospitals/single_sign_on/settings.html", page)


@form_page
@every_factor_required
@reauthentication_required
def own_link(request: HttpRequest) -> HttpResponse:
    user = access_of(request).user
    provider = identities.own_provider(user)
    page = {"provider": provider, "obstacle": identities.obstacle(provider, user)}
    if "unlink" in request.POST:
        with reporting(request, "Your hospital sign-in no longer opens this account."):
            identities.unlink(user)
        return redirect("account")
    if "link" in request.POST and not page["obstacle"]:
        return _leave_for(request, provider, reverse("sso-link"), user=user.pk)
    return render(request, "hospitals/single_sign_on/link.html", page)


@login_not_required
@form_page
def sign_in(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated:
        return redirect("home")
    form = ProviderChoiceForm(posted(request))
    if form.is_valid():
        provider = form.cleaned_data["hospital"].identity_provider
        return _leave_for(request, provider, reverse("account_login"), next=get_next_redirect_url(request))
    return render(request, "hospitals/single_sign_on/sign_in.html", {"form": form})


@login_not_required
@require_POST
def join(request: HttpRequest) -> HttpResponse:
    key = request.POST.get("key", "")
    invitation = Invitation.objects.with_key(key)
    is_open = invitation and invitation.state == "open" and not request.user.is_authenticated
    provider = IdentityProvider.objects.filter(hospital=invitation.hospital_id).first() if is_open else None
    if not provider:
        return redirect(link_path("join", key))
    return _leave_for(request, provider, link_path("join", key), invitation=invitation.key_hash)


def _leave_for(request: HttpRequest, provider: IdentityProvider, back: str, **purpose: Any) -> HttpResponse:
    try:
        count_against_limit("single_sign_on", provider.pk)
        url, kept = protocol.begin(provider, afresh="next" not in purpose)
    except UserError as refusal:
        messages.error(request, str(refusal))
        return redirect(back)
    request.session[ATTEMPT] = kept | purpose | {"provider": provider.pk, "at": time.time()}
    # Not a redirect: the Content-Security-Policy lets a form lead only to this site.
    response = render(request, "hospitals/single_sign_on/leaving.html", {"provider": provider, "url": url})
    response["Refresh"] = f"0; url={iri_to_uri(url)}"
    return response


@login_not_required
@require_GET
def callback(request: HttpRequest, hospital_id: int) -> HttpResponse:
    attempt = request.session.pop(ATTEMPT, {})
    provider = IdentityProvider.objects.filter(pk=attempt.get("provider", 0), hospital=hospital_id).first()
    try:
        if not provider or not _belongs_here(request, attempt):
            raise UserError(OUT_OF_DATE)
        if "code" not in request.GET or request.GET.get("iss", provider.issuer) != provider.issuer:
            raise UserError("Your hospital's provider did not sign you in.")
        subject = protocol.finish(provider, request.GET["code"], attempt)
        if "user" in attempt:
            identities.link(provider, subject, access_of(request).user)
            messages.success(
                request, "Your hospital sign-in is linked. You can use it in place of your password."
            )
            return redirect("account")
        identity = _identity(provider, subject, attempt)
    except UserError as refusal:
        if provider:
            address = request.META.get("REMOTE_ADDR")
            audit(Gate(None), "sign_in.failed", hospital_id, method="single sign-on", address=address)
        messages.error(request, str(refusal))
        return redirect("account" if request.user.is_authenticated else "account_login")
    # allauth goes on to ask for the second factor, as it does after a password.
    passed_on = {"identity_id": identity.pk}
    return perform_login(request, identity.user, redirect_url=attempt.get("next"), signal_kwargs=passed_on)


def _belongs_here(request: HttpRequest, attempt: dict[str, Any]) -> bool:
    return (
        constant_time_compare(request.GET.get("state", ""), attempt["state"])
        and time.time() - attempt["at"] < ATTEMPT_SECONDS
        and attempt.get("user") == request.user.pk
    )


def _identity(provider: IdentityProvider, subject: str, attempt: dict[str, Any]) -> LinkedIdentity:
    if "invitation" not in attempt:
        return identities.identify(provider, subject)
    if not (invitation := Invitation.objects.filter(key_hash=attempt["invitation"]).first()):
        raise UserError("This invitation's link no longer works. Look for a newer one.")
    return identities.join(provider, subject, invitation)
