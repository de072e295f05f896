"""Every kind of file that each released format has. format-N/write.py says how each was made."""

import shutil
import zipfile
from pathlib import Path

import pytest
from scipy.stats import beta

import labelm
from lab import replays_alike
from labelm.lifecycle import replay
from labelm.reports import write_report
from labelm.session import Session
from labelm.studies.scan_file import read_scan
from old_files import opened_whole, predicted, resumed, unpacked

pytestmark = pytest.mark.usefixtures("cli", "quick", "undrawn")


def files(*names_of_each_format):
    """Returns (version, name) for each of the names of format 1, 2 and 3."""
    return [
        (version, name) for version, names in enumerate(names_of_each_format, 1) for name in names.split()
    ]


FINISHED = files(
    "first experiment probes-drifting probes-refused components-four-ports symbols regression resumed "
    "replay prediction calibration emulated-with-faults",
    "experiment probes regression symbols random-masks trained-masks room replay prediction calibration "
    "procedure emulated",
    "experiment retrained analyser one-photodiode own-machine replay capacity prediction calibration "
    "own-procedure",
)
STOPPED = files(
    "stopped-in-checks stopped-in-hidden stopped-in-light killed prediction-stopped calibration-stopped",
    "stopped-in-hidden stopped-in-light room-stopped trained-masks-stopped calibration-stopped "
    "procedure-stopped",
    "stopped-in-hidden stopped-in-light retrained-stopped analyser-stopped one-photodiode-stopped "
    "calibration-stopped own-procedure-stopped",
)
REPORTED = files(
    "probes-drifting prediction calibration scan",
    "trained-masks room-stopped prediction calibration notebook scan",
    "retrained analyser-stopped capacity prediction calibration own-procedure notebook scan",
)
TRAINED = files(
    "experiment",
    "probes trained-masks room",
    "experiment retrained analyser one-photodiode own-machine replay",
)


def settings_for(name):
    """The user's own file has moved since, so it is named anew."""
    settings = {}
    if name.startswith("own"):
        settings |= {"encoding.method": "mine.py:Discriminant", "training.rule": "mine.py:rule"}
    if "procedure" in name:
        settings["procedure"] = "mine.py:machine" if name.startswith("own") else "mine.py:levels"
    return settings


@pytest.mark.parametrize(("version", "name"), FINISHED)
def test_a_finished_one_opens_whole_and_replays_to_the_same_results(version, name):
    path = unpacked(version, name)
    before = path.read_bytes()
    session = opened_whole(path, version)
    assert (session.state, session.simulated) == ("complete", True)
    assert replays_alike(session, settings_for(name))
    assert path.read_bytes() == before


@pytest.mark.parametrize(("version", "name"), STOPPED)
def test_a_stopped_one_opens_whole_and_resumes(version, name):
    path = unpacked(version, name)
    session = opened_whole(path, version)
    assert session.state != "complete"
    if version == 1:
        assert replay(session).differences is None
    results = resumed(path, settings_for(name)).summary.results
    if version == 3:
        assert all(result.mean > 0.6 for result in results.values())  # the commonest class has a third


@pytest.mark.parametrize("version", [2, 3])
def test_a_stopped_queue_is_finished(version, cli):
    unpacked(version)
    (queue,) = Path("queue").glob("*.queue")
    assert cli("resume", queue, "--queue").status == 0
    sessions = [Session.read(path) for path in queue.parent.glob("*.h5")]
    found = sorted((session.config.encoding.repeat, session.state) for session in sessions)
    assert found == [(1, "complete"), (2, "complete")]
    assert not queue.exists()


@pytest.mark.parametrize(("version", "name"), TRAINED)
def test_an_experiment_still_predicts(version, name):
    classes = ["setosa", "versicolor" if version == 2 else "virginica"]
    modes = ["optical"] if version == 2 else ["digital", "optical"]
    rows, _ = predicted(unpacked(version, name), classes, settings_for(name) | {"readout.modes": modes})
    assert [rows[f"{mode}_prediction"].tolist() for mode in modes] == [classes] * len(modes)


@pytest.mark.parametrize(("version", "name"), REPORTED)
def test_each_kind_reports(version, name):
    assert "SIMULATED" in write_report([unpacked(version, name)]).path.read_text("utf-8")


@pytest.mark.parametrize("version", [2, 3])
def test_what_was_measured_by_hand_is_loaded(version):
    path = unpacked(version, "notebook")
    assert opened_whole(path, version).state == "complete"
    assert "Line 1 is turned by a quarter." in labelm.load(path).summary["notes"]


def test_what_a_procedure_stored_and_returned_is_loaded():
    own = labelm.load(unpacked(2, "procedure"))
    assert own.summary["returned"] == {"highest": own.arrays["carrier"].max()}
    own = labelm.load(unpacked(3, "own-procedure"))
    assert own.summary["returned"] == {"nodes": len(own.arrays["brightest"])}


def test_trained_masks_of_format_2_say_what_the_computer_did():
    notes = " ".join(labelm.load(unpacked(2, "trained-masks")).summary["notes"])
    assert "a sigmoid for each line" in notes and "applies a linear map" not in notes


def test_an_older_sessions_baselines_get_clopper_and_pearsons_interval():
    result = Session.read(unpacked(3, "experiment")).summary.results["digital"]
    rows = result.independent_rows or result.test_rows
    right = result.same_rows["svm"] * rows
    exact = beta.ppf(0.025, right, rows - right + 1), beta.ppf(0.975, right + 1, rows - right)
    assert result.same_rows_intervals["svm"] == pytest.approx(exact)


def test_a_scan_keeps_its_scores():
    assert read_scan(unpacked(1, "scan")).mean.shape == (3,)
    for version in (2, 3):
        assert read_scan(unpacked(version, "scan")).mean == pytest.approx([0.785, 0.896, 0.941], abs=1e-3)


def test_a_folder_is_listed_with_its_scores(cli):
    unpacked(3)
    entries = {entry["file"]: entry for entry in cli("list", ".", "--json").json}
    assert not [entry for entry in entries.values() if "error" in entry]
    assert {path.name for path in Path().glob("*.h5")} <= entries.keys()
    assert entries["retrained.h5"]["results"]["optical"]["mean"] == pytest.approx(26 / 27)


def test_an_archive_replays_plans_and_is_archived_again(cli, monkeypatch):
    unpacked(3, "scan")
    shutil.unpack_archive("archive.zip", "published")
    monkeypatch.chdir("published")
    opened_whole(Path("sessions/own-machine.h5"), 3)
    assert cli("replay", "sessions/own-machine.h5").status == 0
    assert cli("plan", "configs/own-machine.yaml").status == 0
    assert cli("export", "sessions", "--archive", "again.zip").status == 0
    with zipfile.ZipFile("again.zip") as archive:
        assert archive.read("code/mine.py") == Path("code/mine.py").read_bytes()
