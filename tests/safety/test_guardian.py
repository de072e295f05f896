"""A bench that lies open in another Python, as in a notebook, and what may befall it there."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from importlib.util import find_spec
from queue import SimpleQueue
from types import SimpleNamespace

import psutil
import pytest

import labelm
from lab import emulator, is_safe, posix_only, write_config
from labelm.acquisition import Instruments, Observer
from labelm.config import load_bench
from labelm.emulator.servers import on_socket
from labelm.errors import UNSAFE, LabelmError
from labelm.safety.guardian import Guardian
from labelm_drivers import ScpiGenerator

NOTEBOOK = """
import labelm, os, sys, time
{first}
bench = labelm.bench("bench.yaml")
guardian = bench._live.runner.instruments.guardian
{cell}
print(guardian.pid, flush=True)
sys.stdin.read()
"""
NOTIFYING = """
from labelm.cli.notify import Notifier
telling = Notifier(["json://127.0.0.1:{port}"]).telling("night")
telling.__enter__()
"""
LASER = """
import pathlib, labelm_drivers

class Laser(labelm_drivers.Instrument):
    def __init__(self, *, file: str):
        self.make_safe = pathlib.Path(file).touch

    def connect(self):
        return labelm_drivers.Identity("Lab", "laser", "7")

    def close(self):
        pass
"""
ADAPTED = {
    "driver": "adapter",
    "wraps": "pymeasure.instruments.agilent:Agilent8257D",
    "arguments": {"read_termination": "\n"},
    "output": "is_enabled",
    "enable": "enable",
    "disable": "disable",
}


@pytest.fixture
def unguarded(monkeypatch):
    monkeypatch.setattr(Guardian, "keep", lambda guardian: None)


@contextmanager
def notebook(bench, folder, cell="", first=""):
    """Gives the process and its guardian. At the end, the guardian has ended too."""
    bench.write_bench(folder / "bench.yaml")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    code = NOTEBOOK.format(cell=cell, first=first)
    with subprocess.Popen([sys.executable, "-c", code], cwd=folder, text=True, **pipes) as process:
        pid = process.stdout.readline()
        assert pid, process.stderr.read()
        assert not is_safe(bench)
        yield process, psutil.Process(int(pid))
        process.said = process.communicate()[1]


def connect_to(bench):
    """This fails if anything still holds the bench's links or locks."""
    config = load_bench(bench.bench).bench
    with Instruments.of(config, on_twins=False).connected(config, Observer()):
        pass


def test_a_guardian_is_replaced_while_idle_and_outlives_a_kill_of_the_whole_tree(tmp_path, cli):
    cell = "first = guardian.pid; os.kill(first, 9)\nwhile guardian.pid in (first, None): time.sleep(0.01)"
    with emulator() as bench:
        with notebook(bench, tmp_path, cell) as (process, _):
            for descendant in psutil.Process(process.pid).children(recursive=True):
                descendant.kill()
            process.kill()
        assert is_safe(bench)
    (entry,) = cli("list", "--json").json
    assert (entry["state"], entry["safe"]) == ("killed", True)


def test_a_run_that_dies_with_its_guardian_is_not_called_safe(tmp_path, cli, unguarded):
    with emulator() as bench:
        bench.write_bench("bench.yaml")
        with labelm.bench("bench.yaml", out="elsewhere"):
            shutil.copytree(
                "elsewhere", "runs", ignore=shutil.ignore_patterns("*.lock")
            )  # as a kill leaves it
        assert cli("list").out.startswith(UNSAFE)
        labelm.bench("bench.yaml").close()
    assert not cli("list").out.startswith(UNSAFE)
    assert {each["state"] == "killed": each["safe"] for each in cli("list", "--json").json} == {
        True: False,
        False: True,
    }


@pytest.mark.skipif(not find_spec("pymeasure"), reason="needs the extra test-adapter")
@pytest.mark.filterwarnings("ignore:It is not known whether this device support SCPI")
def test_the_guardian_makes_an_adapted_generator_and_a_labs_own_instrument_safe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "lab_laser.py").write_text(LASER)
    with emulator() as bench:
        rf = ADAPTED | {"resource": bench.bench["rf"]["resource"], "power_dbm": -5, "max_power_dbm": 0}
        further = {"laser": {"driver": "lab_laser:Laser", "file": str(tmp_path / "safe")}}
        write_config(tmp_path / "bench.yaml", bench.bench | {"rf": rf, "instruments": further})
        with labelm.bench("bench.yaml") as opened:
            assert not is_safe(bench)
            opened._live.runner.instruments.guardian.leave()
            assert is_safe(bench)
            assert (tmp_path / "safe").exists()


