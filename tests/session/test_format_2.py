"""Every kind of file that labelm 0.2.0 wrote. format-2/write.py says how each was made."""

import shutil
from pathlib import Path

import pytest

import labelm
from lab import opened, replays_alike, run
from labelm.lifecycle import plan_new_rows
from labelm.reports import write_report
from labelm.reports.tables import session_tables
from labelm.session import Session
from labelm.studies.scan_file import read_scan
from old_files import opened_whole, resumed

FINISHED = [
    "experiment",
    "probes",
    "regression",
    "symbols",
    "random-masks",
    "trained-masks",
    "room",
    "replay",
    "prediction",
    "calibration",
    "procedure",
    "emulated",
]
STOPPED = [
    "stopped-in-hidden",
    "stopped-in-light",
    "room-stopped",
    "trained-masks-stopped",
    "calibration-stopped",
    "procedure-stopped",
]


@pytest.fixture
def old(tmp_path, monkeypatch):
    """The files are unpacked into the working folder, which is where the procedure's own file must lie."""
    shutil.unpack_archive(Path(__file__).with_name("format-2") / "files.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return lambda name: tmp_path / f"{name}.h5"


def settings_for(name):
    """The procedure's file has moved since, so it is named anew."""
    return {"procedure": "mine.py:levels"} if name.startswith("procedure") else {}


@pytest.mark.parametrize("name", [*FINISHED, *STOPPED, "notebook"])
def test_it_opens_whole(old, name):
    session = opened_whole(old(name), 2)
    assert (session.state == "complete") == (name not in STOPPED)
    assert session.simulated


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_one_replays_to_the_same_results(old, name):
    before = old(name).read_bytes()
    assert replays_alike(Session.read(old(name)), settings_for(name))
    assert old(name).read_bytes() == before


@pytest.mark.parametrize("name", STOPPED)
def test_a_stopped_one_resumes(old, name):
    resumed(old(name), settings_for(name))


def test_a_stopped_queue_is_finished(old, cli, tmp_path):
    (queue,) = (tmp_path / "queue").glob("*.queue")
    assert cli("resume", queue, "--queue").status == 0
    sessions = [Session.read(path) for path in queue.parent.glob("*.h5")]
    found = sorted((session.config.encoding.repeat, session.state) for session in sessions)
    assert found == [(1, "complete"), (2, "complete")]
    assert not queue.exists()


@pytest.mark.parametrize("name", ["probes", "trained-masks", "room"])
def test_an_experiment_still_predicts(old, tmp_path, name):
    (tmp_path / "new.csv").write_text("5.0,3.4,1.5,0.2\n5.9,2.8,4.3,1.3\n")  # the two classes' means
    planned = plan_new_rows(old(name), tmp_path / "new.csv", dry_run=True)
    rows = session_tables(opened(run(planned, tmp_path)))["rows"]
    assert rows.optical_prediction.tolist() == ["setosa", "versicolor"]


def test_what_was_measured_by_hand_or_by_a_procedure_is_loaded(old):
    assert "Line 1 is turned by a quarter." in labelm.load(old("notebook")).summary["notes"]
    own = labelm.load(old("procedure"))
    assert own.summary["returned"] == {"highest": own.arrays["carrier"].max()}


def test_trained_masks_say_what_the_computer_did(old):
    notes = " ".join(labelm.load(old("trained-masks")).summary["notes"])
    assert "a sigmoid for each line" in notes and "applies a linear map" not in notes


def test_a_scan_keeps_its_scores(old):
    assert read_scan(old("scan")).mean == pytest.approx([0.785, 0.896, 0.941], abs=1e-3)


@pytest.mark.parametrize(
    "name", ["trained-masks", "room-stopped", "prediction", "calibration", "notebook", "scan"]
)
def test_each_kind_reports(old, name):
    report = write_report([old(name)])
    assert "SIMULATED" in report.path.read_text("utf-8")
