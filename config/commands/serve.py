"""The commands `serve`, `worker` and `scheduler`."""

import threading
from pathlib import Path

import click

from config.commands.backups import unencrypted_option
from config.commands.base import open_database
from config.data_folder import DEMO_MARK, SERVE_MARK, data_folder
from core.errors import UserError
from operations import processes

JOBS_AT_ONCE = {"short": 4, "long": 2}


def claim_for_real_use() -> None:
    home = data_folder()
    if (home / DEMO_MARK).exists():
        raise UserError(f"{home} holds the demo. Set CARDIOMINE_HOME to another folder.")
    (home / SERVE_MARK).touch()


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option("--no-worker", is_flag=True, help="Serve pages only: `cardiomine worker` runs elsewhere.")
def serve(host: str, port: int, no_worker: bool) -> None:
    """Run the web server and a worker, for real use."""
    claim_for_real_use()
    open_database(may_be_new_release=True)
    from accounts.models import User
    from operations.tasks import start_local_cleanup

    if not User.objects.filter(is_site_admin=True).exists():
        click.echo("Nobody can sign in yet. Run `cardiomine setup` to create the site admin.", err=True)
    server = processes.web_server(host, port)
    start_local_cleanup()
    with processes.workers(() if no_worker else processes.QUEUES):
        click.echo(f"CardioMine is at http://{host}:{server.effective_port}/")
        server.run()


@click.command()
@click.option("--queue", type=click.Choice(processes.QUEUES), help="Take only short jobs, or only long ones.")
@click.option("--with-parent", is_flag=True, hidden=True)
def worker(queue: str | None, with_parent: bool) -> None:
    """Run one more worker."""
    if with_parent:
        processes.end_with_parent()
    open_database()
    if not with_parent:
        from accounts.keys import check_secret_key
        from operations.tasks import start_local_cleanup

        check_secret_key()
        start_local_cleanup()
    if queue:
        from jobs.worker import work

        work(queue, JOBS_AT_ONCE[queue])
    else:
        with processes.workers():
            threading.Event().wait()


@click.command()
@click.option(
    "--backups",
    type=click.Path(exists=True, file_okay=False, writable=True, path_type=Path),
    help="Write a backup into this folder once a day.",
)
@click.option("--keep", default=14, show_default=True, type=click.IntRange(1), help="How many backups stay.")
@unencrypted_option
def scheduler(backups: Path | None, keep: int, unencrypted: bool) -> None:
    """Take daily backups, and look after jobs even while no worker runs."""
    open_database()
    from accounts.keys import check_secret_key
    from jobs.scheduler import SWEEP_SECONDS, repeat, sweep
    from operations.backups.create import back_up_if_due

    check_secret_key()
    repeat(sweep, SWEEP_SECONDS)
    if backups:
        repeat(lambda: back_up_if_due(backups, keep, encrypt=not unencrypted), 600)
    threading.Event().wait()
