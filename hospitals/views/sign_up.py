"""The pages that lead to an account: asking for a link or for help, and taking up an invitation."""

from allauth.account.internal.stagekit import clear_login, get_pending_stage
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, logout
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from accounts.addresses import link_path
from accounts.forms import EmailForm, PasswordForm
from accounts.keys import decrypt_text, encrypt_text
from accounts.links import link_page
from accounts.models import User
from accounts.sessions import SINGLE_SIGN_ON
from accounts.views import dead_link
from core.views import form_page, posted, refusal_on, reporting
from hospitals import invitations, recovery
from hospitals.models import Invitation
from hospitals.workplace import SESSION_KEY, gate_of

WAITING_INVITATION = "waiting_invitation"


@login_not_required
@form_page
def ask_for_link(request: HttpRequest, is_sign_up: bool = False) -> HttpResponse:
    form = EmailForm(posted(request))
    page = {"form": form, "is_sign_up": is_sign_up, "sends_mail": settings.SENDS_MAIL}
    if form.is_valid():
        with refusal_on(form):
            recovery.ask_for_link(form.cleaned_data["email"])
            return render(request, "hospitals/link_asked.html", page)
    return render(request, "hospitals/ask_for_link.html", page)


@login_not_required
@require_POST
def ask_for_reset(request: HttpRequest) -> HttpResponse:
    """From the page that asks for a code, so the password has been given."""
    if stage := get_pending_stage(request):
        asked = "The site admin has your request, and will first check that it is you."
        with reporting(request, asked):
            recovery.ask_for_reset(stage.login.user)
        clear_login(request)
    else:
        messages.error(request, "Nothing was sent, because too much time has passed. Sign in, and ask again.")
    return redirect("account_login")


@link_page
def join(request: HttpRequest, key: str) -> HttpResponse:
    invitation = Invitation.objects.with_key(key)
    if invitation and invitation.state == "expired" and request.method == "POST":
        renewed = (
            "A new link is on its way." if settings.SENDS_MAIL else "The site admin will send you a new link."
        )
        with reporting(request, renewed):
            invitations.ask_to_renew(invitation)
        return redirect("account_login")
    if not invitation or invitation.state != "open":
        return dead_link(request, invitation, is_invitation=True, key=key)
    if "sign_out" in request.POST:
        logout(request)
        return redirect(link_path("join", key))
    if "sign_in" in request.POST:
        request.session[WAITING_INVITATION] = encrypt_text(key)
        return redirect(reverse("account_login", query={"next": reverse("join-resume")}))
    user, page = request.user, {"invitation": invitation, "key": key}
    if isinstance(user, User) and user.email == invitation.email:
        if SINGLE_SIGN_ON in request.session and invitation.hospital not in gate_of(request).roles:
            return render(request, "hospitals/join.html", page | {"needs_password": True})
        if request.method == "POST":
            with reporting(request, f"You are now {invitation.post}."):
                invitations.accept(invitation, user)
                request.session[SESSION_KEY] = invitation.hospital_id
            return redirect("home")
        return render(request, "hospitals/join.html", page | {"is_invited": True})
    if user.is_authenticated or User.objects.filter(email=invitation.email).exists():
        return render(request, "hospitals/join.html", page)
    form = PasswordForm(posted(request), User(email=invitation.email, name=invitation.name))
    if form.is_valid():
        with refusal_on(form):
            name, password = form.cleaned_data["name"], form.cleaned_data["password"]
            login(request, invitations.accept_as_newcomer(invitation, name, password))
            return redirect("home")
    return render(request, "hospitals/join.html", page | {"form": form})


@require_safe
def resume_joining(request: HttpRequest) -> HttpResponse:
    """Back to the invitation after signing in. Its key waits in the session, and so stays out of `?next=`."""
    sealed = request.session.pop(WAITING_INVITATION, None)
    return redirect(link_path("join", decrypt_text(sealed)) if sealed else "home")
