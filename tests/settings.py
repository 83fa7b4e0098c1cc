"""The product's settings, in a scratch data folder that is marked as a demo: plain HTTP, no second factor."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from config.data_folder import DEMO_MARK

_home = tempfile.mkdtemp(prefix="cardiomine-test-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
Path(_home, DEMO_MARK).touch()
os.environ["CARDIOMINE_HOME"] = _home
if os.environ.get("REDIS_URL"):
    # Each test process has a Redis database of its own, so that its workers take only its jobs.
    _number = os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")
    os.environ["REDIS_URL"] = urlsplit(os.environ["REDIS_URL"])._replace(path=f"/{_number}").geturl()
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop in the test's thread.

from config.settings import *  # noqa: E402, F403
from config.settings import DATABASES  # noqa: E402

DATABASES["default"]["CONN_MAX_AGE"] = 0
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # On disk, so that a real worker can open it.
    DATABASES["default"]["TEST"] = {"NAME": str(Path(_home, "test.sqlite3"))}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
PAGES_PER_MINUTE = 1_000_000  # Every test has the same few ids and one address.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
