"""Short ways to set up and run an experiment, for the tests."""

import json
import math
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from labelm import lifecycle
from labelm.acquisition import Observer
from labelm.config import load_bench, to_yaml
from labelm.emulator import Emulator
from labelm.lifecycle import plan_files, resume, run_queue
from labelm.session import Log, Session
from labelm.session.file import SessionFile

ROOT = Path(__file__).parents[1]
LABELM = [sys.executable, "-m", "labelm"]
BANKNOTE = ROOT.parent / "shared" / "data" / "data_banknote_authentication.txt"
needs_banknote = pytest.mark.skipif(not BANKNOTE.exists(), reason="the Banknote file is not at hand")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or a pty")

SMALL = {"task.rows": 30, "training.repartitions": 3}
DIGITAL = {"readout.modes": "digital"}
NO_REPORT = "import labelm.cli.results; labelm.cli.results._leave_report = lambda summary: None"
"""What `without_reports` does, for another process."""


def after(code):
    """The command line, in a process that first runs this."""
    return [sys.executable, "-c", f"{code}\nfrom labelm.cli import main\nmain()"]


def on_cue(line, first=""):
    """A thread runs this once there is a file `now`. On Windows, no signal can come from outside."""
    return after(
        f"{first}\n"
        "import os, signal, threading, time\n"
        "def act():\n"
        "    while not os.path.exists('now'): time.sleep(0.01)\n"
        f"    {line}\n"
        "threading.Thread(target=act, daemon=True).start()"
    )


def plan(example, settings=()):
    settings = dict(settings) | ({"task.file": str(BANKNOTE)} if example == "banknote" else {})
    return plan_files([ROOT / "configs" / f"{example}.yaml"], settings)[0]


@contextmanager
def stepping(hand):
    """Calls `hand.step()` in the run's own thread, as soon as each step is in the log."""
    add_step = Log.add_step

    def and_then(log, *arguments):
        add_step(log, *arguments)
        hand.log = log
        hand.step()

    with mock.patch.object(Log, "add_step", and_then) if hasattr(hand, "step") else nullcontext():
        yield


@contextmanager
def without_reports():
    """Drawing the report takes most of a small run's time."""
    with (
        mock.patch("labelm.cli.results._leave_report", lambda summary: None),
        mock.patch("labelm.api._leave_report", lambda path: None),
    ):
        yield


@contextmanager
def written_once():
    """A dry run's file is written once, when it closes."""
    close = SessionFile.close

    def unless_dry(method):
        return lambda file, *arguments: method(file, *arguments) if file._sync else None

    def write_and_close(file, rewrite=SessionFile.rewrite):
        if not file._sync:
            rewrite(file)
        close(file)

    with (
        mock.patch.object(SessionFile, "close", write_and_close),
        mock.patch.object(SessionFile, "rewrite", unless_dry(SessionFile.rewrite)),
        mock.patch.object(SessionFile, "write", unless_dry(SessionFile.write)),
    ):
        yield


def run(job, folder, observer=None, **options):
    summaries = []
    with stepping(observer):
        run_queue([job], folder, observer or Observer(), summaries.append, **options)
    return summaries[0].as_json()


def carry_on(path, settings=(), observer=None, **options):
    summaries = []
    with stepping(observer):
        resume(Path(path), settings, observer or Observer(), summaries.append, **options)
    return summaries[0].as_json()


def replay(*arguments, **options):
    return lifecycle.replay(*arguments, **options).as_json()


def opened(summary):
    return Session.read(Path(summary["session"]))


def emulator(settings=(), settle_ms=0, timeout_s=20, **options):
    settle = {"input_filter.settle_ms": settle_ms, "readout_filter.settle_ms": settle_ms}
    return Emulator(load_bench(None, settle | dict(settings)).bench, timeout_s=timeout_s, **options)


def is_safe(bench):
    counts = bench.counts()
    return counts["filters_blocked"] and not counts["rf_on"]


def write_config(path, document):
    path.write_text(to_yaml(document), encoding="utf-8")
    return path


def write_table(path, features, target, names=None):
    names = names or [f"x{n}" for n in range(features.shape[1])]
    rows = [
        ",".join([*map(repr, row.tolist()), str(label)]) for row, label in zip(features, target, strict=True)
    ]
    path.write_text("\n".join([",".join([*names, "y"]), *rows]), encoding="utf-8")
    return str(path)


def same_within_noise(hidden, clean):
    """Two readings with 0.1 % noise each, and two references with as much, stay within 1 %."""
    return bool((np.abs(hidden - clean) <= 0.012 * np.abs(clean) + 1.5e-4).all())


class Interrupter(Observer):
    """Presses Ctrl-C after this many steps."""

    def __init__(self, steps):
        self.left = steps

    def step(self):
        self.left -= 1
        if self.left == 0:
            raise KeyboardInterrupt


class Saboteur(Observer):
    """Does this after so many steps."""

    def __init__(self, steps, action):
        self.left, self.action, self.warnings = steps, action, []

    def step(self):
        self.left -= 1
        if self.left == 0:
            self.action()

    def warn(self, text):
        self.warnings.append(text)


class Moment(Observer):
    """A fault that begins once a phase has had so many steps, and lasts for so many steps of any phase."""

    def __init__(self, phase, after, lasting=math.inf, begin=lambda: None):
        self.phase, self.after, self.lasting, self.begin = phase, after, lasting, begin
        self.first_step = None

    def step(self):
        if self.first_step is None and self.log.done[self.phase] >= self.after:
            self.first_step = len(self.log)
            self.begin()

    @property
    def is_on(self):
        return self.first_step is not None and len(self.log) < self.first_step + self.lasting


def replays_alike(session, settings=()):
    """Returns whether today's analysis of an older release's file finds its nodes and its scores.

    The light and the drift are estimated otherwise, so the nodes may differ by the references' noise.
    """
    hidden = session.contents.get("hidden/power", np.zeros(0)).copy()
    stored = session.summary.as_json().get("results", {})
    summary = replay(session, settings)
    assert summary["reproduced"] or summary["older_release"].get("results", {}) == stored
    for name, result in stored.items():
        low, high = summary["results"][name]["interval"]
        assert low <= result["mean"] <= high
    again = session.contents.get("hidden/power", np.zeros(0))
    dark_noise = session.config.bench.model.effective().noise_floor
    return np.allclose(again, hidden, rtol=0.012, atol=1.5e-4 + 4 * dark_noise, equal_nan=True)


@contextmanager
def served(folder, *options):
    """Yields the process of `labelm serve`, and its address."""
    command = [*LABELM, "serve", folder, "--port", "0", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process, json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()
