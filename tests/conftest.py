import gc
import json
import os
import uuid
from contextlib import nullcontext
from dataclasses import dataclass

# Tests run side by side, and the matrices are too small to gain from threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

from lab import without_reports, written_once
from labelm.cli import main
from labelm.safety.guardian import Guardian
from memory import remembering

gc.set_threshold(100_000)  # as the command does

ABOUT_THE_EXPERIMENT = {"acquisition", "calibration", "experiment", "machine", "studies", "tables", "twins"}
WITH_GUARDIANS = {"test_guardian.py", "test_processes.py"}


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]


def pytest_collection_finish():
    gc.freeze()  # the libraries and the tests stay, so no search for garbage need go through them


@pytest.fixture(autouse=True, scope="session")
def memory():
    with remembering():
        yield


@pytest.fixture(autouse=True)
def syncs(monkeypatch):
    """Counted instead of made: they are slow, and only a power cut would show the difference."""
    made = []
    monkeypatch.setattr(os, "fsync", made.append)
    return made


@pytest.fixture(autouse=True)
def rescue_folder(monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / f"rescued-{uuid.uuid4().hex}"
    monkeypatch.setenv("LABELM_RESCUE", str(folder))
    monkeypatch.setenv("LABELM_CACHE", f"{folder}-cache")
    return folder


@pytest.fixture(autouse=True)
def reports(request):
    """A run leaves its report only in a test that is marked `with_report`."""
    with nullcontext() if request.node.get_closest_marker("with_report") else without_reports():
        yield


@pytest.fixture(autouse=True, scope="module")
def shortcuts(request):
    """Tests of what a run measures and scores spare the writing of its file, which other folders test."""
    with written_once() if request.path.parent.name in ABOUT_THE_EXPERIMENT else nullcontext():
        yield


@pytest.fixture(scope="module")
def quick():
    """The same, for any other module whose tests look at no file while it is written."""
    with written_once():
        yield


@pytest.fixture
def undrawn(monkeypatch):
    """A report's figures are put together, but not laid out and drawn, which takes most of its time."""
    monkeypatch.setattr("matplotlib.figure.Figure.draw", lambda figure, renderer: None)


@pytest.fixture(autouse=True, scope="module")
def guardians(request):
    """A guardian costs a Python's start, and acts only once its run has died. Its own tests start one."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.name not in WITH_GUARDIANS:
            patch.setattr(Guardian, "keep", lambda guardian: None)
        yield


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `labelm` with these arguments in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return Outcome(ending.value.code or 0, *capsys.readouterr())

    return call
