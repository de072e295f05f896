"""A real process on an emulated bench, stopped in each way there is."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import h5py
import numpy as np
import pytest

from lab import NO_REPORT, after, carry_on, emulator, is_safe, on_cue, opened, posix_only, write_config
from labelm.session import Session

ROWS = 10
OTHER_READS = 40  # the opening, a reference and the last step
WINDOWS = sys.platform == "win32"
windows_only = pytest.mark.skipif(not WINDOWS, reason="needs Windows")
UNREPORTED = after(NO_REPORT)


def started(bench, folder, reads, command=UNREPORTED, **streams):
    config = {
        "task": {"dataset": "iris", "rows": ROWS},
        "training": {"repartitions": 1},
        "readout": {"modes": "digital"} if reads < OTHER_READS + 16 * ROWS else {},
        "bench": bench.bench,
    }
    own_group = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP} if WINDOWS else {"process_group": 0}
    process = subprocess.Popen(
        [*command, "run", write_config(folder / "c.yaml", config)],
        cwd=folder,
        **{"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | streams | own_group,
    )
    until(lambda: bench.steps >= reads or process.poll() is not None)
    assert process.poll() is None
    return process


def until(condition):
    give_up_s = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < give_up_s
        time.sleep(0.02)


def test_ctrl_c_leaves_the_bench_safe_and_prints_the_resume_command(tmp_path):
    command = on_cue("signal.raise_signal(signal.SIGINT); signal.raise_signal(signal.SIGINT)")
    with emulator(settle_ms=2) as bench:
        process = started(bench, tmp_path, 40, command, stderr=subprocess.PIPE, text=True)
        (tmp_path / "now").touch()
        _, errors = process.communicate()
        assert is_safe(bench)
    (session,) = (tmp_path / "runs").glob("*.h5")
    assert process.returncode == 130
    assert f"labelm resume runs{os.sep}{session.name}" in errors
    assert "Traceback" not in errors
    assert "has died" not in errors


@posix_only
def test_a_closed_terminal_leaves_the_bench_safe(tmp_path):
    ours, theirs = os.openpty()
    with emulator(settle_ms=2) as bench:
        process = started(bench, tmp_path, 3, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        os.close(ours)
        os.killpg(process.pid, signal.SIGHUP)
        process.wait()
        assert is_safe(bench)


@posix_only
def test_ctrl_s_holds_up_neither_the_run_nor_the_safe_state_nor_the_exit(tmp_path):
    import termios  # noqa: PLC0415 (not on Windows)

    ours, theirs = os.openpty()
    termios.tcflow(theirs, termios.TCOOFF)
    with emulator(settle_ms=2) as bench:
        process = started(bench, tmp_path, 40, stdout=theirs, stderr=theirs)
        process.terminate()
        assert process.wait(60) == 130
        assert is_safe(bench)
    os.close(theirs)
    os.close(ours)


@pytest.mark.parametrize(
    ("reads", "links"),
    [
        (230, {"one_client": True}),
        pytest.param(3, {"serial": True}, marks=posix_only),
    ],
)
def test_after_a_kill_the_guardian_makes_the_bench_safe_and_no_row_is_lost(tmp_path, cli, reads, links):
    with emulator(settle_ms=2, **links) as bench:
        process = started(bench, tmp_path, reads, stderr=subprocess.PIPE, text=True)
        process.kill() if WINDOWS else os.killpg(process.pid, signal.SIGKILL)
        _, errors = process.communicate()  # which ends when the guardian does
        until(lambda: is_safe(bench))
        assert "The filters are blocked, and the RF is off" in errors
        assert bench.rf_commands.count("OUTP:STAT 1") == 1
        (path,) = (tmp_path / "runs").glob("*.h5")
        with h5py.File(path) as file:
            before = file["hidden/power"][:]
        finished = np.isfinite(before).all(axis=1)
        assert finished.sum() >= min((bench.steps - OTHER_READS) // 16, ROWS)
        (entry,) = cli("list", "--json").json
        assert (entry["state"], entry["safe"]) == ("killed", True)
        summary = carry_on(path)
        assert is_safe(bench)
    assert summary["complete"] is True
    assert (opened(summary).contents["hidden/power"][finished] == before[finished]).all()


def test_a_resume_that_starts_at_once_is_not_switched_off_by_the_dead_runs_guardian(tmp_path, cli):
    (tmp_path / "slow.py").write_text(
        "import time, labelm_drivers\n"
        "class Generator(labelm_drivers.ScpiGenerator):\n"
        "    def switch_off(self):\n"
        "        time.sleep(1.5)\n"
        "        super().switch_off()\n"
    )
    with emulator(settle_ms=2) as bench:
        bench.bench["rf"]["driver"] = "slow:Generator"
        process = started(bench, tmp_path, 20)
        (path,) = (tmp_path / "runs").glob("*.h5")
        assert "in use by another labelm process" in cli("resume", path).err
        process.kill()
        process.wait()
        summary = carry_on(path, {"faults.light_wait_s": 0, "readout_filter.settle_ms": 10})
    assert (summary["complete"], summary["events"]) == (True, {})


@windows_only
def test_closing_the_console_waits_for_the_safe_state(tmp_path):
    """Windows calls CtrlRoutine in a new thread, and ends the process when that returns."""
    command = on_cue(
        "import ctypes; windows = ctypes.WinDLL('kernelbase'); "
        "windows.SetConsoleCtrlHandler(None, False); "  # under Wine, a new process group ignores all events
        "windows.CtrlRoutine(2); os._exit(1)"
    )
    with emulator(settle_ms=2) as bench:
        process = started(bench, tmp_path, 20, command, stderr=subprocess.PIPE, text=True)
        (tmp_path / "now").touch()
        _, errors = process.communicate()
        assert is_safe(bench)
    assert "has died" not in errors
    assert Session.read(next((tmp_path / "runs").glob("*.h5"))).state == "interrupted"


@windows_only
def test_output_that_nobody_reads_holds_up_neither_the_safe_state_nor_the_exit(tmp_path):
    command = on_cue(
        "threading.Thread(target=os.write, args=(2, bytes(10**6)), daemon=True).start(); "
        "time.sleep(0.1); signal.raise_signal(signal.SIGINT)"
    )
    with (
        emulator(settle_ms=2) as bench,
        started(bench, tmp_path, 20, command, stderr=subprocess.PIPE) as process,
    ):
        (tmp_path / "now").touch()
        assert process.wait(60) == 130
        assert is_safe(bench)


@windows_only
def test_logging_off_waits_for_the_safe_state(tmp_path):
    user32, end_session = ctypes.WinDLL("user32"), 0x16
    user32.FindWindowW.restype = ctypes.c_void_p
    command = after("import os, pathlib; pathlib.Path('pid').write_text(str(os.getpid()))")
    with emulator(settle_ms=50) as bench:
        process = started(bench, tmp_path, 5, command)
        window = user32.FindWindowW(None, f"labelm guardian of {(tmp_path / 'pid').read_text()}")
        assert window
        user32.SendMessageW(ctypes.c_void_p(window), end_session, 1, 0)
        assert is_safe(bench)
        with suppress(OSError):
            process.kill()
        process.wait()
