"""The MLLP listener. It answers each HL7 v2 message once its transaction has committed."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from django.db import Error as DatabaseError
from django.db import connection
from hl7.mllp import HL7StreamReader, HL7StreamWriter, start_hl7_server
from hl7.mllp.streams import CARRIAGE_RETURN, END_BLOCK, START_BLOCK

from core.errors import UserError
from core.loopback import is_loopback
from patients.exchange.feeds.access import FeedStopped
from patients.exchange.feeds.acknowledgements import (
    ACCEPTED,
    ERROR,
    REJECTED,
    UNKNOWN_PATIENT,
    Verdict,
    acknowledgement,
)
from patients.exchange.feeds.intake import AT_ONCE, Intake, Receipt
from patients.exchange.feeds.parts import HL7, Outcome
from patients.exchange.limits import MEGABYTE

_END = END_BLOCK + CARRIAGE_RETURN
_HEAD_BYTES = 4096
_GATHERING_SECONDS = 0.003
_TRY_AGAIN = "The registry could not store it just now. Send it again."
logger = logging.getLogger(__name__)

Answer = tuple[Verdict, str]
_VERDICTS: dict[Outcome, Verdict] = {Outcome.REFUSED: ERROR, Outcome.NOT_ENROLLED: UNKNOWN_PATIENT}


class Limits(NamedTuple):
    message_bytes: int = MEGABYTE
    seconds: float = 30  # To finish a message that has begun, to read its answer, or to shake hands.
    connections: int = 100


class _BadFrame(Exception):
    """`kind` may be stored. `head` is the beginning of the message, for its control id."""

    def __init__(self, kind: str, advice: str, head: bytes, *, ends_connection: bool) -> None:
        self.kind, self.advice, self.head, self.ends_connection = kind, advice, head, ends_connection


def tls_for(
    host: str, certificate: Path | None, key: Path | None, clients: Path | None
) -> ssl.SSLContext | None:
    """None is plain TCP, which only loopback may have. With TLS, each client has to show a certificate."""
    if not (certificate or key or clients) and is_loopback(host):
        return None
    if not (certificate and clients):
        start = "TLS needs" if is_loopback(host) else f'"{host}" is not loopback, so it needs TLS with'
        raise UserError(f"{start} client certificates: give --certificate, --key and --client-ca.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)  # It trusts no authority but the one that is named.
    context.minimum_version, context.verify_mode = ssl.TLSVersion.TLSv1_2, ssl.CERT_REQUIRED
    try:
        context.load_cert_chain(certificate, key, password="")
        context.load_verify_locations(clients)
    except ssl.SSLError:
        raise UserError(
            "The certificate, its key and the clients' authority have to be PEM files, "
            "and the key has to be the certificate's, without a password."
        ) from None
    return context


class Listener:
    """Connections wait on one event loop. One thread stores all the messages that have come meanwhile."""

    def __init__(self, intake: Intake, limits: Limits) -> None:
        self._intake, self._limits, self._connections = intake, limits, 0
        self._queue: asyncio.Queue[tuple[bytes, asyncio.Future[Answer]]] = asyncio.Queue()
        self._database = ThreadPoolExecutor(1)

    async def run(
        self, host: str, port: int, tls: ssl.SSLContext | None, ready: Callable[[int], None]
    ) -> None:
        """Until it is cancelled. `ready` is told the port."""
        options = {"ssl": tls, "ssl_handshake_timeout": self._limits.seconds} if tls else {}
        try:
            server = await start_hl7_server(
                self._talk, host, port, limit=self._limits.message_bytes, **options
            )
        except OSError as error:
            raise UserError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
            ) from None
        ready(server.sockets[0].getsockname()[1])
        try:
            await self._store_for_ever()
        finally:
            server.close()
            self._database.submit(lambda: connection.close())
            self._database.shutdown()

    async def _talk(self, reader: HL7StreamReader, writer: HL7StreamWriter) -> None:
        self._connections += 1
        try:
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if self._connections > self._limits.connections:
                full = f"The listener has its {self._limits.connections} connections. Close one."
                await self._answer(writer, b"", (REJECTED, full))
            else:
                await self._take_messages(reader, writer)
        except (OSError, EOFError, asyncio.CancelledError):  # The sender has gone, or reads no answers.
            writer.transport.abort()
        finally:
            self._connections -= 1
            writer.close()

    async def _take_messages(self, reader: HL7StreamReader, writer: HL7StreamWriter) -> None:
        loop = asyncio.get_running_loop()
        while first := await reader.read(1):  # A connection may be idle for any time between messages.
            if first in b"\r\n":
                continue
            try:
                content = await self._read_frame(first, reader)
            except _BadFrame as bad:
                await loop.run_in_executor(self._database, self._count_refusal, bad.kind)
                await self._answer(writer, bad.head, (REJECTED, f"{bad.kind}. {bad.advice}"))
                if bad.ends_connection:
                    return
                continue
            answer: asyncio.Future[Answer] = loop.create_future()
            self._queue.put_nowait((content, answer))
            await self._answer(writer, content, await answer)

    async def _read_frame(self, first: bytes, reader: HL7StreamReader) -> bytes:
        if first != START_BLOCK:
            advice = "Send the byte 0B before each message, and 1C 0D after it."
            raise _BadFrame(
                "It is not framed by MLLP", advice, first + await _head(reader), ends_connection=True
            )
        head = b""  # Of a message that is too large. The rest is read and dropped.
        too_large = ("It is too large", f"A message is at most {self._limits.message_bytes:,} bytes.")
        try:
            async with asyncio.timeout(self._limits.seconds):
                while True:
                    try:
                        content = (await reader.readuntil(_END)).removesuffix(_END)
                        break
                    except asyncio.LimitOverrunError as overrun:
                        dropped = await reader.readexactly(overrun.consumed)
                        head = head or dropped[:_HEAD_BYTES]
        except (TimeoutError, asyncio.IncompleteReadError) as fault:
            stalled = ("It was not finished", f"Send all of it within {self._limits.seconds:g} seconds.")
            begun = head or getattr(fault, "partial", b"") or await _head(reader)
            raise _BadFrame(*(too_large if head else stalled), begun, ends_connection=True) from None
        if head:
            raise _BadFrame(*too_large, head, ends_connection=False)
        if START_BLOCK in content:  # The sender waits for the answer to the last one.
            last = content.rpartition(START_BLOCK)[2]
            raise _BadFrame("It began inside another", "Send both again.", last, ends_connection=False)
        return content

    async def _answer(self, writer: HL7StreamWriter, content: bytes, answer: Answer) -> None:
        writer.writeblock(acknowledgement(content, *answer))
        async with asyncio.timeout(self._limits.seconds):
            await writer.drain()

    async def _store_for_ever(self) -> None:
        senders = 1
        while True:
            group = [await self._queue.get()]
            with suppress(TimeoutError):  # Those that were just answered are likely to send again at once.
                async with asyncio.timeout(_GATHERING_SECONDS):
                    while len(group) < min(senders, AT_ONCE):
                        group.append(await self._queue.get())
            while len(group) < AT_ONCE and not self._queue.empty():
                group.append(self._queue.get_nowait())
            contents = [content for content, _ in group]
            answers = await asyncio.get_running_loop().run_in_executor(self._database, self._store, contents)
            senders = len(group) + self._queue.qsize()
            for (_, waiting), answer in zip(group, answers, strict=True):
                if not waiting.cancelled():
                    waiting.set_result(answer)

    def _store(self, contents: list[bytes], *, is_retry: bool = False) -> list[Answer]:
        try:
            return [_answer_to(receipt) for receipt in self._intake.take(HL7, contents)]
        except FeedStopped as stopped:
            return [(REJECTED, str(stopped))] * len(contents)
        except Exception:
            connection.close()  # The next query connects anew.
            if is_retry:
                logger.exception("A message of feed %s could not be stored", self._intake.feed.pk)
                self._count_refusal("The registry could not store it")
                return [(REJECTED, _TRY_AGAIN)]
        # One at a time, so that one message's fault does not fail the others.
        return [self._store([content], is_retry=True)[0] for content in contents]

    def _count_refusal(self, kind: str) -> None:
        try:
            self._intake.count_refusal(kind)
        except DatabaseError:
            connection.close()


async def _head(reader: HL7StreamReader) -> bytes:
    with suppress(TimeoutError):
        return await asyncio.wait_for(reader.read(_HEAD_BYTES), 0.1)
    return b""


def _answer_to(receipt: Receipt) -> Answer:
    if receipt.unreadable:
        return REJECTED, receipt.text
    return _VERDICTS.get(receipt.outcome, ACCEPTED), receipt.text
