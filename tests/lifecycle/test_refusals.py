"""What a stored run and its queue refuse, and what they say when a file or a folder has gone."""

import errno
import os
import shutil
from pathlib import Path

import pytest

import labelm
from lab import Interrupter, Saboteur, emulator, is_safe, stepping, write_config
from labelm.acquisition import Observer
from labelm.errors import LabelmError
from labelm.lifecycle import plan_files, run_queue
from labelm.lifecycle.stored_queue import Run, StoredQueue
from labelm.session import Session, SessionFile, layout
from labelm_drivers import DRIVERS, InstrumentError
from old_files import unpacked

pytestmark = pytest.mark.usefixtures("cli", "quick")

TINY = {
    "task": {"dataset": "iris", "rows": 12},
    "training": {"repartitions": 1, "ridge": 1e-6},
    "readout": {"modes": "digital", "nodes": 4},
}


def stopped(cli, *arguments, **blocks):
    with stepping(Interrupter(2)):
        outcome = cli("run", write_config(Path("c.yaml"), TINY | blocks), *arguments, "--json")
    assert outcome.status == 130, outcome.err
    return Path(outcome.json[-1]["session"])


def refusal(cli, *words):
    outcome = cli(*words)
    assert outcome.status in (1, 2), outcome
    return outcome.err


def test_a_resume_takes_no_other_bench_than_the_sessions(cli, monkeypatch):
    with emulator({"spectrometer": {"port": 3}}) as bench:
        write_config(Path("b.yaml"), bench.bench)
        path = stopped(cli, bench="b.yaml")
        write_config(Path("twins.yaml"), {"spectrometer": {"port": 3}})
        assert "a simulated one" in refusal(cli, "resume", path, "--set", "bench=twins.yaml")

        with Session.reopened(path) as session, session.writing():
            first = session.sittings[0].instruments
        for role, named in (("rf", "rf was Other"), ("instruments.edfa", "has no instruments.edfa")):
            other = f'{{"{role}": {{"identity": {{"model": "Other", "serial": "7"}}}}}}'
            remember_instruments(path, other)
            assert named in refusal(cli, "resume", path)
        remember_instruments(path, first)
        assert (len(Session.read(path).log), is_safe(bench)) == (2, True)

        write_config(Path("b.yaml"), bench.bench | {"rf": bench.bench["rf"] | {"max_power_dbm": "low"}})
        assert "rf.max_power_dbm is 'low'" in refusal(cli, "resume", path)
        Path("b.yaml").unlink()
        write_config(Path("c.yaml"), TINY)  # which states no limit
        with stepping(Interrupter(1)):
            outcome = cli("resume", path)
        assert "b.yaml is gone" in outcome.err
        assert Session.read(path).latest_config.bench.rf.max_power_dbm == bench.bench["rf"]["max_power_dbm"]

        monkeypatch.setattr(DRIVERS["keysight-daq"], "connect", not_there)
        assert "--set bench=FILE" in refusal(cli, "resume", path, "--set", "faults.retries=0")


def not_there(instrument):
    raise InstrumentError("no answer")


def remember_instruments(path, instruments):
    with Session.reopened(path) as session, session.writing():
        session.put(
            {layout.SITTING.of(0): layout.Sitting(**vars(session.sittings[0]) | {"instruments": instruments})}
        )


def test_a_session_that_is_alone_has_no_queue_and_its_replay_is_not_resumed(cli):
    path = stopped(cli)
    assert "no results yet" in cli("replay", path, "--out", "again").out
    assert path.name in refusal(cli, "resume", *Path("again").glob("*.h5"))
    assert "No run waits" in cli("resume", path, "--skip").err
    assert Session.read(path).state == "interrupted"
    with stepping(Interrupter(1)):
        assert cli("resume", path, "--queue").status == 130


def test_only_an_experiment_is_replayed_over_a_setting(cli):
    assert "is no experiment" in refusal(cli, "replay", unpacked(3, "calibration"), "--over", "seed=1,2")


