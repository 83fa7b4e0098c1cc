import logging
import threading
import time
from collections.abc import Callable

from django.db import close_old_connections

logger = logging.getLogger(__name__)


def repeat(chore: Callable[[], object], seconds: float) -> None:
    """Do it now and every so often, beside the process's main work. A fault does not end it."""

    def for_ever() -> None:
        was_well = True
        while True:
            try:
                close_old_connections()
                chore()
                was_well = True
            except Exception:
                if was_well:  # Once for an outage, however long.
                    logger.exception("A repeating chore failed, and will be tried again")
                was_well = False
            time.sleep(seconds)

    threading.Thread(target=for_ever, daemon=True).start()
