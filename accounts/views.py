"""The pages of one's own account: name, sign-ins, API tokens, and choosing a password."""

from allauth.account.decorators import reauthentication_required
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts import passwords, tokens
from accounts.forms import NameForm, PasswordForm, TokenForm
from accounts.models import PasswordLink, SingleUseLink, User
from accounts.sessions import end_other_sign_ins
from accounts.signals import audit_own_account
from core.access import access_of
from core.views import form_page, posted, refusal_on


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


@require_POST
def sign_out_elsewhere(request: HttpRequest) -> HttpResponse:
    gate = access_of(request)
    end_other_sign_ins(request, gate.user)
    audit_own_account("sign_in.ended_elsewhere", gate.user)
    messages.success(request, "You are signed out everywhere else.")
    return redirect("account")


@form_page
@reauthentication_required
def api_tokens(request: HttpRequest) -> HttpResponse:
    gate = access_of(request)
    own, form, key = tokens.own_tokens(gate), TokenForm(posted(request)), ""
    if form.is_valid():
        with refusal_on(form):
            key, form = tokens.create_token(gate, **form.cleaned_data), TokenForm()
    return render(request, "accounts/tokens.html", {"tokens": own, "form": form, "key": key})


@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    tokens.revoke_token(access_of(request), token_id)
    messages.success(request, "The token is revoked.")
    return redirect("api-tokens")


@login_not_required
@form_page
def choose_password(request: HttpRequest) -> HttpResponse:
    link = PasswordLink.objects.with_key(request.GET.get("key", ""))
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
    return render(request, "accounts/choose_password.html", {"form": form, "link": link})


def dead_link(
    request: HttpRequest, link: SingleUseLink | None, *, is_invitation: bool = False
) -> HttpResponse:
    page = {"state": link.state if link else "unknown", "is_invitation": is_invitation}
    return render(request, "accounts/dead_link.html", page, status=410)
