"""A hospital's HL7 v2 traffic, with repeats and disorder, and senders that deliver it over MLLP."""

import socket
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from random import Random
from typing import Any

RESULTS_PER_STAY = 7
TROPONIN = "67151-1^Troponin T^LN"
_REPEATED = 0.1
_MOST_TURNS = 20
_OVERTAKEN_BY = 200  # At most so many places.


def message(kind: str, control_id: str, at: datetime, *segments: str) -> bytes:
    header = f"MSH|^~\\&|PAS|LARKFEN|CARDIOMINE|REGISTRY|{at:%Y%m%d%H%M%S}||{kind}|{control_id}|P|2.5"
    return "".join(f"{segment}\r" for segment in (header, *segments)).encode()


def pv1(number: str, admitted: datetime, discharged: datetime | None = None) -> str:
    left = f"{discharged:%Y%m%d%H%M}" if discharged else ""
    return f"PV1|1|I{'|' * 17}{number}{'|' * 25}{admitted:%Y%m%d%H%M}|{left}"


class Traffic:
    """Stays with a heart attack: an admission, troponins and a discharge. `expected` is by record number.

    With a `local_code`, each stay's last result comes under that code, which stands for creatinine.
    """

    def __init__(self, count: int, seed: int, prefix: str, local_code: str = "") -> None:
        self.expected: dict[str, dict[str, Any]] = {}
        self._random, self._local_code = Random(seed), local_code
        random, stays = self._random, int(count * (1 - _REPEATED)) // (RESULTS_PER_STAY + 2)
        distinct = [each for place in range(stays) for each in self._stay(f"{prefix}{place:06}", place)]
        places = [*range(len(distinct)), *random.choices(range(len(distinct)), k=count - len(distinct))]
        places.sort(key=lambda place: place + random.uniform(0, _OVERTAKEN_BY))
        self.messages = [distinct[place] for place in places]

    def _stay(self, number: str, place: int) -> list[bytes]:
        random = self._random
        name = "".join(random.choices("abdeiklmnorstu", k=9)).title()
        born = date(1935, 1, 1) + timedelta(place * 7 % 15_000)
        # Recent, as live traffic is, so that each message also has to keep Today's reminders right.
        admitted = datetime.now().replace(hour=9, minute=30, second=0, microsecond=0) - timedelta(5)
        pid, left = f"PID|1||{number}^^^LARKFEN^MR||{name}^Ada||{born:%Y%m%d}|F", admitted + timedelta(3)
        diagnosis, results = "DG1|1||I21.4^NSTEMI^I10", []
        messages = [
            message("ADT^A01", f"{number}-in", admitted, pid, pv1(f"V{number}", admitted), diagnosis),
            message("ADT^A03", f"{number}-out", left, pid, pv1(f"V{number}", admitted, left), diagnosis),
        ]
        for hour in range(1, RESULTS_PER_STAY + 1):
            is_local = bool(self._local_code) and hour == RESULTS_PER_STAY
            key, code, unit = (
                ("creatinine", self._local_code, "mg/dL") if is_local else ("hs_troponin_t", TROPONIN, "ng/L")
            )
            order, at, value = (
                f"{number}-{hour}",
                admitted + timedelta(hours=hour),
                float(random.randint(50, 400)),
            )
            value = value / 100 if is_local else value
            result = f"OBR|1||{order}|{code}|||{at:%Y%m%d%H%M}", f"OBX|1|NM|{code}||{value}|{unit}|||||F"
            messages.insert(-1, message("ORU^R01", order, at, pid, *result))
            results.append([key, order, value])
        self.expected[number] = {"results": sorted(results), "discharged": [True]}
        return messages


def exchange(connection: socket.socket, content: bytes) -> bytes:
    """Sends one message, and returns its acknowledgement."""
    connection.sendall(b"\x0b" + content + b"\x1c\r")
    return answer_on(connection)


def answer_on(connection: socket.socket) -> bytes:
    answer = b""
    while not answer.endswith(b"\x1c\r"):
        if not (received := connection.recv(4096)):
            raise ConnectionResetError
        answer += received
    return answer[1:-2]


def deliver(
    port: int,
    messages: Sequence[bytes],
    connections: int,
    acknowledged: Callable[[int], None] = lambda _: None,
) -> int:
    """As hospital systems do: one at a time on a connection, and again only if no answer came.

    One whose patient is not enrolled yet goes to the back of the queue, and counts only when it is taken.
    `acknowledged` is told the count so far. Returns how many were not accepted.
    """
    waiting, lock, turns = deque(messages), threading.Lock(), Counter[bytes]()
    answered, refused, last_answer_at = 0, 0, time.monotonic()

    def send() -> None:
        nonlocal answered, refused, last_answer_at
        content = None
        while True:
            try:
                with socket.create_connection(("127.0.0.1", port), timeout=180) as connection:
                    while True:
                        content = content or waiting.popleft()
                        answer, sent, content = exchange(connection, content), content, None
                        with lock:
                            turns[sent] += 1
                            if b"\rERR|||204^" in answer and turns[sent] < _MOST_TURNS:
                                waiting.append(sent)
                                continue
                            answered, refused = answered + 1, refused + (b"\rMSA|AA|" not in answer)
                            last_answer_at = time.monotonic()
                            acknowledged(answered)
            except IndexError:
                return
            except OSError:
                if time.monotonic() - last_answer_at > 180:
                    raise
                time.sleep(0.1)

    with ThreadPoolExecutor(connections) as senders:
        for sender in [senders.submit(send) for _ in range(connections)]:
            sender.result()
    return refused
