"""Runs the manual's Debian steps under a scratch folder, and signs in over HTTPS through Debian's Caddy."""

import getpass
import json
import os
import re
import shlex
import shutil
import ssl
import subprocess
import sysconfig
import tempfile
from contextlib import ExitStack, suppress
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, HTTPSHandler, ProxyHandler, Request, build_opener

import pytest

from benchmarks.servers import Postgres, free_port, is_listening, postgres_programs, wait_until
from tests.fixtures.cast import PASSWORD

CHECKOUT = Path(__file__).parents[2]
# Only what would change the machine itself. The units that are enabled are started by the test.
STAND_INS = """
set -euo pipefail
apt-get() { dpkg --status "${@:2}" >/dev/null; }
useradd() { :; }
install() { command install "${@/#cardiomine/$USER}"; }
runuser() { PGUSER=$2 "${@:4}"; }
systemctl() { echo "$*" >> "$ROOT/systemctl"; }
"""
ON_LOOPBACK_ONLY = "local_certs\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1"


class PostgresWithoutLocale(Postgres):
    def run(self, program, *arguments):
        return super().run(program, *(word.replace("--encoding=UTF8", "--no-locale") for word in arguments))


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def bare_postgres(stack):
    if not (shutil.which("caddy") and shutil.which("dpkg") and (programs := postgres_programs())):
        pytest.skip("Debian's Caddy and PostgreSQL are not installed")
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    server = PostgresWithoutLocale(programs, folder, fsync="off")
    server.start()
    stack.callback(server.crash)
    return server


def steps_of_the_manual():
    section = (CHECKOUT / "docs/operations.md").read_text().split("### On Debian")[1].split("\n### ")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


def rewrite(file, change):
    file.write_text(change(file.read_text()))


def test_the_manuals_steps_lead_to_a_sign_in_over_https(bare_postgres, redis, stack, tmp_path):
    root, web_port, https_port = tmp_path, free_port(), free_port()
    site = f"https://127.0.0.1:{https_port}"

    def here(text):
        text = re.sub(r"(?<![\w/])/(etc|opt|var)/", rf"{root}/\1/", text)
        text = text.replace("redis://127.0.0.1:6379/0", redis.url)
        return text.replace("registry.example.org", f"127.0.0.1:{https_port}")

    environment = {
        "PATH": os.environ["PATH"],
        "ROOT": str(root),
        "HOME": str(root),
        "USER": getpass.getuser(),
        **{"PGHOST": "127.0.0.1", "PGPORT": str(bare_postgres.port), "PGUSER": "cardiomine"},
        # The package is built and installed, and its dependencies are the tests' own.
        "PYTHONPATH": sysconfig.get_path("purelib"),
        **dict.fromkeys(["PIP_NO_INDEX", "PIP_NO_DEPS", "PIP_IGNORE_INSTALLED"], "1"),
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards.
        "CARDIOMINE_UPSTREAM": f"127.0.0.1:{web_port}",
    }

    def run(script, typed=""):
        command = ["bash", "-c", STAND_INS + here(script)]
        # In a session of its own, the password is read from the input and not from the terminal.
        options = {"text": True, "check": True, "start_new_session": True}
        subprocess.run(command, cwd=CHECKOUT, env=environment, input=typed, **options)

    def start(command, **options):
        process = stack.enter_context(subprocess.Popen(command, cwd=root, env=environment, **options))
        stack.callback(process.terminate)
        return process

    install, set_up = steps_of_the_manual()
    for folder in ("etc/caddy", "etc/systemd/system"):
        (root / folder).mkdir(parents=True)
    run(install)
    rewrite(root / "etc/cardiomine.env", here)
    run(set_up, typed=f"admin@example.org\nZoë Müller\n{PASSWORD}\n{PASSWORD}\n")

    enabled, restarted = (root / "systemctl").read_text().splitlines()
    environment |= dict(re.findall(r"^(\w+)=(.*)", (root / "etc/cardiomine.env").read_text(), re.MULTILINE))
    services = {}
    for unit in enabled.removeprefix("enable --now ").split():
        [line] = re.findall("ExecStart=(.*)", (root / f"etc/systemd/system/{unit}.service").read_text())
        services[unit] = start(shlex.split(here(line).replace(" serve ", f" serve --port {web_port} ")))

    assert restarted == "restart caddy"
    caddyfile, log = root / "etc/caddy/Caddyfile", root / "caddy.log"
    rewrite(caddyfile, lambda text: text.replace("admin off", f"admin off\n{ON_LOOPBACK_ONLY}"))
    adapted = json.loads(subprocess.check_output(["caddy", "adapt", "--config", caddyfile], env=environment))
    [server] = adapted["apps"]["http"]["servers"].values()
    assert adapted["admin"]["disabled"] and server["listen"] == [f"127.0.0.1:{https_port}"]
    assert adapted["apps"]["pki"]["certificate_authorities"]["local"]["install_trust"] is False
    caddy = start(["caddy", "run", "--config", caddyfile], stderr=stack.enter_context(log.open("w")))
    wait_until(lambda: caddy.poll() is not None or is_listening(https_port))
    assert caddy.poll() is None, log.read_text()

    authority = root / ".local/share/caddy/pki/authorities/local/root.crt"
    cookies, trust = CookieJar(), ssl.create_default_context(cafile=authority)
    browser = build_opener(ProxyHandler({}), HTTPSHandler(context=trust), HTTPCookieProcessor(cookies))

    def is_healthy():
        assert all(service.poll() is None for service in services.values())
        with suppress(OSError), browser.open(f"{site}/health/") as answer:
            return json.load(answer)["status"] == "ok"

    wait_until(is_healthy)
    with browser.open(f"{site}/accounts/login/") as page:
        [token, *_] = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', page.read().decode())
    form = urlencode({"login": "admin@example.org", "password": PASSWORD, "csrfmiddlewaretoken": token})
    with browser.open(Request(page.url, form.encode(), {"Origin": site})) as signed_in:
        assert signed_in.url.startswith(site) and "totp/activate" in signed_in.url
        assert "Strict-Transport-Security" in signed_in.headers
    assert {cookie.name: cookie.secure for cookie in cookies}["__Host-session"]
    with browser.open(f"{site}/static/js/cardiomine.js") as script:
        assert script.read() == (CHECKOUT / "static/js/cardiomine.js").read_bytes()
    wait_until(lambda: list(root.glob("var/backups/cardiomine/*.zip")))

    services["cardiomine-web"].terminate()
    services["cardiomine-web"].wait()
    with pytest.raises(HTTPError, match="502"):
        browser.open(f"{site}/patients/?q=Varnek")
    wait_until(lambda: '"status":502' in log.read_text())
    assert "Varnek" not in log.read_text() and "__Host" not in log.read_text()
