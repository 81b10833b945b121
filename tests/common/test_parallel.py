import time
from itertools import count, islice

import numpy  # noqa: F401 (loads the BLAS whose threads are counted)
from threadpoolctl import threadpool_info

from fewsound.common.parallel import ordered_map


def test_results_keep_their_order_and_the_input_is_read_lazily():
    def slow_at_first(number):
        time.sleep(0.02 * (number == 0))
        return number

    numbers = count()
    assert list(islice(ordered_map(slow_at_first, numbers, 3), 20)) == list(range(20))
    assert next(numbers) < 40


def test_blas_threads_are_given_back():
    before = threadpool_info()
    first, second = ordered_map(str, range(9), 2), ordered_map(str, range(9), 2)
    next(first), next(second)
    first.close(), second.close()
    assert threadpool_info() == before
