"""The listener, over real sockets on loopback."""

import asyncio
import queue
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import hl7
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hl7.client import MLLPClient

from benchmarks.site.traffic import answer_on, exchange
from core.errors import UserError
from core.logs import JsonLines
from patients.exchange.feeds import access, rounds
from patients.exchange.feeds.acknowledgements import ERROR, acknowledgement
from patients.exchange.feeds.mllp import Limits, Listener, tls_for
from tests.feeds.samples import adt, oru


@pytest.fixture
def ward(transactional_db, ward):
    return ward


@contextmanager
def listening(ward, tls=None, **limits):
    started = queue.Queue()

    async def listen():
        task, loop = asyncio.current_task(), asyncio.get_running_loop()

        def ready(port):
            started.put((port, lambda: loop.call_soon_threadsafe(task.cancel)))

        with suppress(asyncio.CancelledError):
            await Listener(ward.intake, Limits(**limits)).run("127.0.0.1", 0, tls, ready)

    thread = threading.Thread(target=asyncio.run, args=[listen()])
    thread.start()
    port, stop = started.get(timeout=60)
    try:
        yield port
    finally:
        stop()
        thread.join()


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=60)


def verdict(answer):
    """MSA-1, MSA-2 and MSA-3."""
    parsed = hl7.parse(answer.decode().strip("\x0b\x1c\r"))
    return tuple(parsed[f"MSA.{number}"] for number in (1, 2, 3))


def test_an_acknowledged_message_is_in_the_record(ward):
    with listening(ward) as port, MLLPClient("127.0.0.1", port) as client:
        early = client.send_message(oru())
        assert (verdict(early)[0], b"\rERR|||204^" in early, ward.held()) == ("AE", True, [])
        assert verdict(client.send_message(adt())) == ("AA", "A01-0", "It is stored.")
        assert verdict(client.send_message(oru()))[:2] == ("AA", "R1")
        assert ward.values() == [840]
        assert verdict(client.send_message(oru())) == ("AA", "R1", "It changed no record.")
        code, _, why = verdict(client.send_message(oru("high", 2)))
        assert (code, "OBX-5" in why) == ("AE", True)
        access.revoke_feed(ward.admin, ward.feed.pk)
        assert verdict(client.send_message(oru(55, 3))) == (
            "AR",
            "R3",
            'The feed "Laboratory" has been revoked.',
        )


def test_bad_messages_are_rejected_and_the_connection_goes_on(ward):
    bad = {
        b"": "not one HL7 v2 message",
        b"hello": "not an HL7 segment",
        b"MSH|": "must begin with MSH",
        bytes(range(256)).replace(b"\x1c", b"").replace(b"\x0b", b""): "not an HL7 segment",
        oru() + oru(55, 2): "not one HL7 v2 message",
        oru()[:-20] + b"\x0b" + oru(55, 2): "began inside another",
        oru(more=["NTE|1||" + "x" * 300_000]): "at most 2,000 bytes",
    }
    with listening(ward, message_bytes=2000) as port, connect(port) as sender:
        exchange(sender, adt())
        for content, words in bad.items():
            code, control_id, why = verdict(exchange(sender, content))
            assert (code, words in why) == ("AR", True), why
        assert control_id == "R1"
        assert verdict(exchange(sender, oru(60, 3)))[0] == "AA"
    ward.feed.refresh_from_db()
    assert (ward.values(), ward.feed.refused) == ([60], len(bad))


def test_a_stalled_or_unframed_message_is_rejected_while_others_are_served(ward):
    with listening(ward, seconds=0.5) as port, connect(port) as idle:
        for begun, words in [(b"\x0b" + oru()[:-9], "within 0.5 seconds"), (oru(), "not framed by MLLP")]:
            with connect(port) as sender:
                sender.sendall(begun)
                code, control_id, why = verdict(answer_on(sender))
                assert (code, control_id, words in why, sender.recv(1)) == ("AR", "R1", True, b"")
        assert verdict(exchange(idle, adt()))[0] == "AA"
    assert ward.values() == []


def test_a_connection_too_many_is_told_so(ward):
    with listening(ward, connections=1) as port, connect(port) as first:
        exchange(first, adt())
        with connect(port) as second:
            assert "Close one" in verdict(answer_on(second))[2]
        assert verdict(exchange(first, oru()))[0] == "AA"


def test_a_message_that_cannot_be_committed_is_not_accepted_and_is_not_logged(ward, monkeypatch, caplog):
    def fail(*arguments):
        raise RuntimeError("Quillet")

    with listening(ward) as port, connect(port) as sender:
        exchange(sender, adt())
        with monkeypatch.context() as patch:
            patch.setattr(rounds, "remember_people", fail)
            assert verdict(exchange(sender, oru()))[::2] == (
                "AR",
                "The registry could not store it just now. Send it again.",
            )
        assert ward.values() == []
        assert verdict(exchange(sender, oru()))[0] == "AA"
    (logged,) = map(JsonLines().format, caplog.records)
    assert "RuntimeError" in logged
    assert "Quillet" not in logged


def test_an_acknowledgement_keeps_the_senders_separators_and_mode():
    sent = b"MSH#*~\\&#LAB#HERE#REG#THERE#2024##ORU*R01#42#P#2.5###AL\r"
    answer = hl7.parse(acknowledgement(sent, ERROR, 'Not "1#2*3"\rMSA#AA').decode())
    assert [answer[name] for name in ("MSH.3", "MSH.5", "MSH.9.1.2", "MSA.1", "MSA.2", "MSA.3")] == [
        *("REG", "LAB", "R01", "CE", "42"),
        'Not "1#2*3" MSA#AA',
    ]


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::", "192.0.2.1", "registry.example"])
def test_any_address_but_loopback_needs_tls_with_client_certificates(host, tmp_path):
    """This is decided before any socket is made."""
    for files in [(None, None, None), (tmp_path, tmp_path, None), (None, None, tmp_path)]:
        with pytest.raises(UserError, match=r"not loopback.*--client-ca"):
            tls_for(host, *files)
    assert tls_for("127.0.0.1", None, None, None) is None


def self_signed(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={path.stem}")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return path


def test_tls_lets_in_only_the_clients_that_the_named_authority_vouches_for(ward, tmp_path):
    server, lab, other = (self_signed(tmp_path / f"{name}.pem") for name in ("server", "lab", "other"))

    def send(port, certificate, content):
        context = ssl.create_default_context(cafile=server)
        if certificate:
            context.load_cert_chain(certificate)
        with connect(port) as plain, context.wrap_socket(plain, server_hostname="127.0.0.1") as sender:
            return verdict(exchange(sender, content))[0]

    with listening(ward, tls_for("127.0.0.1", server, None, lab)) as port:
        assert send(port, lab, adt()) == "AA"
        for certificate in (None, other):
            with pytest.raises((ssl.SSLError, ConnectionError)):
                send(port, certificate, oru())
        assert send(port, lab, oru(55, 2)) == "AA"
    assert ward.values() == [55]
    with pytest.raises(UserError, match="PEM files"):
        tls_for("127.0.0.1", server, other, lab)
