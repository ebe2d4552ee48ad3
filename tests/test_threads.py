import os
import threading
import time

import pytest

from finbench.threads import map_on_threads


def threads_used(count):
    together = threading.Barrier(count, timeout=30)

    def meet(_):
        together.wait()
        return threading.current_thread()

    return set(map_on_threads(meet, range(count), count))


def test_results_come_in_order_from_the_same_threads_each_time():
    assert list(map_on_threads(lambda n: time.sleep(0.002 * (5 - n)) or n, range(5), 3)) == [0, 1, 2, 3, 4]
    assert threads_used(3) == threads_used(3)


@pytest.mark.parametrize("how", ["closed", "failed"])
def test_stopping_early_waits_for_the_items_begun_and_begins_no_more(how):
    begun, ended, second_has_begun = [], [], threading.Event()

    def work(number):
        if number:
            begun.append(number)
            second_has_begun.set()
            time.sleep(0.1)
            ended.append(number)
        assert second_has_begun.wait(30)
        if (number, how) == (0, "failed"):
            raise ValueError("the first item")

    results = map_on_threads(work, range(100), 2)
    if how == "closed":
        next(results)
        results.close()
    else:
        with pytest.raises(ValueError, match="the first item"):
            next(results)
    assert sorted(ended) == sorted(begun)
    assert 1 <= len(begun) < 99


def test_a_call_from_within_a_call_doesnt_wait_for_its_own_thread():
    assert list(map_on_threads(lambda n: sum(map_on_threads(abs, range(n), 1)), [3, 4], 1)) == [3, 6]


def test_a_callers_threads_end_with_it():
    used = []
    caller = threading.Thread(target=lambda: used.extend(threads_used(2)))
    caller.start()
    caller.join()
    for thread in used:
        thread.join(30)
    assert [thread.is_alive() for thread in used] == [False, False]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_starts_threads_of_its_own():
    threads_used(2)
    if not (child := os.fork()):
        threading.Timer(30, os._exit, [1]).start()
        os._exit(sum(map_on_threads(abs, [-3, 4], 2)))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