def test_the_guardian_leaves_another_unit_alone_and_records_and_sends_the_danger(tmp_path, cli):
    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    messages = []
    with emulator() as bench, on_socket(lambda link: Service(link, link.getpeername(), None)) as port:
        with notebook(bench, tmp_path, first=NOTIFYING.format(port=port)) as (process, _):
            bench._generator._commands[0] = bench._generator._commands[0][0], lambda: "Acme,G1,OTHER,emulated"
            before = len(bench.rf_commands)
            process.kill()
        assert set(bench.rf_commands[before:]) == {"*IDN?"}
        assert bench.counts()["filters_blocked"]
    assert UNSAFE in process.said
    assert "the RF is off" not in process.said
    (entry,) = cli("list", "--json").json
    assert entry["safe"] is False
    assert "OTHER" in entry["danger"]
    (message,) = messages
    assert message["title"].startswith(UNSAFE)
    assert "the RF may still be ON" in message["message"]


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("links", ["serial", "one_client"])
def test_a_forked_process_holds_neither_links_nor_locks(tmp_path, links):
    forking = multiprocessing.get_context("fork")
    has_started = forking.Event()
    with emulator(timeout_s=2, **{links: True}) as bench:
        bench.write_bench(tmp_path / "bench.yaml")
        first = labelm.bench(tmp_path / "bench.yaml", out=tmp_path)
        child = forking.Process(target=lambda: (has_started.set(), time.sleep(600)))
        child.start()
        try:
            has_started.wait()
            first.spectrum()
            first.close()
            connect_to(bench)
        finally:
            child.kill()
            child.join()
        assert is_safe(bench)


def test_a_bench_that_one_thread_opened_is_closed_by_another(tmp_path):
    with emulator() as bench, ThreadPoolExecutor(1) as pool:
        bench.write_bench(tmp_path / "bench.yaml")
        pool.submit(labelm.bench, tmp_path / "bench.yaml", out=tmp_path).result().close()
        assert is_safe(bench)
        connect_to(bench)


def test_a_debugger_is_told_not_to_follow_the_guardian(monkeypatch):
    @contextmanager
    def not_following():
        calls.append("not following")
        yield
        calls.append("following")

    calls, start = [], subprocess.Popen
    monkeypatch.setitem(sys.modules, "pydevd", SimpleNamespace(skip_subprocess_arg_patch=not_following))
    monkeypatch.setattr(
        subprocess, "Popen", lambda *given, **more: calls.append("start") or start(*given, **more)
    )
    guardian = Guardian({}, [], print)
    guardian.start()
    guardian.dismiss()
    assert calls[:3] == ["not following", "start", "following"]


def test_a_python_that_prints_as_it_starts_can_guard(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('Lab environment loaded', end='', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    guardian = Guardian({}, [], print)
    guardian.start()
    assert psutil.Process(guardian.pid).ppid() != os.getpid()
    guardian.dismiss()


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("executable", "no-such-python", "'no-such-python' cannot be run"),
        pytest.param("executable", "false", "false ended with status 1", marks=posix_only),
        pytest.param("executable", "true", "true ended without a word", marks=posix_only),
        ("path", [], "No module named"),
    ],
)
def test_a_guardian_that_cannot_start_says_why(monkeypatch, name, value, reason):
    with monkeypatch.context() as patch:
        patch.setattr(sys, name, value)
        with pytest.raises(LabelmError) as refusal:
            Guardian({}, [], print).start()
    assert reason in str(refusal.value)


def test_a_driver_that_the_guardian_cannot_make_is_named():
    with pytest.raises(LabelmError, match=r"did not start: TypeError.*resource"):
        Guardian({"rf": ScpiGenerator}, [], print).start()


def test_a_guardian_that_cannot_be_replaced_is_warned_of(monkeypatch):
    warnings = SimpleQueue()
    guardian = Guardian({}, [], warnings.put)
    guardian.start()
    monkeypatch.setattr(sys, "executable", "no-such-python")
    psutil.Process(guardian.pid).kill()
    assert "no-such-python" in warnings.get(timeout=30)
    guardian.dismiss()
