"""Every kind of file that labelm 0.3.0 wrote. format-3/write.py says how each was made."""

import shutil
import zipfile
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

EXPERIMENTS = ["experiment", "retrained", "analyser", "one-photodiode", "own-machine", "replay"]
FINISHED = [*EXPERIMENTS, "capacity", "prediction", "calibration", "own-procedure"]
STOPPED = [
    "stopped-in-hidden",
    "stopped-in-light",
    "retrained-stopped",
    "analyser-stopped",
    "one-photodiode-stopped",
    "calibration-stopped",
    "own-procedure-stopped",
]
REPORTED = [
    "retrained",
    "analyser-stopped",
    "capacity",
    "prediction",
    "calibration",
    "own-procedure",
    "notebook",
    "scan",
]
"""A report takes a second, so each kind of page has one."""


@pytest.fixture
def old(tmp_path, monkeypatch):
    """The files are unpacked into the working folder, which is where the user's own code must lie."""
    shutil.unpack_archive(Path(__file__).with_name("format-3") / "files.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return lambda name: tmp_path / f"{name}.h5"


def settings_for(name):
    """The user's own file has moved since, so it is named anew."""
    settings = {}
    if name.startswith("own"):
        settings |= {"encoding.method": "mine.py:Discriminant", "training.rule": "mine.py:rule"}
    if name.startswith("own-procedure"):
        settings |= {"procedure": "mine.py:machine"}
    return settings


@pytest.mark.parametrize("name", [*FINISHED, *STOPPED, "notebook"])
def test_it_opens_whole(old, name):
    session = opened_whole(old(name), 3)
    assert (session.state == "complete") == (name not in STOPPED)
    assert session.simulated


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_one_replays_to_the_same_results(old, name):
    before = old(name).read_bytes()
    assert replays_alike(Session.read(old(name)), settings_for(name))
    assert old(name).read_bytes() == before


@pytest.mark.parametrize("name", STOPPED)
def test_a_stopped_one_resumes(old, name):
    session = resumed(old(name), settings_for(name))
    for result in session.summary.results.values():
        assert result.mean > 0.6  # the commonest class has a third of the rows


def test_a_stopped_queue_is_finished(old, cli, tmp_path):
    (queue,) = (tmp_path / "queue").glob("*.queue")
    assert cli("resume", queue, "--queue").status == 0
    sessions = [Session.read(path) for path in queue.parent.glob("*.h5")]
    found = sorted((session.config.encoding.repeat, session.state) for session in sessions)
    assert found == [(1, "complete"), (2, "complete")]
    assert not queue.exists()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiment_still_predicts(old, tmp_path, name):
    (tmp_path / "new.csv").write_text("5.0,3.4,1.5,0.2\n6.6,3.0,5.6,2.0\n")  # the two classes' means
    settings = settings_for(name) | {"readout.modes": "digital,optical"}
    planned = plan_new_rows(old(name), tmp_path / "new.csv", settings, dry_run=True)
    rows = session_tables(opened(run(planned, tmp_path)))["rows"]
    assert rows.digital_prediction.tolist() == rows.optical_prediction.tolist() == ["setosa", "virginica"]


def test_what_was_measured_by_hand_or_by_a_procedure_is_loaded(old):
    assert "Line 1 is turned by a quarter." in labelm.load(old("notebook")).summary["notes"]
    own = labelm.load(old("own-procedure"))
    assert own.summary["returned"] == {"nodes": len(own.arrays["brightest"])}


def test_the_folder_is_listed_with_its_scores(old, cli):
    entries = {entry["file"]: entry for entry in cli("list", ".", "--json").json}
    assert not [entry for entry in entries.values() if "error" in entry]
    assert {f"{name}.h5" for name in (*FINISHED, *STOPPED, "notebook", "scan")} <= entries.keys()
    assert entries["retrained.h5"]["results"]["optical"]["mean"] == pytest.approx(26 / 27)


def test_a_scan_keeps_its_scores(old):
    assert read_scan(old("scan")).mean == pytest.approx([0.785, 0.896, 0.941], abs=1e-3)


@pytest.mark.parametrize("name", REPORTED)
def test_each_kind_reports(old, name):
    report = write_report([old(name)])
    assert "SIMULATED" in report.path.read_text("utf-8")


def test_an_archive_replays_plans_and_is_archived_again(old, cli, monkeypatch):
    shutil.unpack_archive("archive.zip", "published")
    monkeypatch.chdir("published")
    opened_whole(Path("sessions/own-machine.h5"), 3)
    assert cli("replay", "sessions/own-machine.h5").status == 0
    assert cli("plan", "configs/own-machine.yaml").status == 0
    assert cli("export", "sessions", "--archive", "again.zip").status == 0
    with zipfile.ZipFile("again.zip") as archive:
        assert archive.read("code/mine.py") == Path("code/mine.py").read_bytes()
