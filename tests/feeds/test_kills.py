"""Ten thousand messages into PostgreSQL, while the listener and the worker are killed.

It starts its own servers and uses no test database, so CI runs it once. FEED_MESSAGES sets another size.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import psycopg

from benchmarks.servers import free_port, wait_until
from benchmarks.site.installation import Installation
from benchmarks.site.traffic import Traffic, deliver
from benchmarks.site.workloads import HOSPITAL

MESSAGES = int(os.environ.get("FEED_MESSAGES", 10_000))
SENDERS = 32
PATIENCE = 900  # Seconds, for a busy machine.


def test_every_acknowledged_message_is_stored_exactly_once(postgres, redis, tmp_path, capfd):
    url = postgres.new_database()
    services = {"DATABASE_URL": url, "REDIS_URL": redis.url, "CARDIOMINE_JOB_SILENCE_SECONDS": "6"}
    site, port = Installation(tmp_path, services), free_port()
    site.call("add_hospital")
    traffic, acknowledged = Traffic(MESSAGES, 1, "MRN-", local_code="CREA^Creatinine^L"), [0]

    def listen_until(share):
        with site.running("listen", "--hospital", HOSPITAL, "--port", port) as listener:
            wait_until(lambda: acknowledged[-1] >= share * MESSAGES or listener.poll(), PATIENCE)
            assert listener.poll() is None
            listener.kill()

    def held(condition="true"):
        with psycopg.connect(url) as database:
            return database.execute(
                f"SELECT count(*) FROM patients_heldmessage WHERE {condition}"
            ).fetchone()[0]

    with ThreadPoolExecutor(2) as pool:
        # Only what got no answer is sent again, so a lost message stays lost.
        refused = pool.submit(deliver, port, traffic.messages, SENDERS, acknowledged.append)
        for share in (0.1, 0.35, 0.6):
            listen_until(share)
        assert acknowledged[-1] < MESSAGES
        due = site.call("map_feed_code", "CREA", "creatinine")
        assert due > MESSAGES / 25
        with site.running("worker", "--queue", "short") as worker:
            last = pool.submit(listen_until, 1)
            wait_until(lambda: held("is_due") < due)
            worker.kill()
        print(f"The worker was killed with {held('is_due')} of {due} messages left to replay.")
        with site.running("worker", "--queue", "short"):
            last.result()
            wait_until(lambda: not held(), PATIENCE)
    assert (refused.result(), acknowledged[-1]) == (0, MESSAGES)
    assert site.call("fed_values", "MRN-") == {"values": traffic.expected, "written_twice": 0}
    printed, logged = capfd.readouterr()
    print(printed, logged)
    assert "MRN-" not in printed + logged
