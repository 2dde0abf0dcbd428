import signal
import threading
from concurrent.futures import CancelledError

import pytest

from sortcore.workers import Workers

WAITS = {
    "submit": lambda workers, task: workers.submit(task).result(),
    "stream": lambda workers, task: list(workers.stream(lambda _: task(), [0])),
}


@pytest.mark.parametrize("threads", [1, 2, 64])
@pytest.mark.parametrize("n", [0, 1, 500])
def test_run_keeps_the_order(threads, n):
    with Workers(threads) as workers:
        assert workers.run(str, range(n)) == list(map(str, range(n)))


def test_run_uses_all_its_threads_at_once():
    barrier = threading.Barrier(4, timeout=30)
    with Workers(4) as workers:
        assert sorted(workers.run(lambda _: barrier.wait(), range(4))) == [0, 1, 2, 3]


def test_run_raises_the_earliest_items_error_and_starts_no_more():
    second_failed, started = threading.Event(), []

    def fail(item):
        started.append(item)
        if item == 0:
            second_failed.wait(30)
        second_failed.set()
        raise IndexError(item)

    with Workers(2) as workers, pytest.raises(IndexError, match="0"):
        workers.run(fail, range(100))
    assert sorted(started) == [0, 1]


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_notices_a_signal_that_another_thread_received(wait):
    released, was_released = threading.Event(), []

    def task():
        released.wait(0.05)  # By then, the main thread is waiting.
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        was_released.append(released.wait(10))

    with Workers(1) as workers:
        with pytest.raises(KeyboardInterrupt):
            WAITS[wait](workers, task)
        released.set()
    assert was_released == [True]


def test_a_wait_ends_with_the_tasks_own_timeout_or_its_cancelling():
    def time_out():
        threading.Event().wait(0.15)
        raise TimeoutError("of the task")

    with Workers(1) as workers:
        failing, cancelled = workers.submit(time_out), workers.submit(int)
        cancelled.cancel()
        with pytest.raises(TimeoutError, match="of the task"):
            failing.result()
        with pytest.raises(CancelledError):
            cancelled.result()
