"""The pages that lead to an account: asking for a link, choosing a password, taking up an invitation."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from accounts.forms import EmailForm, PasswordForm
from accounts.models import PasswordLink, SingleUseLink, User
from hospitals import invitations, passwords
from hospitals.models import Invitation
from hospitals.views.steps import form_page, posted, refusal_on, reporting
from hospitals.workplace import SESSION_KEY


@login_not_required
@form_page
def ask_for_link(request: HttpRequest, is_sign_up: bool) -> HttpResponse:
    form = EmailForm(posted(request))
    page = {"form": form, "is_sign_up": is_sign_up, "sends_mail": settings.SENDS_MAIL}
    if form.is_valid():
        with refusal_on(form):
            passwords.ask_for_link(form.cleaned_data["email"])
            return render(request, "entrance/link_asked.html", page)
    return render(request, "entrance/ask_for_link.html", page)


@login_not_required
@form_page
def choose_password(request: HttpRequest) -> HttpResponse:
    link = PasswordLink.objects.with_key(request.GET.get("key", ""))
    if not link or link.state != "open":
        return _dead_link(request, link)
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
    return render(request, "entrance/choose_password.html", {"form": form, "link": link})


@login_not_required
@form_page
def join(request: HttpRequest) -> HttpResponse:
    invitation = Invitation.objects.with_key(request.GET.get("key", ""))
    if invitation and invitation.state == "expired" and request.method == "POST":
        renewed = (
            "A new link is on its way." if settings.SENDS_MAIL else "The site admin will send you a new link."
        )
        with reporting(request, renewed):
            invitations.ask_to_renew(invitation)
        return redirect("account_login")
    if not invitation or invitation.state != "open":
        return _dead_link(request, invitation)
    user = request.user
    if isinstance(user, User) and user.email == invitation.email:
        if request.method == "POST":
            with reporting(request, f"You are now {invitation.post}."):
                invitations.accept(invitation, user)
                request.session[SESSION_KEY] = invitation.hospital_id
            return redirect("home")
        return render(request, "entrance/join.html", {"invitation": invitation, "is_invited": True})
    if user.is_authenticated or User.objects.filter(email=invitation.email).exists():
        return render(request, "entrance/join.html", {"invitation": invitation})
    form = PasswordForm(posted(request), User(email=invitation.email, name=invitation.name))
    if form.is_valid():
        with refusal_on(form):
            name, password = form.cleaned_data["name"], form.cleaned_data["password"]
            login(request, invitations.accept_as_newcomer(invitation, name, password))
            return redirect("home")
    return render(request, "entrance/join.html", {"invitation": invitation, "form": form})


def _dead_link(request: HttpRequest, link: SingleUseLink | None) -> HttpResponse:
    page = {"state": link.state if link else "unknown", "is_invitation": request.path == reverse("join")}
    return render(request, "entrance/dead_link.html", page, status=410)
