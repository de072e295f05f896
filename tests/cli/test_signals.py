"""A real process on an emulated bench, stopped in each way there is."""

import os
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest

from lab import LABELM, carry_on, emulator, opened, posix_only, write_config
from labelm.interrupts import shielded, stop_on_signals

pytestmark = posix_only


def started(bench, folder, reads, **streams):
    config = {"task": {"dataset": "iris", "rows": 14}, "training": {"repartitions": 2}, "bench": bench.bench}
    process = subprocess.Popen(
        [*LABELM, "run", write_config(folder / "c.yaml", config)], cwd=folder, **streams
    )
    while bench.reads < reads:
        assert process.poll() is None
        time.sleep(0.002)
    return process


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_the_bench_safe_and_prints_the_resume_command(tmp_path, name):
    with emulator(settle_ms=2) as bench:
        process = started(bench, tmp_path, 40, stderr=subprocess.PIPE, text=True)
        process.send_signal(getattr(signal, name))
        process.send_signal(getattr(signal, name))
        _, errors = process.communicate()
        assert not bench.twins.light.rf_on
        assert not bench.twins.input_filter.profile.port.any()
    (session,) = (tmp_path / "runs").glob("*.h5")
    assert process.returncode == 130
    assert f"labelm resume runs/{session.name}" in errors
    assert "Traceback" not in errors


def test_a_closed_terminal_leaves_the_bench_safe(tmp_path):
    ours, theirs = os.openpty()
    with emulator(settle_ms=2) as bench:
        process = started(bench, tmp_path, 40, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        os.close(ours)
        process.send_signal(signal.SIGHUP)
        process.wait()
        assert not bench.twins.light.rf_on
        assert not bench.twins.readout_filter.profile.port.any()


@pytest.mark.parametrize("reads", [3, 130, 300])
def test_after_kill_9_no_finished_row_is_lost_and_resume_completes(tmp_path, cli, reads):
    with emulator(settle_ms=2) as bench:
        process = started(bench, tmp_path, reads, stderr=subprocess.DEVNULL)
        process.send_signal(signal.SIGSTOP)
        (path,) = (tmp_path / "runs").glob("*.h5")
        assert "in use by another labelm process" in cli("check", "c.yaml").err
        assert "in use by another labelm process" in cli("resume", path).err
        process.kill()
        process.wait()
        with h5py.File(path) as file:
            before = file["hidden/power"][:]
        finished = np.isfinite(before).all(axis=1)
        assert finished.sum() >= min((bench.reads - 16) // 16, 14)
        summary = carry_on(path)
        assert not bench.twins.light.rf_on
    assert summary["complete"] is True
    assert (opened(summary)["hidden/power"][finished] == before[finished]).all()


def test_ctrl_c_waits_for_a_save_and_a_second_one_does_not_break_the_clean_up():
    done = []
    with stop_on_signals():
        with pytest.raises(KeyboardInterrupt), shielded():
            signal.raise_signal(signal.SIGINT)
            done.append("saved")
        signal.raise_signal(signal.SIGINT)
        done.append("cleaned up")
    assert done == ["saved", "cleaned up"]
