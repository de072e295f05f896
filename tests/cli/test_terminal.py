"""What is shown on a terminal, in a log, and to a pipe that has been closed."""

import io
import sys
from pathlib import Path

import pytest
from rich.console import Console

from lab import ROOT, Saboteur, emulator, is_safe, stepping, write_config
from labelm.acquisition import Progress
from labelm.cli import live, terminal
from labelm.cli.notify import _listed
from labelm.optics import NODES
from labelm.session import Session
from old_files import unpacked

pytestmark = pytest.mark.usefixtures("cli", "quick")


def screen(monkeypatch, where, *, is_terminal=True):
    monkeypatch.setenv("TERM", "xterm")
    console = Console(file=io.StringIO(), force_terminal=is_terminal, width=120, legacy_windows=False)
    monkeypatch.setattr(where, console)
    return console.file


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_run_is_drawn_on_a_terminal_and_leaves_a_line_now_and_then_in_a_log(monkeypatch, is_terminal):
    shown = screen(monkeypatch, "labelm.cli.live.stderr", is_terminal=is_terminal)
    monkeypatch.setattr(live, "_LINE_EVERY_S", -1)
    session = Session.read(unpacked(3, "stopped-in-hidden"))
    progress = Progress(session, (NODES, 1.0 * (NODES == 0)))
    view = live.LiveView()
    view.begin(progress)
    view.tick()
    terminal.flush()
    assert "settles" not in shown.getvalue()  # the user may still be asked to switch the RF on

    progress.first_step = 0
    view.tick()
    view.end()
    terminal.flush()
    text = shown.getvalue()
    assert progress.text in text
    assert [sign in text for sign in "█━\x1b"] == [is_terminal] * 3
    assert text.count("\x1b[?25l") == text.count("\x1b[?25h")  # the cursor is given back


def test_a_sweep_goes_on_through_an_overrange_and_a_fault_and_is_drawn_in_place(cli, monkeypatch):
    with emulator() as bench:
        path = write_config(Path("b.yaml"), bench.bench)
        bench.cause("overrange")
        with stepping(Saboteur(2, lambda: bench.cause("http-error"))):
            over, seen = cli("monitor", path, "--sweep", "--count", 2, "--json").json
        assert (over["overrange"], over["spectrum"], max(seen["spectrum"]) > 0) == (True, None, True)
        assert bench.counts()["faults"] == {"overrange": 1, "http-error": 1}

        shown = screen(monkeypatch, "labelm.cli.monitor_view.stdout")
        bench.cause("overrange")
        assert cli("monitor", path, "--count", 1).status == 0
        assert all(word in shown.getvalue() for word in ("SIMULATED", "OVERRANGE", "Ctrl-C"))

        bench.cause("http-error")
        assert cli("monitor", path, "--count", 2, "--set", "faults.retries=0").status == 1
        assert is_safe(bench)


def test_a_pipe_that_is_closed_fails_no_command(cli, monkeypatch):
    class Closed(io.StringIO):
        def write(self, text):
            raise BrokenPipeError

    monkeypatch.setattr(terminal.stdout, "quiet", False)  # so that it is put back
    monkeypatch.setattr(sys, "stdout", Closed())
    outcome = cli(
        "plan", ROOT / "configs/iris.yaml", "--set", "task.rows=12", "--set", "readout.modes=digital"
    )
    assert (outcome.status, outcome.err) == (0, "")


def test_a_long_queues_message_lists_its_last_runs():
    count, *listed = _listed([f"run {number}" for number in range(1, 13)])
    assert ("12 runs" in count, listed[0], listed[-1]) == (True, "run 3", "run 12")
