import signal
import sys
import threading
import time
from contextlib import suppress

import pytest

from lab import DIGITAL, opened, plan, replay, run
from labelm.acquisition import Observer
from labelm.lifecycle import UnfinishedError
from labelm.safety.interrupts import shielded, stop_on_signals
from labelm.session import SessionFile

TINY = DIGITAL | {"task.rows": 10, "training.repartitions": 1}


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def test_ctrl_c_waits_for_a_save_and_a_second_one_does_not_break_the_clean_up():
    done = []
    with pytest.raises(KeyboardInterrupt), stop_on_signals():
        try:
            with shielded():
                ctrl_c()
                done.append("saved")
        finally:
            ctrl_c()
            time.sleep(0.15)
            done.append("cleaned up")
    assert done == ["saved", "cleaned up"]


@pytest.mark.parametrize(
    "name", ["SIGBREAK"] if sys.platform == "win32" else ["SIGTERM", "SIGQUIT", "SIGUSR1"]
)
def test_other_signals_stop_the_work_as_ctrl_c_does(name):
    number = getattr(signal, name)
    with pytest.raises(KeyboardInterrupt), stop_on_signals():
        assert callable(signal.getsignal(number))  # or the signal would end the tests
        signal.raise_signal(number)


class Finaliser:
    def __del__(self):
        ctrl_c()


def in_a_bare_except():
    with suppress(BaseException):
        ctrl_c()


def while_another_thread_is_shielded():
    inside, leave = threading.Event(), threading.Event()

    def load():
        with shielded():
            inside.set()
            leave.wait()

    threading.Thread(target=load).start()
    inside.wait()
    try:
        ctrl_c()
    finally:
        leave.set()


@pytest.mark.parametrize("swallow", [Finaliser, in_a_bare_except, while_another_thread_is_shielded])
def test_one_ctrl_c_stops_the_work_wherever_it_lands(swallow):
    went_on = False
    with pytest.raises(KeyboardInterrupt), stop_on_signals():
        swallow()
        for _ in range(2000):
            time.sleep(0.01)
        went_on = True
    assert not went_on


def test_another_error_in_a_finaliser_is_still_reported(monkeypatch):
    class Broken:
        def __del__(self):
            raise OSError

    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda unraisable: reported.append(unraisable.exc_type))
    with stop_on_signals():
        Broken()
    assert reported == [OSError]


def test_ctrl_c_between_a_reading_and_its_count_loses_neither(tmp_path, monkeypatch):
    write = SessionFile.write

    def interrupted(file, key, first=0, stop=None):
        write(file, key, first, stop)
        if (key, first) == ("log/steps", 39):
            ctrl_c()

    monkeypatch.setattr(SessionFile, "write", interrupted)
    with pytest.raises(UnfinishedError) as stop:
        run(plan("iris", TINY), tmp_path)
    assert len(opened(stop.value.summary.as_json()).log) == 40


@pytest.mark.parametrize("stalls", [True, False], ids=["stalls", "fails"])
def test_no_observer_holds_up_or_ends_a_run(tmp_path, stalls):
    over = threading.Event()

    class Bad(Observer):
        def begin(self, *_):
            over.wait() if stalls else 1 / 0

        warn = tick = end = begin

    try:
        summary = run(plan("iris", TINY), tmp_path, Bad())
    finally:
        over.set()
    assert replay(opened(summary))["reproduced"] is True
