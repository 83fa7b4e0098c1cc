import multiprocessing
import os
import signal

import pytest

from core.errors import UserError
from core.processes import process_map


def test_results_come_in_order_and_few_chunks_are_taken_ahead(settings):
    settings.MINING_THREADS = 2
    taken = []

    def chunks():
        for number in range(100):
            taken.append(number)
            yield "many" if number == 50 else str(number)

    with process_map() as each:
        results = each(int, chunks())
        assert next(results) == 0
        assert 1 < len(taken) < 10
        assert [next(results) for _ in range(49)] == list(range(1, 50))
        with pytest.raises(ValueError, match="many"):
            next(results)


def test_a_killed_process_is_told_with_advice(settings):
    settings.MINING_THREADS = 2
    with pytest.raises(UserError, match="ran out of memory"), process_map() as each:
        list(each(signal.raise_signal, [signal.SIGKILL]))


def test_a_process_that_is_starting_heeds_neither_ctrl_c_nor_scripts_in_the_current_folder(
    settings, monkeypatch, tmp_path
):
    settings.MINING_THREADS = 2
    (tmp_path / "select.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    others = set(multiprocessing.active_children())

    def chunks():
        yield "7"
        (started,) = set(multiprocessing.active_children()) - others
        os.kill(started.pid, signal.SIGINT)

    with process_map() as each:
        assert list(each(int, chunks())) == [7]
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
