"""Sets up a hospital's provider, links people to it, and decides whose account it may open."""

from django.db import IntegrityError, transaction

from accounts.keys import encrypt_text
from accounts.mail import send_mail
from accounts.models import User
from accounts.rate_limits import count_against_limit
from core.errors import NotFound, UserError
from hospitals.audit import audit, audit_account
from hospitals.gate import Gate, Use
from hospitals.invitations import accept_as_newcomer
from hospitals.models import Hospital, IdentityProvider, Invitation, LinkedIdentity
from hospitals.single_sign_on.protocol import discover


def set_up(gate: Gate, hospital: Hospital, issuer: str, client_id: str, client_secret: str) -> int:
    """Returns how many links it removed. A blank secret keeps the stored one."""
    gate.hospital(hospital.pk, Use.MANAGING)
    count_against_limit("set_up_single_sign_on", hospital.pk)
    same = IdentityProvider.objects.filter(hospital=hospital, issuer=issuer, client_id=client_id).first()
    if not (same or client_secret):  # Or a new issuer would be sent the old one's secret.
        raise UserError("Give the client secret.")
    discover(issuer)
    with transaction.atomic():
        # Another provider could claim any subject, so the links go with the old one.
        unlinked = 0 if same else _remove_provider(hospital)
        provider = same or IdentityProvider(hospital=hospital, issuer=issuer, client_id=client_id)
        if client_secret:
            provider.encrypted_secret = encrypt_text(client_secret)
        provider.save()
        audit(gate, "single_sign_on.set_up", hospital.pk, issuer=issuer, client=client_id, unlinked=unlinked)
    return unlinked


@transaction.atomic
def turn_off(gate: Gate, hospital: Hospital) -> None:
    gate.hospital(hospital.pk, Use.MANAGING)
    audit(gate, "single_sign_on.turned_off", hospital.pk, unlinked=_remove_provider(hospital))


def _remove_provider(hospital: Hospital) -> int:
    _, deleted = IdentityProvider.objects.filter(hospital=hospital).delete()
    return deleted.get(LinkedIdentity._meta.label, 0)


def obstacle(provider: IdentityProvider, user: User) -> str:
    """Why the provider may not open this account, if it may not. Asked at every request of such a sign-in."""
    hospital, workplaces = provider.hospital, set(user.memberships.values_list("hospital_id", flat=True))
    if not user.is_active:
        return "The site admin has suspended your account."
    if hospital.pk not in workplaces:
        return f"You have no role at {hospital}."
    if not hospital.is_active:
        return f"The site admin has suspended {hospital}. Its records are kept."
    if user.is_site_admin or len(workplaces) > 1:
        return f"You also have a role outside {hospital}, so you sign in with your CardioMine password."
    return ""


def own_provider(user: User) -> IdentityProvider:
    """The one that this person has linked, or else that of a hospital where they work."""
    providers = IdentityProvider.objects.select_related("hospital").order_by("pk")
    found = providers.filter(identities__user=user).first()
    if not (found := found or providers.filter(hospital__memberships__user=user).first()):
        raise NotFound
    return found


@transaction.atomic
def link(provider: IdentityProvider, subject: str, user: User) -> LinkedIdentity:
    """`user` is signed in, or has just been made from their own invitation."""
    if reason := obstacle(provider, user):
        raise UserError(reason)
    try:
        identity = LinkedIdentity.objects.create(provider=provider, subject=subject, user=user)
    except IntegrityError:
        raise UserError("That hospital sign-in, or this account, is linked already.") from None
    audit_account(Gate(user), "single_sign_on.linked", user)
    send_mail(user.email, "single_sign_on_linked", hospital=provider.hospital)
    return identity


@transaction.atomic
def join(provider: IdentityProvider, subject: str, invitation: Invitation) -> LinkedIdentity:
    """The invitation gives the role and the address. The new account has no password."""
    return link(provider, subject, accept_as_newcomer(invitation, invitation.name, None))


@transaction.atomic
def unlink(user: User) -> None:
    if not user.has_usable_password():
        raise UserError("Set a password first, or you would have no way in.")
    if LinkedIdentity.objects.filter(user=user).delete()[0]:
        audit_account(Gate(user), "single_sign_on.unlinked", user)


def identify(provider: IdentityProvider, subject: str) -> LinkedIdentity:
    identity = provider.identities.filter(subject=subject).select_related("user").first()
    if not identity:
        raise UserError(
            "This hospital sign-in is not linked to an account. "
            "Follow your invitation, or sign in with your password and link it under Your account."
        )
    if reason := obstacle(provider, identity.user):
        raise UserError(reason)
    return identity
