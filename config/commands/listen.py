"""The command `listen`, which runs a hospital's feed over MLLP and from a folder."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from config.commands.base import hospital_named, open_database

_PEM_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("--hospital", required=True, metavar="NAME")
@click.option("--feed", metavar="NAME", help='One that its admin has made. The default is "Listener".')
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other than loopback needs TLS.")
@click.option("--port", default=2575, show_default=True, type=click.IntRange(0, 65535))
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, writable=True, path_type=Path),
    help="Also take the files that are dropped here.",
)
@click.option(
    "--enrol",
    type=click.Choice(["known", "cardiac", "all"]),
    help="Whose messages are kept. The default is the feed's setting, which begins as cardiac.",
)
@click.option("--certificate", type=_PEM_FILE, help="The listener's, for TLS.")
@click.option("--key", type=_PEM_FILE, help="The certificate's, unless that file holds it too.")
@click.option("--client-ca", type=_PEM_FILE, help="The authority that has to have signed each sender's.")
def listen(
    hospital: str,
    feed: str | None,
    host: str,
    port: int,
    folder: Path | None,
    enrol: str | None,
    certificate: Path | None,
    key: Path | None,
    client_ca: Path | None,
) -> None:
    """Take HL7 v2 messages over MLLP, and files from a folder."""
    open_database()
    import asyncio

    from accounts.keys import check_secret_key
    from jobs.scheduler import repeat
    from patients.exchange.feeds.access import listener_feed
    from patients.exchange.feeds.folder import FolderWatcher
    from patients.exchange.feeds.health import delete_expired
    from patients.exchange.feeds.intake import Intake
    from patients.exchange.feeds.mllp import Limits, Listener, tls_for

    tls = tls_for(host, certificate, key, client_ca)
    check_secret_key()
    own = listener_feed(hospital_named(hospital), feed, enrol)
    watcher = FolderWatcher(Intake(own), folder) if folder else None

    def ready(bound: int) -> None:
        repeat(delete_expired, 3600)  # Also where no worker runs.
        if watcher:
            repeat(watcher.look, 0.5)
        click.echo(f"Listening on {host}:{bound}{' with TLS' if tls else ''}. Enrols: {own.enrolment.value}.")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        asyncio.run(Listener(Intake(own), Limits()).run(host, port, tls, ready))
