import threading
import time
from itertools import count, islice

import numpy  # noqa: F401 (loads the BLAS whose threads are counted)
import pytest
from threadpoolctl import threadpool_info

from fewsound.common.parallel import ordered_map


def test_results_keep_their_order_and_the_input_is_read_lazily():
    def slow_at_first(number):
        time.sleep(0.02 * (number == 0))
        return number

    numbers = count()
    assert list(islice(ordered_map(slow_at_first, numbers, 3), 20)) == list(range(20))
    assert next(numbers) < 40


@pytest.mark.parametrize("inner_workers", [1, 2])
def test_an_interrupt_ends_the_long_jobs_under_way(inner_workers):
    started, ended, test_is_over = threading.Event(), threading.Event(), threading.Event()

    def job(number):
        if number == 0:
            started.wait()
            raise KeyboardInterrupt
        try:
            for _ in ordered_map(str, iter(test_is_over.is_set, True), inner_workers):
                started.set()
        finally:
            ended.set()

    with pytest.raises(KeyboardInterrupt):
        list(ordered_map(job, range(2), 2))
    stopped = ended.wait(30)
    test_is_over.set()
    assert stopped


def test_blas_threads_are_given_back():
    before = threadpool_info()
    first, second = ordered_map(str, range(9), 2), ordered_map(str, range(9), 2)
    next(first), next(second)
    first.close(), second.close()
    assert threadpool_info() == before
