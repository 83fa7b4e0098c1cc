import re
import time
from email import message_from_bytes, policy
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import MISSING
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value

from tests.fixtures.processes import free_port


def code_of(secret):
    return format_hotp_value(hotp_value(secret, int(time.time()) // 30))


def link_in(text):
    return re.search(r"https?://\S+", text).group()


def visit(client, link, data=None):
    """Opens a link as its page's script does or, given data, sends the form there."""
    path, key = link.split("#key=")
    if data is None:
        return client.get(path, headers={"X-Link-Key": key})
    return client.post(path, data | {"key": key})


@pytest.fixture
def mail(settings, mailoutbox, run_jobs):
    """Turns mail on. Calling it sends what is waiting, and gives all that one address has had."""
    settings.SENDS_MAIL = True

    def inbox(address):
        run_jobs()
        return [message for message in mailoutbox if message.to == [address]]

    return inbox


@pytest.fixture
def smtp_server():
    smtp = SimpleNamespace(port=free_port(), received=[], is_busy=False)

    class Keeper:
        async def handle_RCPT(self, server, session, envelope, address, options):
            return "550 No such mailbox" if address.startswith("unknown@") else MISSING

        async def handle_DATA(self, server, session, envelope):
            if smtp.is_busy:
                return "451 Try again later"
            smtp.received.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    controller = Controller(Keeper(), hostname="127.0.0.1", port=smtp.port, ready_timeout=60)
    controller.start()
    yield smtp
    controller.stop()