def test_waiting_runs_keep_what_they_differ_in_and_a_spoilt_queue_is_refused(cli, monkeypatch):
    path = stopped(cli, "--over", "faults.retries=1,2")
    with stepping(Interrupter(1)):
        assert "own bench.faults.retries" in cli("resume", path, "--queue", "--set", "faults.retries=9").err
    (queue,) = Path("runs").glob("*.queue")
    heading, _, *marks = queue.read_bytes().splitlines()
    queue.write_bytes(b"\n".join([heading, b"[]", *marks]))
    assert f"{queue.name}: damaged" in refusal(cli, "resume", queue)

    def deny(path):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "read_bytes", deny)
    assert "Permission denied" in refusal(cli, "resume", queue)
    monkeypatch.setattr("labelm.limits.QUEUE_BYTES", 10)
    assert "10 bytes" in refusal(cli, "resume", queue)


@pytest.fixture
def pair():
    return plan_files([write_config(Path("c.yaml"), TINY)], over=["seed=1,2"])


def fill_the_disks(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(SessionFile, "_write_whole", refuse)


def test_a_queue_that_cannot_begin_leaves_nothing_and_overwrites_nothing(pair, monkeypatch):
    taken = Path("taken").absolute()
    taken.write_text("another's")
    for module in ("lifecycle.queue", "session.session"):
        with monkeypatch.context() as patch, pytest.raises(LabelmError, match="taken has just been made"):
            patch.setattr(f"labelm.{module}.free_path", lambda *arguments: taken)
            run_queue(pair, Path("runs"), Observer(), pytest.fail)
    fill_the_disks(monkeypatch)
    with pytest.raises(LabelmError, match="No space left"):
        run_queue(pair, Path("runs"), Observer(), pytest.fail)
    assert (taken.read_text(), list(Path("runs").iterdir())) == ("another's", [])


def test_a_run_for_which_no_folder_is_left_goes_on_waiting(pair, monkeypatch, rescue_folder):
    with pytest.raises(LabelmError, match="No space left") as stop:
        run_queue(pair, Path("runs"), Observer(), lambda summary: fill_the_disks(monkeypatch))
    assert str(rescue_folder) in str(stop.value)
    queue = StoredQueue.read(*Path("runs").glob("*.queue"))
    assert (queue.waiting, queue.stop_reason) == ([1], str(stop.value))


def test_ctrl_c_between_two_runs_gives_the_command_for_the_rest(cli, monkeypatch):
    def interrupt(path):
        raise KeyboardInterrupt

    monkeypatch.setattr("labelm.cli.results._leave_report", interrupt)
    outcome = cli("run", write_config(Path("c.yaml"), TINY), "--over", "seed=1,2")
    assert (outcome.status, "1 run waits" in outcome.err, "--queue" in outcome.err) == (130, True, True)


@pytest.mark.skipif(os.name == "nt", reason="Windows lets no folder go while a file in it is open")
def test_a_session_that_is_on_no_disk_is_never_called_saved(cli, monkeypatch):
    def lose_it():
        shutil.rmtree("runs")
        fill_the_disks(patch)
        raise LabelmError("The meter is gone.")

    with monkeypatch.context() as patch, stepping(Saboteur(2, lose_it)):
        said = refusal(cli, "run", write_config(Path("c.yaml"), TINY))
    with monkeypatch.context() as patch, stepping(Saboteur(2, lose_it)), pytest.raises(LabelmError) as stop:
        labelm.run(TINY)
    for text in (said, *stop.value.__notes__):
        assert ("IS LOST" in text, "saved" in text) == (True, False)


def test_a_queue_whose_folder_comes_back_leaves_no_copy_in_the_rescue_folder(rescue_folder):
    runs = [Run(name, 1, 1.0, simulated=True) for name in "ab"]
    queue = StoredQueue.new(Path("share/a.queue").absolute(), runs, [], dry_run=True)
    warnings = []
    queue.mark(0, Path("a.h5"), warnings.append, is_over=True)
    assert (len(warnings), (rescue_folder / "a.queue").exists()) == (1, True)
    Path("share").mkdir()
    queue.mark(1, Path("b.h5"), warnings.append)
    assert (list(StoredQueue.read(queue.path).marks), list(rescue_folder.iterdir())) == ([0, 1], [])
