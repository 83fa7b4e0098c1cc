import pytest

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
