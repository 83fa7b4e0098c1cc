"""The commands `setup`, `recover` and `reencrypt`."""

import sys
from collections.abc import Callable

import click

from config.commands.base import open_database
from config.commands.serve import claim_for_real_use
from core.errors import UserError

password_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input, and ask nothing."
)


@click.command()
@click.option("--email", help="The site admin signs in with it.")
@click.option("--name", help="Their full name.")
@password_option
def setup(email: str | None, name: str | None, password_stdin: bool) -> None:
    """Create the first site admin."""
    claim_for_real_use()
    open_database()
    from hospitals import site_admins

    site_admins.check_no_site_admin()
    if password_stdin and not email:
        raise UserError("--password-stdin needs --email.")
    email = email or _ask("Email address", site_admins.check_email)
    name = name or ("" if password_stdin else _ask("Full name", str.strip))
    admin = site_admins.create_first_site_admin(email, name, _new_password(email, password_stdin))
    click.echo(f"{admin.email} is the site admin. Run `cardiomine serve`, and sign in.")
    click.echo("Have an authenticator app at hand: the first sign-in sets up your second factor.")


@click.command()
@click.argument("email")
@password_option
def recover(email: str, password_stdin: bool) -> None:
    """Let a locked-out site admin back in, with a new password and a new second factor."""
    open_database()
    from hospitals import site_admins

    admin = site_admins.site_admin_at(email)
    site_admins.recover(admin, _new_password(admin.email, password_stdin))
    click.echo(f"{admin.email} can sign in with the new password, and will set up a new second factor.")


@click.command()
def reencrypt() -> None:
    """Encrypt second factors and client secrets again, under the present secret key."""
    open_database()
    from operations.reencrypt import reencrypt

    done = reencrypt()
    click.echo(f"Secrets encrypted under the present key: {done.secrets:,}.")
    if done.messages_left:
        click.echo(f"Keep the earlier keys. Messages that feeds hold under them: {done.messages_left:,}.")


def _new_password(email: str, from_stdin: bool) -> str:
    from hospitals.site_admins import check_password

    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    return _ask("Password (12 characters or more)", lambda typed: check_password(typed, email), secret=True)


def _ask(question: str, check: Callable[[str], str], *, secret: bool = False) -> str:
    while True:
        try:
            return check(click.prompt(question, hide_input=secret, confirmation_prompt=secret, err=True))
        except UserError as refusal:
            click.echo(refusal, err=True)
