"""Creates the first site admin, and lets a locked-out one back in. Only commands call these."""

from django.contrib.auth.password_validation import validate_password
from django.core.cache import cache
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction

from accounts.models import User
from accounts.passwords import set_password
from core.errors import UserError
from hospitals.audit import audit, audit_account
from hospitals.gate import Gate
from hospitals.recovery import reset_second_factor
from hospitals.suspension import restore_person


def check_no_site_admin() -> None:
    if User.objects.filter(is_site_admin=True).exists():
        raise UserError(
            "There is a site admin already, who can invite another under People. "
            "If they are locked out, run `cardiomine recover EMAIL`."
        )


def check_email(email: str) -> str:
    try:
        validate_email(email.strip())
    except ValidationError:
        raise UserError(f'"{email}" is not an email address.') from None
    return email.strip().lower()


def check_password(password: str, email: str) -> str:
    try:
        validate_password(password, User(email=email))
    except ValidationError as weak:
        raise UserError(" ".join(weak.messages)) from None
    return password


@transaction.atomic
def create_first_site_admin(email: str, name: str, password: str) -> User:
    check_no_site_admin()
    email = check_email(email)
    if User.objects.filter(email=email).exists():
        raise UserError(f"{email} already has an account. Give another address.")
    admin = User.objects.create_user(
        email, check_password(password, email), name=name[:200], is_site_admin=True
    )
    audit(Gate.operator(), "site_admin.created", account=email)
    return admin


def site_admin_at(email: str) -> User:
    admins = {admin.email: admin for admin in User.objects.filter(is_site_admin=True)}
    if not admins:
        raise UserError("There is no site admin yet. Run `cardiomine setup`.")
    if email.strip().lower() not in admins:
        raise UserError(f"No site admin has the address {email}. Theirs are: {', '.join(admins)}.")
    return admins[email.strip().lower()]


@transaction.atomic
def recover(admin: User, password: str) -> None:
    gate = Gate.operator()
    set_password(admin, check_password(password, admin.email))
    audit_account(gate, "password.reset", admin)
    reset_second_factor(gate, admin)
    restore_person(gate, admin)
    cache.clear()  # It holds the count of failed sign-ins.
