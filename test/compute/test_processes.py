"""An Upsampler among signals, forks and pickles."""

import gc
import multiprocessing
import pickle
import signal
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from dsr_ros import Upsampler
from dsr_ros.compute.cpu import CpuBackend

COLOR = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
NEAR, FAR = (np.kron([[1, 2], [2, 1]], np.full((24, 32), mm)).astype("u2") for mm in (500, 3000))


@pytest.fixture(scope="module", params=["sensor", "paper"])
def up(request):
    return Upsampler(request.param, "cpu", threads=2)


@contextmanager
def interrupted_after(cpu_seconds):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGPROF, interrupt)
    with suppress(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        yield
    signal.signal(signal.SIGPROF, before)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_the_frame_after_an_interrupted_one_is_right(up):
    expected = up(FAR, COLOR)
    for delay in np.linspace(0.001, 0.02, 8):
        with interrupted_after(delay):
            for _ in range(1000):
                up(NEAR, COLOR)
        np.testing.assert_array_equal(up(FAR, COLOR), expected)


def check(up, expected):
    for _ in range(2):
        np.testing.assert_array_equal(up(FAR, COLOR), expected)
        up.forget_layouts()
        gc.collect()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_in_the_middle_of_another_threads_frame_works(up):
    expected, stop = up(FAR, COLOR), threading.Event()

    def keep_busy():
        while not stop.is_set():
            up(NEAR, COLOR)

    busy = threading.Thread(target=keep_busy)
    busy.start()
    process = multiprocessing.get_context("fork").Process
    children = [process(target=check, args=(up, expected), daemon=True) for _ in range(2)]
    for child in children:
        child.start()
    stop.set()
    busy.join()
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0, 0]


def test_a_pickle_keeps_the_settings():
    stream = Upsampler(device="cpu", refine=False, threads=3, smoothing=0.5).stream()
    expected = stream(FAR, COLOR).depth
    copy = pickle.loads(pickle.dumps(stream))
    up = copy.upsampler
    assert (up.refinement, up.threads, up.smoothing) == (None, 3, 0.5)
    np.testing.assert_array_equal(copy(FAR, COLOR).depth, expected)


def test_helper_threads_end_with_their_backend():
    before, backend = set(threading.enumerate()), CpuBackend(3)
    backend.zero(backend.plane((400, 4)))()
    helpers = set(threading.enumerate()) - before
    del backend
    gc.collect()
    for helper in helpers:
        helper.join(30)
    assert [helper.is_alive() for helper in helpers] == [False, False]
