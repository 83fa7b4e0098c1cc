"""The web server, and the worker processes that live and die with their parent."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from core.errors import UserError

QUEUES = ("short", "long")
WEB_THREADS = 8


@contextmanager
def workers(queues: Sequence[str] = QUEUES) -> Iterator[None]:
    """A process per queue, so that short jobs never wait behind long ones. One that dies is replaced."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    stopping = threading.Event()
    keepers = [threading.Thread(target=_keep_worker, args=[queue, stopping]) for queue in queues]
    for keeper in keepers:
        keeper.start()
    try:
        yield
    finally:
        stopping.set()
        for keeper in keepers:
            keeper.join()


def _keep_worker(queue: str, stopping: threading.Event) -> None:
    command = [sys.executable, "-P", "-m", "config", "worker", "--queue", queue, "--with-parent"]
    while not stopping.is_set():
        # Leaving the block closes the pipe, which is the worker's sign to end. It stays in our session,
        # because Linux shares the cores among sessions before it looks at a process's priority.
        with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as worker:
            while not stopping.wait(1) and worker.poll() is None:
                pass


def end_with_parent() -> None:
    """Standard input closes when the parent goes, even if it is killed. The sweep resumes unfinished jobs."""

    def wait() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()


def web_server(host: str, port: int) -> Any:
    """A server that is listening, and has loaded all that pages need. Its `run` answers requests."""
    # These load Django and waitress, which the command's help does not wait for.
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from waitress import create_server

    from core.preloading import freeze_what_is_loaded, preload
    from operations.https import check_exposure, proxy_options

    check_exposure(host)
    application = get_wsgi_application()
    try:
        server = create_server(
            application, host=host, port=port, threads=WEB_THREADS, ident=None, **proxy_options()
        )
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        ) from error
    if settings.PRELOADS:
        from mining.algorithms.warm_up import compile_for_classes

        preload()
        compile_for_classes()
    freeze_what_is_loaded()
    return server
