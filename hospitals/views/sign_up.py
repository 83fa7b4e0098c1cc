"""The pages that lead to an account: asking for a link, and taking up an invitation."""

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.forms import EmailForm, PasswordForm
from accounts.models import User
from accounts.views import dead_link
from core.views import form_page, posted, refusal_on, reporting
from hospitals import invitations, password_links
from hospitals.models import Invitation
from hospitals.workplace import SESSION_KEY


@login_not_required
@form_page
def ask_for_link(request: HttpRequest, is_sign_up: bool = False) -> HttpResponse:
    form = EmailForm(posted(request))
    page = {"form": form, "is_sign_up": is_sign_up, "sends_mail": settings.SENDS_MAIL}
    if form.is_valid():
        with refusal_on(form):
            password_links.ask_for_link(form.cleaned_data["email"])
            return render(request, "hospitals/link_asked.html", page)
    return render(request, "hospitals/ask_for_link.html", page)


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
        return dead_link(request, invitation, is_invitation=True)
    user = request.user
    if isinstance(user, User) and user.email == invitation.email:
        if request.method == "POST":
            with reporting(request, f"You are now {invitation.post}."):
                invitations.accept(invitation, user)
                request.session[SESSION_KEY] = invitation.hospital_id
            return redirect("home")
        return render(request, "hospitals/join.html", {"invitation": invitation, "is_invited": True})
    if user.is_authenticated or User.objects.filter(email=invitation.email).exists():
        return render(request, "hospitals/join.html", {"invitation": invitation})
    form = PasswordForm(posted(request), User(email=invitation.email, name=invitation.name))
    if form.is_valid():
        with refusal_on(form):
            name, password = form.cleaned_data["name"], form.cleaned_data["password"]
            login(request, invitations.accept_as_newcomer(invitation, name, password))
            return redirect("home")
    return render(request, "hospitals/join.html", {"invitation": invitation, "form": form})
