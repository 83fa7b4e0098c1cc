"""The pages of one's own account: name, sign-ins, API tokens, and choosing a password."""

from allauth.account import views as allauth_views
from allauth.account.decorators import reauthentication_required
from django.contrib import messages
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST, require_safe

from accounts import notices, passwords, sessions, tokens
from accounts.forms import NameForm, PasswordForm, TokenForm
from accounts.links import link_page
from accounts.models import PasswordLink, SingleUseLink, User
from accounts.signals import audit_own_account
from core.access import access_of
from core.errors import UserError
from core.views import form_page, posted, refusal_on, reporting


@form_page
def account(request: HttpRequest) -> HttpResponse:
    gate = access_of(request)
    form = NameForm(posted(request), initial={"name": gate.user.name})
    if form.is_valid():
        audit_own_account("account.renamed", gate.user, was=gate.user.name, **form.cleaned_data)
        gate.user.name = form.cleaned_data["name"]
        gate.user.save(update_fields=["name"])
        messages.success(request, "Your name is saved.")
        return redirect("account")
    page = {"form": form, "is_staff": gate.is_staff}
    return render(request, "accounts/account.html", page)


@require_safe
def sign_ins(request: HttpRequest) -> HttpResponse:
    page = {
        "sign_ins": sessions.live_sign_ins(access_of(request).user),
        "here": request.session[sessions.SIGN_IN],
    }
    return render(request, "accounts/sign_ins.html", page)


@require_POST
@reauthentication_required
def end_sign_in(request: HttpRequest, sign_in_id: int) -> HttpResponse:
    sessions.end_sign_in(access_of(request).user, sign_in_id)
    messages.success(request, "That sign-in has ended.")
    return redirect("sign-ins")


@require_POST
@reauthentication_required
def sign_out_elsewhere(request: HttpRequest) -> HttpResponse:
    gate = access_of(request)
    sessions.end_other_sign_ins(request, gate.user)
    audit_own_account("sign_in.ended_elsewhere", gate.user)
    messages.success(request, "You are signed out everywhere else.")
    return redirect("sign-ins")


@require_POST
def dismiss_notice(request: HttpRequest, notice_id: int) -> HttpResponse:
    with reporting(request):
        notices.dismiss(access_of(request).user, notice_id)
    back = request.headers.get("Referer", "")
    return redirect(back if url_has_allowed_host_and_scheme(back, {request.get_host()}) else "home")


@sessions.every_factor_required
def change_password(request: HttpRequest) -> HttpResponse:
    """Somebody who has only single sign-on gets a first password by a link, not on the provider's word."""
    if not access_of(request).user.has_usable_password():
        return redirect("account_reset_password")
    return allauth_views.password_change(request)


@form_page
@reauthentication_required
def api_tokens(request: HttpRequest) -> HttpResponse:
    gate = access_of(request)
    own, form, key = tokens.own_tokens(gate), TokenForm(posted(request)), ""
    if form.is_valid():
        with refusal_on(form):
            if sessions.SINGLE_SIGN_ON in request.session:
                # A token has whatever rights its owner gains later, at any hospital.
                raise UserError("To make a token, sign out and sign in with your CardioMine password.")
            key, form = tokens.create_token(gate, **form.cleaned_data), TokenForm()
    return render(request, "accounts/tokens.html", {"tokens": own, "form": form, "key": key})


@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    tokens.revoke_token(access_of(request), token_id)
    messages.success(request, "The token is revoked.")
    return redirect("api-tokens")


@link_page
def choose_password(request: HttpRequest, key: str) -> HttpResponse:
    link = PasswordLink.objects.with_key(key)
    if not link or link.state != "open":
        return dead_link(request, link)
    form = PasswordForm(posted(request), link.user or User(email=link.email))
    if form.is_valid():
        with refusal_on(form):
            user = passwords.choose_password(
                link, form.cleaned_data["password"], form.cleaned_data.get("name", "")
            )
            if link.user:
                messages.success(request, "Your password is changed. Sign in with it.")
                return redirect("account_login")
            login(request, user)
            return redirect("home")
    return render(request, "accounts/choose_password.html", {"form": form, "link": link, "key": key})


def dead_link(
    request: HttpRequest, link: SingleUseLink | None, *, is_invitation: bool = False, key: str = ""
) -> HttpResponse:
    page = {"state": link.state if link else "unknown", "is_invitation": is_invitation, "key": key}
    return render(request, "accounts/dead_link.html", page, status=410)
