"""One's own account."""

from allauth.account.decorators import reauthentication_required
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts.forms import NameForm
from accounts.sign_ins import end_other_sign_ins
from hospitals import tokens
from hospitals.audit import audit_account
from hospitals.forms import TokenForm
from hospitals.gate import Use
from hospitals.views.steps import form_page, posted, refusal_on
from hospitals.workplace import gate_of


@form_page
def account(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    assert gate.user
    form = NameForm(posted(request), initial={"name": gate.user.name})
    if form.is_valid():
        audit_account(gate, "account.renamed", gate.user, was=gate.user.name, **form.cleaned_data)
        gate.user.name = form.cleaned_data["name"]
        gate.user.save(update_fields=["name"])
        messages.success(request, "Your name is saved.")
        return redirect("account")
    roles = gate.user.memberships.select_related("hospital")
    page = {"form": form, "roles": roles, "is_staff": gate.allows(Use.CHARTS)}
    return render(request, "hospitals/account.html", page)


@require_POST
def sign_out_elsewhere(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    assert gate.user
    end_other_sign_ins(request, gate.user)
    audit_account(gate, "sign_in.ended_elsewhere", gate.user)
    messages.success(request, "You are signed out everywhere else.")
    return redirect("account")


@form_page
@reauthentication_required
def api_tokens(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    own, form, key = tokens.own_tokens(gate), TokenForm(posted(request)), ""
    if form.is_valid():
        with refusal_on(form):
            key, form = tokens.create_token(gate, **form.cleaned_data), TokenForm()
    return render(request, "hospitals/tokens.html", {"tokens": own, "form": form, "key": key})


@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    tokens.revoke_token(gate_of(request), token_id)
    messages.success(request, "The token is revoked.")
    return redirect("api-tokens")
